"""SQL that shows a branch as if it contained its whole history, so that every query of main also works on a branch.

A branch stores only its own revisions, and inherits main's up to the fork. An inherited revision is shown with the
branch's id, and its version ranges end where the branch replaced it, whatever main did after the fork.
"""

from typing import Any

from memory.db import sql
from memory.ledger.models import OPEN, Branch, Ref, Revision


def opaque_id(branch_id: int) -> str:
    """Return SQL for a branch's id, in a form for which the query planner assumes a branch of average size.

    Otherwise it takes a branch that is newer than its statistics for empty, and may read all of it for each lookup.
    """
    return f"(SELECT {branch_id:d}::bigint)"


def replaced_at(branch: Branch, memory_id: str, *, few_rows: bool = False) -> str:
    """Return SQL for the version at which the branch first wrote a memory, or OPEN if it never did.

    Pass `few_rows` if the statement stops early, so that its cost does not grow with the branch's own revisions.
    """
    own = "FROM ledger_revision own WHERE line_id ="
    first_write = f"(SELECT min(data_version) {own} {opaque_id(branch.id)} AND memory_id = {memory_id})"
    if few_rows:
        return f"coalesce({first_write}, {OPEN})"
    # PostgreSQL hashes the IN, so most rows skip the second subquery.
    return f"CASE WHEN {memory_id} IN (SELECT memory_id {own} {branch.id:d}) THEN {first_write} ELSE {OPEN} END"


def inherited_columns(branch: Branch, row: str, *, few_rows: bool = False) -> dict[str, str]:
    """Return SQL for each column that the branch shows differently, for the inherited revision whose alias is `row`."""
    fork, replaced = branch.fork, replaced_at(branch, f"{row}.memory_id", few_rows=few_rows)
    path_taken = f"""CASE WHEN {row}.op = 'delete' THEN (
        SELECT min(data_version) FROM ledger_revision own
        WHERE line_id = {opaque_id(branch.id)} AND path_until > data_version AND path = {row}.path
    ) END"""
    ends = {"valid_until": replaced, "path_until": f"least({replaced}, {path_taken})"}
    ranges = {
        name: f"CASE WHEN {row}.{name} <= {fork:d} THEN {row}.{name} ELSE {end} END" for name, end in ends.items()
    }
    return {"line_id": f"{branch.id:d}::bigint", **ranges}


def rows_on(ref: Ref, statement: str, parameters: sql.Parameters, *, replan: bool = False, **tables: str) -> list[Any]:
    """Run a statement in which `ledger_revision` has the ref's whole history. `tables` replace other tables too."""
    if (branch := ref.branch) is None:
        return sql.rows(statement, parameters, replan=replan)
    columns, inherited = [str(f.column) for f in Revision._meta.concrete_fields], inherited_columns(branch, "inherited")
    # It is defined last, so that its name still means the real table in the other definitions.
    tables["ledger_revision"] = f"""
        SELECT {", ".join(columns)} FROM ledger_revision WHERE line_id = {branch.id:d}
        UNION ALL
        SELECT {", ".join(inherited.get(name, name) for name in columns)}
        FROM ledger_revision inherited WHERE line_id = {branch.parent_id:d} AND data_version <= {branch.fork:d}
    """
    definitions = ", ".join(f"{name} AS NOT MATERIALIZED ({select})" for name, select in tables.items())
    return sql.rows(f"WITH {definitions} {statement}", parameters, replan=True)
