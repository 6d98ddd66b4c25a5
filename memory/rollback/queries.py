"""The raw SQL that follows the edges between revisions."""

from collections.abc import Collection

from memory.db import sql
from memory.ledger.branch_sql import rows_on
from memory.ledger.read.views import View

_PAIRS = {
    "declared": """
        SELECT source_id source, revision_id derived FROM ledger_derivation WHERE kind = 'declared'
        UNION ALL
        SELECT merged.revision_id, edge.revision_id FROM ledger_derivation edge
        JOIN ledger_derivation merged ON merged.source_id = edge.source_id AND merged.kind = 'carried'
        WHERE edge.kind = 'declared'
    """,
    "consumed": """
        SELECT used.revision_id source, written.id derived FROM tasks_consumption used
        JOIN tasks_taskstep step ON step.task_id = used.task_id AND step.id > used.step_id
        JOIN ledger_revision written ON written.line_id = %(branch)s AND written.data_version = step.data_version
        WHERE written.op <> 'delete'
    """,
    "link": """
        SELECT named.id source, linking.id derived FROM ledger_link link
        JOIN ledger_revision linking ON linking.id = link.revision_id
        JOIN ledger_revision named ON named.line_id = %(branch)s AND named.op <> 'delete' AND {same_path}
            AND named.data_version <= linking.data_version AND named.path_until > linking.data_version
    """,
}
_MOST_EDGES = 20_000


def edge_ends(view: View, kind: str, revision_ids: Collection[int], *, outward: bool) -> list[tuple[int, int]]:
    """Return (source id, derived id) for the edges of one kind that lead from these revisions, or else to them."""
    end, wanted, given = ("source", "link", "named") if outward else ("derived", "named", "link")
    # A link may spell a path in another Unicode form. Only the given side is normalized, so that an index is used.
    same_path = f"{wanted}.path IN ({given}.path, normalize({given}.path, NFC), normalize({given}.path, NFD))"
    statement = f"""
        SELECT DISTINCT * FROM ({_PAIRS[kind].format(same_path=same_path)}) pair WHERE {end} = ANY(%(ids)s::bigint[])
        ORDER BY derived LIMIT {_MOST_EDGES}
    """
    return rows_on(view.ref, statement, {"branch": view.branch_id, "ids": list(revision_ids)}, replan=True)


def reachable(seeds: list[int]) -> list[tuple[int, int, str, int, int, int, int]]:
    """Return the `seeds` revisions and all that derive from them, or from later revisions of their memories.

    It follows derivations to any depth. A row has the revision's id, its source's id, the edge's kind, its branch,
    memory and version, and the source's branch. A seed has no source.
    """
    # OFFSET 0 keeps PostgreSQL from flattening the subqueries, so that each step uses the index.
    statement = """
        WITH RECURSIVE reached (id, source_id, kind, line_id, memory_id, data_version) AS (
            SELECT id, NULL::bigint, '', line_id, memory_id, data_version
            FROM ledger_revision WHERE id = ANY(%s::bigint[])
            UNION
            SELECT edge.revision_id, edge.source_id, edge.kind::text, derived.line_id, derived.memory_id,
                   derived.data_version
            FROM reached, LATERAL (
                SELECT * FROM ledger_derivation WHERE source_memory_id = reached.memory_id
                AND source_version >= reached.data_version AND kind <> 'redacted' OFFSET 0
            ) edge, LATERAL (SELECT * FROM ledger_revision WHERE id = edge.revision_id OFFSET 0) derived
        )
        SELECT *, (SELECT line_id FROM ledger_revision WHERE id = source_id) FROM reached
    """
    return sql.rows(statement, [seeds], replan=True)
