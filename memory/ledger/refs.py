"""A branch as if it held all its history. So every query of the main line also serves a branch.

The branch's own revisions are joined by the main line's up to the fork. Those take the branch's line id, and ranges
that end where the branch replaced them.
"""

from typing import Any

from django.db.models import Q, QuerySet
from django.db.models.sql.datastructures import BaseTable

from memory.db import sql
from memory.ledger.models import OPEN, Batch, Branch, Ref, Revision, Store

_TABLE = "ledger_revision"
_SAME = [
    field.column
    for field in Revision._meta.concrete_fields
    if field.column not in ("line_id", "valid_until", "path_until")
]


def branches_of(store: Store) -> QuerySet[Branch]:
    return Branch.objects.filter(store=store, parent__isnull=False, deleted_at=None)


def replaced_at(branch: Branch, memory_id: str) -> str:
    """SQL for the version at which the branch first wrote a memory. The IN is hashed, and spares most rows the rest."""
    own = f"FROM {_TABLE} WHERE line_id = {branch.id:d}"
    return (
        f"CASE WHEN {memory_id} IN (SELECT memory_id {own})"
        f" THEN (SELECT min(data_version) {own} AND memory_id = {memory_id}) ELSE {OPEN} END"
    )


def _whole(branch: Branch) -> str:
    same, fork, replaced = (
        ", ".join(f'"{name}"' for name in _SAME),
        branch.fork,
        replaced_at(branch, "inherited.memory_id"),
    )
    claims = f"FROM {_TABLE} WHERE line_id = {branch.id:d} AND path_until > data_version"
    taken = f"CASE WHEN op = 'delete' THEN (SELECT min(data_version) {claims} AND path = inherited.path) END"
    return f"""(
        SELECT {same}, line_id, valid_until, path_until FROM {_TABLE} WHERE line_id = {branch.id:d}
        UNION ALL
        SELECT {same}, {branch.id:d}::bigint,
            CASE WHEN valid_until <= {fork:d} THEN valid_until ELSE {replaced} END,
            CASE WHEN path_until <= {fork:d} THEN path_until ELSE least({replaced}, {taken}) END
        FROM {_TABLE} inherited WHERE line_id = {branch.parent_id:d} AND data_version <= {fork:d}
    )"""


class _Subquery(BaseTable):
    def __init__(self, source: str, alias: str | None = None) -> None:
        super().__init__(_TABLE, alias)
        self._source = source

    def as_sql(self, compiler: Any, connection: Any) -> Any:
        return f"{self._source} {compiler.quote_name_unless_alias(self.table_alias)}", []

    def relabeled_clone(self, change_map: dict[Any, str]) -> "_Subquery":
        return _Subquery(self._source, change_map.get(self.table_alias, self.table_alias))


def revisions_of(ref: Ref) -> QuerySet[Revision]:
    """Of the line that the store is on, at any version. For reading only."""
    found = Revision.objects.all()
    if ref.branch:
        found.query.join(_Subquery(_whole(ref.branch)))
    return found.filter(branch_id=ref.branch_id)


def batches_of(ref: Ref) -> QuerySet[Batch]:
    own, branch = Q(branch_id=ref.branch_id), ref.branch
    return Batch.objects.filter(own | Q(branch_id=branch.parent_id, data_version__lte=branch.fork) if branch else own)


def ref_of_batch(ref: Ref, version: int) -> Ref:
    """The store on a line that has this batch: its own, if that does. For callers who may see every line."""
    if batches_of(ref).filter(data_version=version).exists():
        return ref
    return ref.store.ref(Branch.objects.filter(store=ref.store, batch__data_version=version).first() or ref.branch)


def sql_for_ref(ref: Ref, statement: str, **tables: str) -> str:
    """`statement`, with the table of revisions, and any `tables`, standing for the branch's whole."""
    if ref.branch is None:
        return statement
    # Last, so that the others still mean the real table by its name.
    named = tables | {_TABLE: _whole(ref.branch)}
    return f"WITH {', '.join(f'{name} AS NOT MATERIALIZED {body}' for name, body in named.items())} {statement}"


def rows_on(ref: Ref, statement: str, parameters: sql.Parameters, *, replan: bool = False) -> list[Any]:
    return sql.rows(sql_for_ref(ref, statement), parameters, replan=replan or ref.branch is not None)


def is_inherited(ref: Ref, revision: Revision) -> bool:
    return ref.branch is not None and revision.data_version <= ref.branch.fork
