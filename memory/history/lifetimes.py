"""Finds memories and their versions by id, for callers that don't address them by path.

A memory that is written again after a delete continues its history. To these callers it is a new memory, so its id
also counts its *lifetimes*. Undoing a delete starts no new lifetime.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple
from uuid import UUID

from django.db.models import Case, OuterRef, Q, QuerySet, Subquery, Value, When
from django.db.models.functions import Coalesce
from django.db.models.lookups import Exact

from memory.access.audit import UNDOING_ACTIONS
from memory.core.errors import NotFound
from memory.db.pagination import Page, page_of
from memory.ledger.models import OPEN, Erasure, Memory, Ref, Revision
from memory.ledger.read.revisions import latest_in
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import View
from memory.ledger.refs import revisions_of
from memory.text.format.history_block import Op
from memory.text.paths import folders_of


class MemoryId(NamedTuple):
    uid: UUID
    lifetime: int
    """How many times the memory had been created again."""


class VersionId(NamedTuple):
    uid: UUID
    data_version: int


class Change(StrEnum):
    CREATED = "created"
    MODIFIED = "modified"
    DELETED = "deleted"


class UnknownMemory(NotFound):
    def __init__(self) -> None:
        super().__init__("There is no memory with this id. It may have been deleted.")


class Lifetimes:
    """The versions at which some memories were created again. Loading them takes at most two statements."""

    def __init__(self, ref: Ref, memory_ids: Collection[int]) -> None:
        chains = revisions_of(ref).filter(memory__in=memory_ids)
        deleted_until = set(chains.filter(op=Op.DELETE).values_list("memory_id", "valid_until"))
        following = chains.filter(data_version__in=[until for _, until in deleted_until if until != OPEN])
        created = following.exclude(op=Op.DELETE).exclude(batch__action__in=UNDOING_ACTIONS).order_by("data_version")
        self._starts = defaultdict[int, list[int]](list)
        for memory_id, version in created.values_list("memory_id", "data_version"):
            if (memory_id, version) in deleted_until:
                self._starts[memory_id].append(version)

    def of(self, revision: Revision) -> int:
        return bisect_right(self._starts[revision.memory_id], revision.data_version)

    def span(self, memory_id: int, lifetime: int) -> tuple[int, int]:
        """Return the version at which a lifetime starts and the one at which the next starts."""
        bounds = [0, *self._starts[memory_id], OPEN]
        return (bounds[lifetime], bounds[lifetime + 1]) if lifetime + 1 < len(bounds) else (OPEN, OPEN)


class Identity(NamedTuple):
    id: MemoryId
    created_version: int
    """The first version of the lifetime that the caller may see."""


def identities(view: View, revisions: Collection[Revision]) -> dict[int, Identity]:
    """Return the identity of each revision's memory by revision id, with a fixed number of statements."""
    lifetimes = Lifetimes(view.ref, {revision.memory_id for revision in revisions})
    starts = {revision.id: lifetimes.span(revision.memory_id, lifetimes.of(revision))[0] for revision in revisions}
    start = Case(*(When(id=key, then=Value(version)) for key, version in starts.items() if version), default=Value(0))
    first = view.revisions().filter(memory=OuterRef("memory"), data_version__gte=OuterRef("start"))
    rows = Revision.objects.filter(id__in=starts).annotate(
        start=start, first=Subquery(first.order_by("data_version").values("data_version")[:1])
    )
    loaded = {key: (uid, version) for key, uid, version in rows.values_list("id", "memory__uid", "first")}
    return {r.id: Identity(MemoryId(loaded[r.id][0], lifetimes.of(r)), loaded[r.id][1]) for r in revisions}


def find_head(view: View, memory_id: MemoryId, *, deleted: bool = False) -> Revision:
    """Return the memory's current revision, which with `deleted` may be a delete."""
    keys = list(_memory_keys(view, memory_id.uid))
    for head in latest_in(view, keys).values():
        if (deleted or not head.deleted) and Lifetimes(view.ref, keys).of(head) == memory_id.lifetime:
            return head
    raise UnknownMemory


def memory_in_the_way(view: View, path: str) -> Revision | None:
    """Return a live memory that is at `path`, at one of its folders, or below it."""
    path = Speller.of(view).path(path)
    overlaps = Q(path__in=[path, *folders_of(path)]) | Q(path__startswith=f"{path}/")
    return view.memories().filter(overlaps).order_by("path").first()


def _memory_keys(view: View, uid: UUID) -> QuerySet[Memory, int]:
    return Memory.objects.filter(store=view.store, uid=uid).values_list("id", flat=True)


@dataclass(frozen=True)
class Version:
    revision: Revision
    change: Change


def _versions(view: View) -> QuerySet[Revision]:
    """Return the revisions that are versions, each with its `change`.

    Pruned revisions are left out, and so are changes to a memory that stays deleted. A memory that was moved into
    the caller's folders counts as created then.
    """
    earlier = view.revisions().filter(memory=OuterRef("memory"), data_version__lt=OuterRef("data_version"))
    previous_op = Subquery(earlier.order_by("-data_version").values("op")[:1])
    was_absent = Exact(Coalesce(previous_op, Value(Op.DELETE.value)), Op.DELETE.value)
    change = Case(
        When(op=Op.DELETE, then=Case(When(was_absent, then=Value("")), default=Value(Change.DELETED.value))),
        When(was_absent, then=Value(Change.CREATED.value)),
        default=Value(Change.MODIFIED.value),
    )
    kept = view.revisions().exclude(erasure=Erasure.PRUNED).annotate(change=change)
    # Testing `op` first spares the subquery for most rows.
    return kept.exclude(Q(op=Op.DELETE) & Q(change=""))


def _with_change(revision: Revision) -> Version:
    return Version(revision, Change(vars(revision)["change"]))


def _named(view: View, version_id: VersionId) -> Q:
    return Q(memory__in=list(_memory_keys(view, version_id.uid)), data_version=version_id.data_version)


def find_version_by_id(view: View, version_id: VersionId) -> Version:
    for revision in _versions(view).filter(_named(view, version_id)).prefetch_related("batch"):
        return _with_change(revision)
    raise NotFound("There is no version with this id. It may have been pruned.")


def list_versions(
    view: View, selected: Q, *, memory_id: MemoryId | None, change: Change | None, after: VersionId | None, limit: int
) -> Page[Version]:
    """Return a page of the selected versions, newest first. For the next page, pass the id of its last item."""
    versions = _versions(view).filter(selected)
    if change:
        versions = versions.filter(Q(op=Op.DELETE) if change == Change.DELETED else Q(change=change))
    if memory_id:
        key = _memory_keys(view, memory_id.uid).first() or 0
        start, end = Lifetimes(view.ref, [key]).span(key, memory_id.lifetime)
        versions = versions.filter(memory=key, data_version__gte=start, data_version__lt=end)
    if after:
        last = view.revisions().filter(_named(view, after)).values_list("id", flat=True).first() or 0
        versions = versions.filter(data_version__lte=after.data_version)
        versions = versions.exclude(data_version=after.data_version, id__gte=last)
    page = page_of(versions.order_by("-data_version", "-id").prefetch_related("batch"), limit, lambda each: each.id)
    return Page(list(map(_with_change, page.items)), page.next)
