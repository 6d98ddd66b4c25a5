"""Routes that show what a memory was derived from, and that search all revisions."""

from typing import Literal

from ninja import Query
from pydantic import Field

from console.api.routing import Routes
from console.api.schemas import BranchParameters, MemoryItem, Out, RevisionItem, ViewOut, ViewParameters, fill_in_tasks
from console.http.targets import Target
from memory.access.roles import Caller
from memory.ledger.models import Ref, Revision
from memory.ledger.read.revisions import find_at_path
from memory.rollback.graph import EdgeKind, graph_around, stated_provenance
from memory.search.query.history import search_history

routes = Routes()


class RevisionRef(Out):
    path: str
    data_version: int


class EdgeOut(Out):
    kind: EdgeKind | Literal["similar"]
    source: RevisionRef
    derived: RevisionRef

    @classmethod
    def of(cls, kind: EdgeKind | Literal["similar"], source: Revision, derived: Revision) -> "EdgeOut":
        return cls(kind=kind, source=RevisionRef.from_object(source), derived=RevisionRef.from_object(derived))


class NodeOut(MemoryItem):
    distance: int = Field(description="The number of edges from the memory; negative for the memory's sources")


class StatementOut(Out):
    data_version: int
    source: dict[str, str]
    confidence: float | None
    tags: list[str]


class ProvenanceParameters(ViewParameters):
    path: str
    depth: int = Field(2, ge=1, le=10, description="How many edges to follow from the memory")


class ProvenanceOut(Out):
    revisions: list[StatementOut] = Field(description="The provenance that its writers stated, newest first")
    nodes: list[NodeOut]
    edges: list[EdgeOut]
    truncated: bool
    view: ViewOut


class WritingParameters(BranchParameters):
    q: str = Field(description="A description in plain words")
    limit: int = Field(10, ge=1, le=50)
    rerank: bool = Field(False, description="Reorder the top matches with the server's reranker")


class WritingOut(RevisionItem):
    score: float
    lines: list[str] = Field(description="The lines of the matching passage that this revision wrote")
    before: int = Field(description="Restore to this version to get the text from just before this revision")


class WritingList(Out):
    items: list[WritingOut]
    next: None = None
    view: ViewOut
    reranked: bool = Field(description="The reranker ordered the top matches")
    notes: list[str] = Field(description="Why the matches were not reranked")


@routes.get("/provenance", Target.REF)
def get_provenance(ref: Ref, caller: Caller, query: Query[ProvenanceParameters]) -> ProvenanceOut:
    """Return a memory's stated sources, and the graph of what it came from and what came from it."""
    with query.open_view(ref, caller) as view:
        subject = find_at_path(view, query.path)
        graph, statements = graph_around(view, subject, query.depth), stated_provenance(view, subject)
        return ProvenanceOut(
            revisions=[StatementOut.from_object(row, data_version=row.revision.data_version) for row in statements],
            nodes=[NodeOut.of(revision, distance=distance) for revision, distance in graph.nodes],
            edges=[EdgeOut.of(edge.kind, edge.source, edge.derived) for edge in graph.edges],
            truncated=graph.truncated,
            view=ViewOut.of(view),
        )


@routes.get("/revisions/search", Target.REF)
def search_revisions(ref: Ref, caller: Caller, query: Query[WritingParameters]) -> WritingList:
    """Search all history for the revisions that wrote what the query describes, best match first."""
    results = search_history(ref, query.q, by=caller, limit=query.limit, rerank=query.rerank)
    view = results.view
    items = [
        WritingOut.of(hit.revision, view, score=hit.score, lines=hit.lines, before=hit.revision.data_version - 1)
        for hit in results.matches
    ]
    fill_in_tasks(items, ref, caller)
    return WritingList(items=items, view=ViewOut.of(view), reranked=results.reranked, notes=results.notes)
