"""Plans what to forget. It reads every text, so the result does not depend on the search index."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from django.db.models import Max, Q

from memory.access.roles import Caller
from memory.core.errors import InvalidInput, Unavailable
from memory.core.messages import Message
from memory.forgetting.audit_entries import entries_containing
from memory.forgetting.elsewhere import (
    RemainingCopy,
    copies_in_blocks,
    copies_of_memories,
    copies_of_phrase,
    file_contains,
)
from memory.forgetting.models import ForgetReceipt
from memory.forgetting.one_version import blocks_with_version, identical_versions, revisions_to_redact
from memory.forgetting.records import count_records
from memory.forgetting.version_records import VersionRecords
from memory.forgetting.whole_memories import memories_at, stored_paths
from memory.history.holds import held_memories
from memory.ledger.models import CarriedHistory, Erasure, Revision, Store
from memory.ledger.progress import Progress, Work, published
from memory.ledger.read.content import iter_texts
from memory.ledger.read.revisions import latest_in
from memory.ledger.read.views import View, open_view
from memory.ledger.worktree.scan import scan
from memory.operations.base import Plan
from memory.rollback.graph import Edge, edges_of
from memory.text.paths import check_path, composed, spellings
from memory.text.phrases.redaction import Redaction

_MOST_DERIVED = 1000


@dataclass(frozen=True)
class ForgetRequest:
    paths: Sequence[str] = ()
    """Forget every memory that was ever at one of these paths, on any branch."""
    phrase: str = field(default="", compare=False)
    """Forget this phrase. The fingerprint gets it from the plan's identity, which ignores letter case and spacing."""
    is_from_finding: bool = field(default=False, compare=False)
    """The phrase is the secret of a finding, and so may be longer than a typed one, as a private key is."""
    revision: Revision | None = None
    """Redact this one version, in place of paths and a phrase."""


@dataclass
class AffectedMemory:
    path: str
    whole: bool = False
    revisions: set[int] = field(default_factory=set)
    """The ids of the revisions to erase. Empty if the phrase is only in a path or an unimported history block."""


@dataclass(frozen=True)
class ForgetPlan(Plan):
    request: ForgetRequest
    redaction: Redaction | None
    last_revision: int
    """The id of the newest revision that was searched."""
    memories: dict[int, AffectedMemory]
    carried: list[int]
    records: int
    """The number of messages, queries, proposals and other rows that contain the phrase, or lose a version's text."""
    derived: list[tuple[Revision, Edge]]
    """The head of each derived memory, with the edge that leads to it. These memories are not changed."""
    elsewhere: list[RemainingCopy]
    """The copies, or possible copies, that forgetting can't erase."""
    held: list[str]
    """The paths under a legal hold, any of which blocks the forgetting."""
    phrase_found: bool
    """Whether the phrase occurs anywhere, even if only in a copy that can't be erased."""
    receipt: ForgetReceipt | None = None
    """Set once the plan is applied, unless nothing matched."""

    @property
    def found(self) -> bool:
        return bool(self.request.paths or self.memories) or self.phrase_found

    @property
    def erases_something(self) -> bool:
        return bool(self.request.paths or self.memories or self.records)

    @property
    def files_left(self) -> set[str]:
        return {copy.path for copy in self.elsewhere if copy.path}

    @property
    def notice(self) -> str:
        """A warning if there is nothing to erase. For a phrase, that most likely means that it was mistyped."""
        if self.request.revision and not self.memories:
            return Message("This version has no text left to erase.")
        return Message("Nothing contains this phrase.") if self.redaction and not self.phrase_found else ""

    @property
    def revisions(self) -> int:
        return sum(len(memory.revisions) for memory in self.memories.values())

    def identity(self) -> object:
        words = composed(self.request.phrase).casefold().split()
        return [words, [[key, memory.revisions] for key, memory in sorted(self.memories.items())]]


def plan_forgetting(store: Store, request: ForgetRequest, *, by: Caller) -> ForgetPlan:
    if request.revision:
        return _plan_redaction(store, request, request.revision, by)
    if not request.paths and not request.phrase:
        raise InvalidInput("Give the paths of memories, or a phrase.")
    paths = [check_path(path) for path in request.paths]
    phrase = request.phrase
    redaction = Redaction(phrase, store.encodings, any_length=request.is_from_finding) if phrase else None
    # If the directory is unavailable, the ledger can still be searched.
    with suppress(Unavailable):
        scan(store, paths=None if redaction else [option for path in paths for option in spellings(path)])
    paths = stored_paths(store, paths)
    request = replace(request, paths=paths)
    memories, with_phrase, elsewhere = dict[int, AffectedMemory](), dict[int, AffectedMemory](), list[RemainingCopy]()
    with open_view(store.main, by) as view:
        whole, carried, records = memories_at(store, paths), [], 0
        for revision in Revision.objects.filter(branch__store=store, memory__in=whole).order_by("-data_version"):
            memory = memories.setdefault(revision.memory_id, AffectedMemory(revision.path, whole=True))
            is_empty_delete = revision.deleted and not revision.size
            if revision.erasure != Erasure.FORGOTTEN and not is_empty_delete:
                memory.revisions.add(revision.id)
        if redaction:
            with published(store, Work.FORGET) as report:
                _search_texts(store, redaction, with_phrase, elsewhere, report)
            carried = _search_carried(store, redaction, with_phrase)
            records, keeping = count_records(store, redaction)
            records += len(entries_containing(store, redaction, by=by).erasable)
            if keeping:
                detail = Message("Release files that must keep the phrase to stay valid: {count}.", count=keeping)
                elsewhere.append(RemainingCopy("", detail))
            elsewhere += copies_of_phrase(store, redaction, with_phrase, by)
        phrase_found = bool(with_phrase or records or any(copy.certain for copy in elsewhere))
        for key, memory in with_phrase.items():
            memories.setdefault(key, memory).revisions.update(memory.revisions)
        held = held_memories(store).filter(memory__in=memories).values_list("memory_id", flat=True)
        return ForgetPlan(
            request=request,
            redaction=redaction,
            head=view.head,
            last_revision=Revision.objects.aggregate(last=Max("id"))["last"] or 0,
            memories=memories,
            carried=carried,
            records=records,
            derived=_derived(view, memories),
            elsewhere=list(dict.fromkeys(elsewhere + copies_of_memories(store, whole))),
            held=sorted({memories[key].path for key in held}),
            phrase_found=phrase_found,
        )


def _plan_redaction(store: Store, request: ForgetRequest, revision: Revision, by: Caller) -> ForgetPlan:
    with open_view(store.main, by) as view:
        ids = revisions_to_redact(store, revision)
        memories = {revision.memory_id: AffectedMemory(revision.path, revisions=ids)} if ids else {}
        count, elsewhere = 0, list[RemainingCopy]()
        if ids:
            records = VersionRecords(store, revision, ids)
            count = records.count()
            elsewhere = [*identical_versions(revision, ids), *blocks_with_version(revision, ids)]
            elsewhere += [*records.remaining(), *copies_in_blocks(store, memories)]
        return ForgetPlan(
            request=request,
            redaction=None,
            head=view.head,
            last_revision=revision.id,
            memories=memories,
            carried=[],
            records=count,
            derived=[(head, edge) for head, edge in _derived(view, memories) if head.memory_id not in memories],
            elsewhere=elsewhere,
            held=[revision.path] if held_memories(store).filter(memory__in=memories).exists() else [],
            phrase_found=False,
        )


def _search_texts(
    store: Store,
    redaction: Redaction,
    memories: dict[int, AffectedMemory],
    elsewhere: list[RemainingCopy],
    report: Progress,
) -> None:
    """Add the memories whose texts or paths contain the phrase to `memories`, and damaged texts to `elsewhere`."""
    revisions = Revision.objects.filter(branch__store=store).order_by("branch_id", "memory_id", "-data_version")
    total = revisions.count()
    for done, (revision, text) in enumerate(iter_texts(revisions.iterator(2000)), 1):
        if redaction.is_in(text):
            memories.setdefault(revision.memory_id, AffectedMemory(revision.path)).revisions.add(revision.id)
        elif redaction.is_in(revision.path):
            memories.setdefault(revision.memory_id, AffectedMemory(revision.path))
        if text is None and not revision.erasure:
            detail = Message("Version {version} is damaged, and can't be searched.", version=revision.data_version)
            elsewhere.append(RemainingCopy(revision.path, detail, certain=False))
        report(done, total)


def _search_carried(store: Store, redaction: Redaction, memories: dict[int, AffectedMemory]) -> list[int]:
    """Return the ids of the unimported history blocks that contain the phrase, and add their memories to `memories`.

    Also add the memories that have the phrase in other programs' keys, so that their history blocks are rewritten.
    """
    ids, revisions = [], Revision.objects.filter(branch__store=store)
    for history in CarriedHistory.objects.filter(revision__in=revisions).select_related("revision").iterator(50):
        if file_contains(redaction, bytes(history.file)):
            ids.append(history.revision_id)
            memories.setdefault(history.revision.memory_id, AffectedMemory(history.revision.path))
    keyed = revisions.filter(Q(memory__unknown_keys__gt="") | Q(payload__unknown_keys__gt=""))
    for memory, path, *keys in keyed.values_list("memory_id", "path", "memory__unknown_keys", "payload__unknown_keys"):
        if redaction.is_in(keys):
            memories.setdefault(memory, AffectedMemory(path))
    return ids


def _derived(view: View, memories: dict[int, AffectedMemory]) -> list[tuple[Revision, Edge]]:
    """Return (head, edge that leads to it) for each memory that derives from the erased revisions, even indirectly."""
    reached, whole = dict[int, Edge](), {key for key, memory in memories.items() if memory.whole}
    frontier = [key for memory in memories.values() for key in memory.revisions]
    while frontier and len(reached) < _MOST_DERIVED:
        edges = {edge.derived.memory_id: edge for edge in reversed(edges_of(view, frontier, outward=True))}
        fresh = {key: edge for key, edge in edges.items() if key not in reached and key not in whole}
        reached |= fresh
        chains = view.revisions().filter(memory__in=fresh).values_list("id", "memory_id", "data_version")
        frontier = [key for key, memory, version in chains if version >= fresh[memory].derived.data_version]
    heads = latest_in(view, reached)
    return [(heads[memory], edge) for memory, edge in reached.items()]
