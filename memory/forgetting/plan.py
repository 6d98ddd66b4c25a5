"""Finding all that holds what is to be forgotten. Every text is read, so nothing depends on an index."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from django.db.models import Max, Q

from memory.access.roles import Caller
from memory.core.errors import InvalidInput, Unavailable
from memory.core.messages import Message
from memory.forgetting.audit_entries import entries_holding
from memory.forgetting.elsewhere import RemainingCopy, file_holds, places_of_memories, places_of_phrase
from memory.forgetting.models import ForgetReceipt
from memory.forgetting.records import count_records
from memory.forgetting.whole_memories import memories_at, stored_paths
from memory.history.holds import held_memories
from memory.ledger.models import CarriedHistory, Erasure, Revision, Store
from memory.ledger.progress import Progress, Work, published
from memory.ledger.read.content import iter_texts
from memory.ledger.read.revisions import latest_in
from memory.ledger.read.views import View, open_view
from memory.ledger.worktree.scan import scan
from memory.operations.base import Plan
from memory.rollback.edges import Edge, edges_of
from memory.text.paths import check_path, composed, spellings
from memory.text.phrases.redaction import Redaction

_MOST_DERIVED = 1000


@dataclass(frozen=True)
class ForgetRequest:
    paths: Sequence[str] = ()
    """Every memory that ever held one of these, on any line."""
    phrase: str = field(default="", compare=False)
    """It goes into the fingerprint through the plan's identity, where letter case and spacing do not count."""


@dataclass
class AffectedMemory:
    path: str
    whole: bool = False
    revisions: set[int] = field(default_factory=set)
    """Those that are to be erased. It may have none, if only its path or a carried history holds the phrase."""


@dataclass(frozen=True)
class ForgetPlan(Plan):
    request: ForgetRequest
    redaction: Redaction | None
    last_revision: int
    """Later ones were not looked at."""
    memories: dict[int, AffectedMemory]
    carried: list[int]
    records: int
    """Messages, queries, proposals and other rows that hold the phrase."""
    derived: list[tuple[Revision, Edge]]
    """Each memory's head, and why it is listed. These are left as they are."""
    elsewhere: list[RemainingCopy]
    """Where it is, or may be, and stays."""
    held: list[str]
    phrase_found: bool
    """Something holds the phrase, even if it is only in a place where it stays."""
    receipt: ForgetReceipt | None = None
    """Set once the plan is applied, unless nothing matched."""

    @property
    def found(self) -> bool:
        return bool(self.request.paths) or self.phrase_found

    @property
    def erases_something(self) -> bool:
        return bool(self.request.paths or self.memories or self.records)

    @property
    def files_left(self) -> set[str]:
        return {place.path for place in self.elsewhere if place.path}

    @property
    def notice(self) -> str:
        """Tells of a phrase that matches nothing, which is most likely mistyped."""
        return Message("Nothing holds this phrase.") if self.redaction and not self.phrase_found else ""

    @property
    def revisions(self) -> int:
        return sum(len(memory.revisions) for memory in self.memories.values())

    def identity(self) -> object:
        words = composed(self.request.phrase).casefold().split()
        return [words, [[key, memory.revisions] for key, memory in sorted(self.memories.items())]]


def plan_forgetting(store: Store, request: ForgetRequest, *, by: Caller) -> ForgetPlan:
    if not request.paths and not request.phrase:
        raise InvalidInput("Give the paths of memories, or a phrase.")
    paths, redaction = (
        [check_path(path) for path in request.paths],
        Redaction(request.phrase, store.encodings) if request.phrase else None,
    )
    # With the directory out of reach, the ledger can still be looked at.
    with suppress(Unavailable):
        scan(store, paths=None if redaction else [option for path in paths for option in spellings(path)])
    paths = stored_paths(store, paths)
    request = replace(request, paths=paths)
    revisions, memories, elsewhere = (
        Revision.objects.filter(branch__store=store),
        dict[int, AffectedMemory](),
        list[RemainingCopy](),
    )
    with open_view(store.main, by) as view:
        whole = memories_at(store, paths)
        for revision in revisions.filter(memory__in=whole).order_by("-data_version"):
            found = memories.setdefault(revision.memory_id, AffectedMemory(revision.path, whole=True))
            found.revisions.update(
                [] if revision.erasure == Erasure.FORGOTTEN or _is_tombstone(revision) else [revision.id]
            )
        carried, records, holding = [], 0, dict[int, AffectedMemory]()
        if redaction:
            with published(store, Work.FORGET) as report:
                _search_texts(store, redaction, holding, elsewhere, report)
            carried, (records, keeping) = (
                _search_carried(store, redaction, holding),
                count_records(store, redaction),
            )
            records += len(entries_holding(store, redaction, by=by).erasable)
            if keeping:
                detail = Message("Files of releases that would be invalid without it keep it: {count}.", count=keeping)
                elsewhere.append(RemainingCopy("", detail))
            elsewhere += places_of_phrase(store, redaction, holding, by=by)
        phrase_found = bool(holding or records or any(place.certain for place in elsewhere))
        for key, found in holding.items():
            memories.setdefault(key, found).revisions.update(found.revisions)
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
            elsewhere=list(dict.fromkeys(elsewhere + places_of_memories(store, whole))),
            held=sorted({memories[key].path for key in held}),
            phrase_found=phrase_found,
        )


def _is_tombstone(revision: Revision) -> bool:
    return revision.deleted and not revision.size


def _search_texts(
    store: Store,
    redaction: Redaction,
    memories: dict[int, AffectedMemory],
    elsewhere: list[RemainingCopy],
    report: Progress,
) -> None:
    revisions = Revision.objects.filter(branch__store=store).order_by("branch_id", "memory_id", "-data_version")
    total = revisions.count()
    for done, (revision, text) in enumerate(iter_texts(revisions.iterator(2000)), 1):
        in_text = redaction.is_in(text)
        if in_text or redaction.is_in(revision.path):
            memories.setdefault(revision.memory_id, AffectedMemory(revision.path)).revisions.update(
                [revision.id] * in_text
            )
        if text is None and not revision.erasure:
            detail = Message("Version {version} is damaged, and can't be searched.", version=revision.data_version)
            elsewhere.append(RemainingCopy(revision.path, detail, certain=False))
        report(done, total)


def _search_carried(store: Store, redaction: Redaction, memories: dict[int, AffectedMemory]) -> list[int]:
    """Also finds the memories whose blocks hold it in other programs' keys, so that those are written again."""
    found, own = [], Revision.objects.filter(branch__store=store)
    for history in CarriedHistory.objects.filter(revision__in=own).select_related("revision").iterator(50):
        if file_holds(redaction, bytes(history.file)):
            found.append(history.revision_id)
            memories.setdefault(history.revision.memory_id, AffectedMemory(history.revision.path))
    keyed = own.filter(Q(memory__unknown_keys__gt="") | Q(payload__unknown_keys__gt=""))
    for memory, path, *keys in keyed.values_list("memory_id", "path", "memory__unknown_keys", "payload__unknown_keys"):
        if redaction.is_in(keys):
            memories.setdefault(memory, AffectedMemory(path))
    return found


def _derived(view: View, memories: dict[int, AffectedMemory]) -> list[tuple[Revision, Edge]]:
    """Edges of any kind lead out of what is erased, and on from there."""
    found: dict[int, Edge] = {}
    frontier = [key for memory in memories.values() for key in memory.revisions]
    while frontier and len(found) < _MOST_DERIVED:
        edges = [e for e in edges_of(view, frontier, outward=True) if e.derived.memory_id not in found]
        fresh = {
            e.derived.memory_id: e
            for e in reversed(edges)
            if not (e.derived.memory_id in memories and memories[e.derived.memory_id].whole)
        }
        found |= fresh
        chains = view.revisions().filter(memory__in=fresh).values_list("id", "memory_id", "data_version")
        frontier = [key for key, memory, version in chains if version >= fresh[memory].derived.data_version]
    heads = latest_in(view, found)
    return [(heads[memory], edge) for memory, edge in found.items()]
