"""What differs in the whole store between two versions."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple

from memory.db.pagination import Page, page_of
from memory.history import queries
from memory.ledger.models import Revision
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import View
from memory.text.paths import check_prefix

DifferenceOp = Literal["create", "update", "rename", "delete", "unknown"]


@dataclass(frozen=True)
class Difference:
    op: DifferenceOp
    """`unknown` where the ledger does not know whether the memory existed at the earlier version."""
    path: str
    old: Revision | None
    new: Revision | None

    @property
    def revision(self) -> Revision | None:
        """The one at `path`."""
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
    """By path. Memories are matched by id, so a rename is one difference."""
    prefix = Speller.of(view).prefix(check_prefix(prefix), deleted=True)
    found = queries.differences(view, min(old, new, view.head), min(max(old, new), view.head), prefix)
    rows = sorted(_row(*row) if old <= new else _row(row[1], row[0], row[3], row[2], row[4]) for row in found)
    shown = rows[offset : offset + limit + 1]
    revisions = Revision.objects.select_related("batch").in_bulk(key for row in shown for key in (row.old, row.new))
    differences = (Difference(row.op, row.path, revisions.get(row.old), revisions.get(row.new)) for row in shown)
    return StoreComparison(dict(Counter(row.op for row in rows)), page_of(differences, limit, lambda _: offset + limit))


def _row(old: int | None, new: int | None, old_path: str, new_path: str, unknown: bool) -> _Row:
    op: DifferenceOp = "create" if not old else "delete" if not new else "update" if old_path == new_path else "rename"
    return _Row(new_path or old_path, "unknown" if unknown else op, old or 0, new or 0)
