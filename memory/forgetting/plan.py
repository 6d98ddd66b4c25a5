"""Finding all that holds what is to be forgotten. Every text is read, so nothing depends on an index."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from django.db.models import Max, Q

from memory.access.roles import Caller, Permission
from memory.disk.traces import files_holding
from memory.errors import InvalidInput, NotFound, PastviewError, Unavailable
from memory.forgetting.records import count_records, settings_holding
from memory.forgetting.releases import with_twins
from memory.ledger.holds import held_memories
from memory.ledger.lineage import texts_along
from memory.ledger.models import CarriedHistory, Erasure, Revision, SkippedFile, Store, TrackedFile
from memory.ledger.progress import Progress, Work, no_progress, published
from memory.ledger.reads import latest_in
from memory.ledger.scan import scan
from memory.ledger.views import View, open_view
from memory.merging.models import ProposedChange
from memory.rollback.edges import Edge, edges_of
from memory.sentences import Sentence
from memory.tasks.models import TaskWrite
from memory.text.block import NewerFormat
from memory.text.encoding import sha256
from memory.text.file_history import file_versions
from memory.text.memory_file import parse_file
from memory.text.paths import check_path
from memory.text.redaction import Redaction

_MOST_DERIVED = 1000


@dataclass(frozen=True)
class Request:
    paths: Sequence[str] = ()
    """Every memory that ever held one of these, on any line."""
    phrase: str = ""

    @cached_property
    def redaction(self) -> Redaction | None:
        return Redaction(self.phrase) if self.phrase else None


@dataclass
class Affected:
    path: str
    whole: bool = False
    revisions: set[int] = field(default_factory=set)
    """Those that are to be erased. It may have none, if only its path or a carried history holds the phrase."""


class Place(NamedTuple):
    path: str
    detail: str


@dataclass(frozen=True)
class Plan:
    request: Request
    head: int
    last_revision: int
    """Later ones were not looked at."""
    memories: dict[int, Affected]
    carried: list[int]
    records: int
    """Messages, queries, proposals and other rows that hold the phrase."""
    derived: list[tuple[Revision, Edge]]
    """Each memory's head, and why it is listed. These are left as they are."""
    elsewhere: list[Place]
    """Where it is, or may be, and stays."""
    held: list[str]

    @property
    def revisions(self) -> int:
        return sum(len(memory.revisions) for memory in self.memories.values())

    @property
    def fingerprint(self) -> str:
        return sha256(
            json.dumps([[key, sorted(memory.revisions)] for key, memory in sorted(self.memories.items())]).encode()
        )


def plan_forgetting(store: Store, request: Request, *, by: Caller, progress: Progress = no_progress) -> Plan:
    by.require_whole_store(Permission.FORGET)
    if not request.paths and not request.redaction:
        raise InvalidInput("Give the paths of memories, or a phrase.")
    paths, redaction = [check_path(path) for path in request.paths], request.redaction
    # With the directory out of reach, the ledger can still be looked at.
    with suppress(Unavailable):
        scan(store, paths=None if redaction else paths)
    revisions, memories, elsewhere = Revision.objects.filter(line__store=store), dict[int, Affected](), list[Place]()
    with open_view(store, by) as view:
        named = revisions.filter(path__in=paths)
        if unknown := set(paths) - set(named.values_list("path", flat=True)) - _unrecorded(store, paths):
            raise NotFound("There is no memory at {path}.", path=min(unknown))
        whole = with_twins(set(named.values_list("memory", flat=True)))
        for revision in revisions.filter(memory__in=whole).order_by("-data_version"):
            found = memories.setdefault(revision.memory_id, Affected(revision.path, whole=True))
            found.revisions.update(
                [] if revision.erasure == Erasure.FORGOTTEN or _is_tombstone(revision) else [revision.id]
            )
        carried, records = [], 0
        if redaction:
            with published(store, Work.FORGET, progress) as report:
                _search_texts(store, redaction, memories, elsewhere, report)
            carried, (records, keeping) = _search_carried(store, redaction, memories), count_records(store, redaction)
            if keeping:
                detail = Sentence("Files of releases that would be invalid without it keep it: {count}.", count=keeping)
                elsewhere.append(Place("", detail))
        held = held_memories(store).filter(memory__in=memories).values_list("memory_id", flat=True)
        return Plan(
            request=request,
            head=view.head,
            last_revision=Revision.objects.aggregate(last=Max("id"))["last"] or 0,
            memories=memories,
            carried=carried,
            records=records,
            derived=_derived(view, memories),
            elsewhere=elsewhere + _left_alone(store, request, memories),
            held=sorted({memories[key].path for key in held}),
        )


def _unrecorded(store: Store, paths: Sequence[str]) -> set[str]:
    """Paths that only a task or a proposal has written."""
    found = [TaskWrite.objects.filter(task__store=store), ProposedChange.objects.filter(proposal__store=store)]
    return {path for rows in found for path in rows.filter(path__in=paths).values_list("path", flat=True)}


def _is_tombstone(revision: Revision) -> bool:
    return revision.deleted and not revision.size


def _search_texts(
    store: Store, redaction: Redaction, memories: dict[int, Affected], elsewhere: list[Place], report: Progress
) -> None:
    revisions = Revision.objects.filter(line__store=store).order_by("line_id", "memory_id", "-data_version")
    total = revisions.count()
    for done, (revision, text) in enumerate(texts_along(revisions.iterator(2000)), 1):
        in_text = redaction.is_in(text)
        if in_text or redaction.is_in(revision.path):
            memories.setdefault(revision.memory_id, Affected(revision.path)).revisions.update([revision.id] * in_text)
        if text is None and not revision.erasure:
            detail = Sentence("Version {version} is damaged, and can't be searched.", version=revision.data_version)
            elsewhere.append(Place(revision.path, detail))
        report(done, total)


def _search_carried(store: Store, redaction: Redaction, memories: dict[int, Affected]) -> list[int]:
    """Also finds the memories whose blocks hold it in other programs' keys, so that those are written again."""
    found, own = [], Revision.objects.filter(line__store=store)
    for history in CarriedHistory.objects.filter(revision__in=own).select_related("revision").iterator(50):
        texts = [bytes(history.file)]
        with suppress(PastviewError, NewerFormat):
            texts.extend(past.text for past in file_versions(parse_file(texts[0])))
        if redaction.is_in(texts):
            found.append(history.revision_id)
            memories.setdefault(history.revision.memory_id, Affected(history.revision.path))
    keyed = own.filter(Q(memory__unknown_keys__gt="") | Q(payload__unknown_keys__gt=""))
    for memory, path, *keys in keyed.values_list("memory_id", "path", "memory__unknown_keys", "payload__unknown_keys"):
        if redaction.is_in(keys):
            memories.setdefault(memory, Affected(path))
    return found


def _derived(view: View, memories: dict[int, Affected]) -> list[tuple[Revision, Edge]]:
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


def _left_alone(store: Store, request: Request, memories: dict[int, Affected]) -> list[Place]:
    skipped = dict(SkippedFile.objects.filter(store=store).values_list("path", "detail"))
    tracked = TrackedFile.objects.filter(store=store)
    stays = Sentence("Pastview does not manage this file, so it stays as it is.")
    if request.redaction is None:
        own = tracked.filter(revision__memory__in=memories).values_list("path", flat=True)
        return [Place(path, stays) for path in own if path in skipped or store.directory.refusal(path)]
    managed = {
        path
        for path in tracked.values_list("path", flat=True)
        if path not in skipped and not store.directory.refusal(path)
    }
    unread = Sentence("A repository's history may hold it, and is not searched.")
    files = sorted(files_holding(Path(store.root), request.redaction.is_in, other_than=managed))
    details = {
        "tokens": Sentence("The name or the prefix of a token holds it."),
        "settings": Sentence("The store's name, directory or settings hold it."),
        "holds": Sentence("The prefix of a hold has it."),
    }
    return [
        *(Place(path, unread if path.endswith("/") else stays) for path in files),
        *(Place("", details[name]) for name in settings_holding(store, request.redaction)),
    ]
