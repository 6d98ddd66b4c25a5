"""The index of a branch. It holds the branch's own passages, and leans on the main line's for the rest.

Its occurrences are numbered on from the main line's at the fork. When the branch first writes a memory, it logs the
loss of that memory's inherited occurrences under their own numbers. So the two lines' logs add up to the branch.
"""

from typing import Any

from memory.db import sql
from memory.ledger.models import Branch, Ref
from memory.ledger.refs import replaced_at, sql_for_ref

_TOTALS = """
    SELECT passages, terms FROM search_totals WHERE line_id = %s AND data_version <= %s
    ORDER BY data_version DESC LIMIT 1
"""
_AT_FORK = """
    SELECT memory_id, number, (SELECT text FROM search_passage WHERE id = passage_id), 'delete' <> (
        SELECT op FROM ledger_revision WHERE line_id = %(main)s AND memory_id = occurrence.memory_id
        AND data_version <= %(fork)s ORDER BY data_version DESC LIMIT 1
    )
    FROM search_occurrence occurrence
    WHERE line_id = %(main)s AND memory_id = ANY(%(memories)s::bigint[])
      AND valid_from <= %(fork)s AND valid_until > %(fork)s
"""


def spans_of(ref: Ref, version: int) -> list[tuple[int, int]]:
    """The lines whose logs add up to this version, each with how far it counts."""
    branch = ref.branch
    inherited = [(ref.store.main_branch_id, min(version, branch.fork))] if branch else []
    return [(ref.branch_id, version), *inherited]


def _whole(branch: Branch) -> str:
    same = "number, memory_id, passage_id, length, valid_from"
    return f"""(
        SELECT {same}, line_id, valid_until FROM search_occurrence WHERE line_id = {branch.id:d}
        UNION ALL
        SELECT {same}, {branch.id:d}::bigint,
            CASE WHEN valid_until <= {branch.fork:d} THEN valid_until
                ELSE {replaced_at(branch, "inherited.memory_id")} END
        FROM search_occurrence inherited WHERE line_id = {branch.parent_id:d} AND valid_from <= {branch.fork:d}
    )"""


def index_rows(ref: Ref, statement: str, parameters: sql.Parameters) -> list[Any]:
    """For a statement over occurrences and revisions."""
    whole = sql_for_ref(ref, statement, search_occurrence=_whole(ref.branch)) if ref.branch else statement
    return sql.rows(whole, parameters, replan=True)


def totals_at(ref: Ref, version: int) -> tuple[int, int]:
    """The number of live passages, and of their terms."""
    return next((row for span in spans_of(ref, version) for row in sql.rows(_TOTALS, span)), (0, 0))


def held_at_fork(branch: Branch, memories: list[int]) -> list[tuple[int, int, str, bool]]:
    """Each occurrence's memory, number and text, and whether it was live."""
    return sql.rows(_AT_FORK, {"main": branch.parent_id, "fork": branch.fork, "memories": memories}, replan=True)
