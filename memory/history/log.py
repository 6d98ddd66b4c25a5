"""Listing batches, and finding one's way among them."""

from dataclasses import dataclass

from django.db.models import Count, Exists, Min, OuterRef, Q, QuerySet

from memory.access.visibility import Visibility
from memory.core.errors import NotFound
from memory.db.pagination import Page, page_of
from memory.ledger.authors import CARRYING_ACTIONS
from memory.ledger.models import OPEN, Batch, Revision
from memory.ledger.read.revisions import predecessors
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import View
from memory.ledger.refs import batches_of, revisions_of
from memory.text.encoding import printable
from memory.text.format.history_block import Op
from memory.text.paths import check_prefix


@dataclass(frozen=True)
class BatchSummary:
    batch: Batch
    changes: int
    creates: int
    deletes: int


@dataclass(frozen=True)
class BatchFilter:
    since: int = 0
    until: int = OPEN
    """The first version that is left out."""
    actor: str = ""
    prefix: str = ""


ALL_BATCHES = BatchFilter()


def _touching(visibility: Visibility) -> Q:
    """Match the revisions whose path, or whose path before a rename, is visible."""
    return visibility.q() | visibility.q("former_path")


def _batches(view: View, prefix: str = "") -> QuerySet[Batch]:
    found = batches_of(view.ref)
    if view.visibility.restricted or prefix:
        stored = Speller.of(view).prefix(check_prefix(prefix), deleted=True)
        touched = Revision.objects.filter(_touching(view.visibility.narrow(stored)), batch=OuterRef("pk"))
        found = found.filter(Exists(touched))
    return found


def _changes(view: View) -> QuerySet[Revision]:
    """Return the revisions that the caller may count, with the renames that left its folder."""
    found = revisions_of(view.ref)
    return found.filter(_touching(view.visibility)) if view.visibility.restricted else found


def list_batches(
    view: View, wanted: BatchFilter = ALL_BATCHES, *, before: int | None = None, limit: int
) -> Page[BatchSummary]:
    newest = min(view.version, wanted.until - 1, OPEN if before is None else before - 1)
    found = _batches(view, wanted.prefix).filter(data_version__gte=wanted.since, data_version__lte=newest)
    if name := printable(wanted.actor):
        carried = Revision.objects.filter(view.visibility.q(), batch=OuterRef("pk"), author=name)
        found = found.filter(Q(actor=name) | Q(author=name) | Q(Exists(carried), action__in=CARRYING_ACTIONS))
    batches = list(found.order_by("-data_version")[: limit + 1])
    return page_of(_summaries(view, batches), limit, lambda summary: summary.batch.data_version)


def find_batch(view: View, version: int) -> BatchSummary:
    batch = _batches(view).filter(data_version=version).first() if version <= view.version else None
    if batch is None:
        raise NotFound("No batch has the version {version}.", version=version)
    return _summaries(view, [batch])[0]


def _summaries(view: View, batches: list[Batch]) -> list[BatchSummary]:
    deleted = Q(op=Op.DELETE) | ~view.visibility.q()
    rows = (
        _changes(view)
        .filter(batch__in=batches)
        .values_list("batch_id")
        .annotate(total=Count("id"), creates=Count("id", filter=Q(op=Op.CREATE)), deletes=Count("id", filter=deleted))
    )
    counts = {batch_id: numbers for batch_id, *numbers in rows}
    return [BatchSummary(batch, *counts.get(batch.id, (0, 0, 0))) for batch in batches]


def batch_changes(view: View, batch: Batch, *, after: int = 0, limit: int) -> Page[Revision]:
    found = list(_changes(view).filter(batch=batch, id__gt=after).select_related("batch").order_by("id")[: limit + 1])
    before = predecessors(view, [revision for revision in found if not view.visibility.allows(revision.path)])
    shown = (_as_delete(r, before[r.memory_id]) if r.memory_id in before else r for r in found)
    return page_of(shown, limit, lambda revision: revision.id)


def _as_delete(rename: Revision, before: Revision) -> Revision:
    """Return a rename out of a token's folder as that token sees it: a delete, with nothing of the new path or text."""
    return Revision(
        id=rename.id,
        memory_id=rename.memory_id,
        batch=rename.batch,
        data_version=rename.data_version,
        op=Op.DELETE,
        path=rename.former_path,
        sha256=before.sha256,
        size=before.size,
    )


@dataclass(frozen=True)
class LogPosition:
    """Where a view stands among the batches."""

    position: int
    """How many it holds."""
    total: int
    older: int | None
    newer: int | None
    """The versions one step away."""


def position_of(view: View) -> LogPosition:
    held = Q(data_version__lte=view.version)
    counts = _batches(view).aggregate(
        position=Count("id", filter=held), total=Count("id"), newer=Min("data_version", filter=~held)
    )
    older = list(_batches(view).filter(held).order_by("-data_version").values_list("data_version", flat=True)[1:2])
    return LogPosition(older=older[0] if older else None, **counts)


def batch_at(view: View, position: int) -> Batch:
    """The first has the position 1."""
    batch = _batches(view).order_by("data_version")[position - 1 : position].first() if position > 0 else None
    if batch is None:
        raise NotFound("No batch has the position {position}.", position=position)
    return batch


def count_newer(view: View, version: int) -> int:
    return _batches(view).filter(data_version__gt=version).count()
