"""Finds the edges that lead from a revision to those that may have been derived from it."""

from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

from memory.ledger.models import Revision
from memory.ledger.read.views import View
from memory.rollback import queries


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
    """Return the edges from these revisions if `outward`, and else to them, between different memories of the view."""
    if not revisions:
        return []
    pairs = [(kind, *ends) for kind in kinds for ends in queries.edge_ends(view, kind, revisions, outward=outward)]
    known = view.revisions().in_bulk({key for _, *ends in pairs for key in ends if key})
    edges = (Edge(kind, known[start], known[end]) for kind, start, end in pairs if start in known and end in known)
    return [edge for edge in edges if edge.source.memory_id != edge.derived.memory_id]
