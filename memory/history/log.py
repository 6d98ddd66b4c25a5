"""Lists a ref's batches and their changes, like `git log`, and locates a version among them."""

from dataclasses import dataclass

from django.db.models import Count, Exists, Min, OuterRef, Q, QuerySet

from memory.access.visibility import Visibility
from memory.core.errors import NotFound
from memory.db.pagination import Page, oldest_first, page_of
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
    """The end of the version range, which is not included."""
    actor: str = ""
    prefix: str = ""


ALL_BATCHES = BatchFilter()


def _touching(visibility: Visibility) -> Q:
    """Match the revisions whose path, or whose path before a rename, is visible."""
    return visibility.q() | visibility.q("former_path")


def _batches(view: View, prefix: str = "") -> QuerySet[Batch]:
    """Return the ref's batches that change a visible path under `prefix`, including those after the view's version."""
    batches = batches_of(view.ref)
    if view.visibility.restricted or prefix:
        stored = Speller.of(view).prefix(check_prefix(prefix), deleted=True)
        touched = Revision.objects.filter(_touching(view.visibility.narrow(stored)), batch=OuterRef("pk"))
        batches = batches.filter(Exists(touched))
    return batches


def _changes(view: View) -> QuerySet[Revision]:
    """Return the ref's revisions that the caller may see, and the renames that moved a memory out of its prefix."""
    revisions = revisions_of(view.ref)
    return revisions.filter(_touching(view.visibility)) if view.visibility.restricted else revisions


def list_batches(
    view: View, wanted: BatchFilter = ALL_BATCHES, *, before: int | None = None, limit: int
) -> Page[BatchSummary]:
    """Return a page of the batches that match `wanted` and change a visible path, newest first."""
    newest = min(view.version, wanted.until - 1, OPEN if before is None else before - 1)
    batches = _batches(view, wanted.prefix).filter(data_version__gte=wanted.since, data_version__lte=newest)
    if name := printable(wanted.actor):
        carried = Revision.objects.filter(view.visibility.q(), batch=OuterRef("pk"), author=name)
        batches = batches.filter(Q(actor=name) | Q(author=name) | Q(Exists(carried), action__in=CARRYING_ACTIONS))
    page = page_of(batches.order_by("-data_version"), limit, lambda batch: batch.data_version)
    return Page(_summaries(view, page.items), page.next)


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
    """Return a page of a batch's visible revisions. A rename out of the caller's prefix is shown as a delete."""
    page = oldest_first(_changes(view).filter(batch=batch).select_related("batch"), after, limit)
    before = predecessors(view, [revision for revision in page.items if not view.visibility.allows(revision.path)])
    return Page([_as_delete(r, before[r.memory_id]) if r.memory_id in before else r for r in page.items], page.next)


def _as_delete(rename: Revision, before: Revision) -> Revision:
    """Return a rename out of a token's prefix as that token sees it: a delete that hides the new path and text."""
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
    """The place of a view's version in the list of the ref's batches."""

    position: int
    """The number of batches up to and including that version."""
    total: int
    older: int | None
    """The version of the batch before the view's own, if there is one."""
    newer: int | None
    """The version of the next batch, if there is one."""


def position_of(view: View) -> LogPosition:
    in_view = Q(data_version__lte=view.version)
    counts = _batches(view).aggregate(
        position=Count("id", filter=in_view), total=Count("id"), newer=Min("data_version", filter=~in_view)
    )
    older = list(_batches(view).filter(in_view).order_by("-data_version").values_list("data_version", flat=True)[1:2])
    return LogPosition(older=older[0] if older else None, **counts)


def batch_at(view: View, position: int) -> Batch:
    """Return the nth batch that the caller can see, where `position` 1 is the oldest."""
    batch = _batches(view).order_by("data_version")[position - 1 : position].first() if position > 0 else None
    if batch is None:
        raise NotFound("No batch has the position {position}.", position=position)
    return batch


def count_newer(view: View, version: int) -> int:
    return _batches(view).filter(data_version__gt=version).count()
