"""Lists the memories that differ between two versions of a store."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple

from memory.db.pagination import Page, page_at
from memory.history import queries
from memory.ledger.models import Revision
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import View
from memory.ledger.refs import revisions_of
from memory.text.paths import check_prefix

DifferenceOp = Literal["create", "update", "rename", "delete", "unknown"]


@dataclass(frozen=True)
class Difference:
    op: DifferenceOp
    """The kind of change, or `unknown` if the ledger can't tell whether the memory existed at the older version."""
    path: str
    old: Revision | None
    new: Revision | None

    @property
    def revision(self) -> Revision | None:
        """The revision at `path`: the new one, or the old one for a delete."""
        return self.new or self.old


@dataclass(frozen=True)
class StoreComparison:
    counts: dict[DifferenceOp, int]
    differences: Page[Difference]

    @property
    def total(self) -> int:
        return sum(self.counts.values())


class _Row(NamedTuple):
    path: str
    op: DifferenceOp
    old: int
    new: int


def compare_versions(
    view: View, old: int, new: int, *, prefix: str = "", offset: int = 0, limit: int
) -> StoreComparison:
    """Return the differences, sorted by path. Memories are matched by id, so a rename is one difference."""
    prefix = Speller.of(view).prefix(check_prefix(prefix), deleted=True)
    pairs = queries.differences(view, min(old, new, view.head), min(max(old, new), view.head), prefix)
    rows = sorted(_row(*row) if old <= new else _row(row[1], row[0], row[3], row[2], row[4]) for row in pairs)
    page = page_at(rows, offset, limit)
    revision_ids = [key for row in page.items for key in (row.old, row.new)]
    revisions = Revision.objects.select_related("batch").in_bulk(revision_ids)
    differences = [Difference(row.op, row.path, revisions.get(row.old), revisions.get(row.new)) for row in page.items]
    return StoreComparison(dict(Counter(row.op for row in rows)), Page(differences, page.next))


def has_had_memories(view: View, prefix: str, version: int) -> bool:
    """Return whether a visible memory was ever under the prefix, up to that version."""
    visible = view.visibility.narrow(Speller.of(view).prefix(check_prefix(prefix), deleted=True))
    return revisions_of(view.ref).filter(visible.q(), data_version__lte=version).exists()


def _row(old: int | None, new: int | None, old_path: str, new_path: str, unknown: bool) -> _Row:
    op: DifferenceOp = "create" if not old else "delete" if not new else "update" if old_path == new_path else "rename"
    return _Row(new_path or old_path, "unknown" if unknown else op, old or 0, new or 0)
