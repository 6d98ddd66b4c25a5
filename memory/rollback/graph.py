"""Builds the provenance graph of a memory: its sources, and the memories that were derived from it."""

from dataclasses import dataclass

from memory.ledger.models import Provenance, Revision
from memory.ledger.read.revisions import latest_in
from memory.ledger.read.views import View
from memory.rollback.edges import Edge, edges_of

_MOST_NODES, _MOST_STATEMENTS = 60, 100


@dataclass(frozen=True)
class Graph:
    nodes: list[tuple[Revision, int]]
    """Each memory's latest revision with its distance from the subject, which is negative for a source."""
    edges: list[Edge]
    """At most one edge of each kind for each pair of memories."""
    truncated: bool


def graph_around(view: View, subject: Revision, depth: int = 2) -> Graph:
    levels, edges, truncated = {subject.memory_id: 0}, dict[tuple[int, int, str], Edge](), False
    frontiers = {sign: {subject.memory_id} for sign in (1, -1)}
    for distance in range(1, depth + 1):
        for sign, frontier in frontiers.items():
            revisions = list(view.revisions().filter(memory__in=frontier).values_list("id", flat=True))
            frontier.clear()
            for edge in edges_of(view, revisions, outward=sign > 0):
                other = (edge.derived if sign > 0 else edge.source).memory_id
                if other not in levels and len(levels) < _MOST_NODES:
                    levels[other] = sign * distance
                    frontier.add(other)
                truncated = truncated or other not in levels
                edges.setdefault((edge.source.memory_id, edge.derived.memory_id, edge.kind), edge)
    latest = latest_in(view, levels)
    nodes = [(latest[memory], level) for memory, level in levels.items() if memory in latest]
    shown = [edge for (source, derived, _), edge in edges.items() if {source, derived} <= latest.keys()]
    return Graph(nodes, shown, truncated)


def stated_provenance(view: View, subject: Revision) -> list[Provenance]:
    """Return the provenance that writers declared for the memory's revisions, newest first."""
    chain = view.revisions().filter(memory_id=subject.memory_id)
    statements = Provenance.objects.filter(revision__in=chain.values("id")).select_related("revision__batch")
    return list(statements.order_by("-revision__data_version")[:_MOST_STATEMENTS])
