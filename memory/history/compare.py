"""What differs in the whole store between two versions."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal, NamedTuple

from memory.access.visibility import visible_sql
from memory.db.pagination import Page, page_of
from memory.ledger.models import Revision
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import View
from memory.ledger.refs import rows_on
from memory.text.paths import check_prefix

DifferenceOp = Literal["create", "update", "rename", "delete", "unknown"]

# Only a memory with a revision between the two versions can differ. Outside the token's prefix, it counts as absent.
_DIFFERENCES = f"""
    SELECT earlier.id, later.id, earlier.path, later.path, earlier.id IS NULL AND touched.memory_id IN (
        SELECT memory_id FROM ledger_revision WHERE line_id = %(branch)s AND before <> '' AND data_version > %(earlier)s
    )
    FROM ledger_revision touched
    LEFT JOIN LATERAL (SELECT touched.* WHERE op <> 'delete' AND {visible_sql()}) later ON true
    LEFT JOIN ledger_revision earlier
        ON earlier.memory_id = touched.memory_id AND earlier.line_id = %(branch)s AND earlier.op <> 'delete'
        AND earlier.data_version <= %(earlier)s AND earlier.valid_until > %(earlier)s
        AND {visible_sql("earlier.path")}
    WHERE touched.line_id = %(branch)s AND touched.data_version > %(earlier)s AND touched.data_version <= %(later)s
      AND touched.valid_until > %(later)s
      AND (earlier.path, earlier.sha256) IS DISTINCT FROM (later.path, later.sha256)
      AND (starts_with(earlier.path, %(prefix)s) OR starts_with(later.path, %(prefix)s))
"""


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
    known = view.parameters | {"prefix": prefix}
    span = {"earlier": min(old, new, view.head), "later": min(max(old, new), view.head)}
    found = rows_on(view.ref, _DIFFERENCES, known | span, replan=True)
    rows = sorted(_row(*row) if old <= new else _row(row[1], row[0], row[3], row[2], row[4]) for row in found)
    shown = rows[offset : offset + limit + 1]
    revisions = Revision.objects.select_related("batch").in_bulk(key for row in shown for key in (row.old, row.new))
    differences = (Difference(row.op, row.path, revisions.get(row.old), revisions.get(row.new)) for row in shown)
    return StoreComparison(dict(Counter(row.op for row in rows)), page_of(differences, limit, lambda _: offset + limit))


def _row(old: int | None, new: int | None, old_path: str, new_path: str, unknown: bool) -> _Row:
    op: DifferenceOp = "create" if not old else "delete" if not new else "update" if old_path == new_path else "rename"
    return _Row(new_path or old_path, "unknown" if unknown else op, old or 0, new or 0)
