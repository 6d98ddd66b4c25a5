"""The edges between revisions: declared ones, and two weaker kinds that are worked out."""

from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

from memory.ledger.models import Revision
from memory.ledger.read.views import View
from memory.rollback import queries


class EdgeKind(StrEnum):
    DECLARED = "declared"
    CONSUMED = "consumed"
    """The task that wrote it had consumed the source."""
    LINK = "link"


class Edge(NamedTuple):
    kind: EdgeKind
    source: Revision
    derived: Revision


def edges_of(
    view: View, revisions: Collection[int], *, outward: bool, kinds: Collection[EdgeKind] = tuple(EdgeKind)
) -> list[Edge]:
    """Those that lead from these revisions, or to them. Both ends are in the view, and in different memories."""
    if not revisions:
        return []
    pairs = [(kind, *ends) for kind in kinds for ends in queries.edge_ends(view, kind, revisions, outward=outward)]
    known = view.revisions().in_bulk({key for _, *ends in pairs for key in ends if key})
    edges = (
        Edge(kind, known[source], known[derived])
        for kind, source, derived in pairs
        if source in known and derived in known
    )
    return [edge for edge in edges if edge.source.memory_id != edge.derived.memory_id]
