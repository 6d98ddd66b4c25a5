"""Finds the edges from revisions to those that may be derived from them, and builds a memory's provenance graph."""

from collections.abc import Collection
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from memory.ledger.models import Provenance, Revision
from memory.ledger.read.revisions import latest_in
from memory.ledger.read.views import View
from memory.rollback import queries

_MOST_NODES, _MOST_STATEMENTS = 60, 100


class EdgeKind(StrEnum):
    DECLARED = "declared"
    CONSUMED = "consumed"
    """The task that wrote the derived revision had read the source."""
    LINK = "link"


class Edge(NamedTuple):
    kind: EdgeKind
    source: Revision
    derived: Revision


def edges_of(
    view: View, revisions: Collection[int], *, outward: bool, kinds: Collection[EdgeKind] = tuple(EdgeKind)
) -> list[Edge]:
    """Return the edges that start at these revisions if `outward`, or else end at them. Each joins two memories."""
    if not revisions:
        return []
    pairs = [(kind, *ends) for kind in kinds for ends in queries.edge_ends(view, kind, revisions, outward=outward)]
    known = view.revisions().in_bulk({key for _, *ends in pairs for key in ends if key})
    edges = (Edge(kind, known[start], known[end]) for kind, start, end in pairs if start in known and end in known)
    return [edge for edge in edges if edge.source.memory_id != edge.derived.memory_id]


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
