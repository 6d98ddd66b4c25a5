"""The edges between revisions: declared ones, and two weaker kinds that are worked out."""

from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

from memory.ledger.models import Revision
from memory.ledger.read.views import View
from memory.ledger.refs import rows_on


class EdgeKind(StrEnum):
    DECLARED = "declared"
    CONSUMED = "consumed"
    """The task that wrote it had consumed the source."""
    LINK = "link"


class Edge(NamedTuple):
    kind: EdgeKind
    source: Revision
    derived: Revision


_PAIRS = {
    EdgeKind.DECLARED: """
        SELECT source_id source, revision_id derived FROM ledger_derivation WHERE kind = 'declared'
        UNION ALL
        SELECT merged.revision_id, edge.revision_id FROM ledger_derivation edge
        JOIN ledger_derivation merged ON merged.source_id = edge.source_id AND merged.kind = 'carried'
        WHERE edge.kind = 'declared'
    """,
    EdgeKind.CONSUMED: """
        SELECT used.revision_id source, written.id derived FROM tasks_consumption used
        JOIN tasks_taskstep step ON step.task_id = used.task_id AND step.id > used.step_id
        JOIN ledger_revision written ON written.line_id = %(branch)s AND written.data_version = step.data_version
        WHERE written.op <> 'delete'
    """,
    EdgeKind.LINK: """
        SELECT named.id source, linking.id derived FROM ledger_link link
        JOIN ledger_revision linking ON linking.id = link.revision_id
        JOIN ledger_revision named ON named.line_id = %(branch)s AND named.op <> 'delete' AND {same_path}
            AND named.data_version <= linking.data_version AND named.path_until > linking.data_version
    """,
}
# A link may spell a name in another Unicode form. The end that is looked for stands alone, so that its index is used.
_SAME_PATH = "{0}.path IN ({1}.path, normalize({1}.path, NFC), normalize({1}.path, NFD))"
_MOST_EDGES = 20_000


def edges_of(
    view: View, revisions: Collection[int], *, outward: bool, kinds: Collection[EdgeKind] = tuple(EdgeKind)
) -> list[Edge]:
    """Those that lead from these revisions, or to them. Both ends are in the view, and in different memories."""
    pairs = []
    same_path = _SAME_PATH.format("link", "named") if outward else _SAME_PATH.format("named", "link")
    for kind in kinds if revisions else ():
        end = "source" if outward else "derived"
        all_pairs = _PAIRS[kind].format(same_path=same_path)
        statement = f"""
            SELECT DISTINCT * FROM ({all_pairs}) pair WHERE {end} = ANY(%(ids)s::bigint[])
            ORDER BY derived LIMIT {_MOST_EDGES}
        """
        pairs += [
            (kind, *row)
            for row in rows_on(view.ref, statement, {"branch": view.branch_id, "ids": list(revisions)}, replan=True)
        ]
    known = view.revisions().in_bulk({key for _, *ends in pairs for key in ends if key})
    edges = (
        Edge(kind, known[source], known[derived])
        for kind, source, derived in pairs
        if source in known and derived in known
    )
    return [edge for edge in edges if edge.source.memory_id != edge.derived.memory_id]
