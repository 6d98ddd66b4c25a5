"""Where a memory came from, and which revisions wrote a thing."""

from typing import Literal

from ninja import Query
from pydantic import BaseModel, Field

from console.api.routing import Routes
from console.api.schemas import (
    BranchParameters,
    MemoryItem,
    RevisionItem,
    ViewOut,
    ViewParameters,
    memory_keys,
)
from console.http.targets import Target
from memory.access.roles import Caller
from memory.ledger.models import Ref, Revision
from memory.ledger.read.revisions import find_at_path
from memory.rollback.edges import EdgeKind
from memory.rollback.graph import graph_around, stated_provenance
from memory.search.query.history import search_history

routes = Routes()


class RevisionRef(BaseModel):
    path: str
    data_version: int

    @classmethod
    def of(cls, revision: Revision) -> "RevisionRef":
        return cls(path=revision.path, data_version=revision.data_version)


class EdgeOut(BaseModel):
    kind: EdgeKind | Literal["similar"]
    source: RevisionRef
    derived: RevisionRef


class NodeOut(MemoryItem):
    distance: int = Field(description="Negative for what it came from")


class StatementOut(BaseModel):
    data_version: int
    source: dict[str, str]
    confidence: float | None
    tags: list[str]


class ProvenanceParameters(ViewParameters):
    path: str
    depth: int = Field(2, ge=1, le=10)


class ProvenanceOut(BaseModel):
    revisions: list[StatementOut] = Field(description="What its writers said, newest first")
    nodes: list[NodeOut]
    edges: list[EdgeOut]
    truncated: bool
    view: ViewOut


class WritingParameters(BranchParameters):
    q: str = Field(description="A description in plain words")
    limit: int = Field(10, ge=1, le=50)


class WritingOut(RevisionItem):
    score: float
    lines: list[str] = Field(description="Those of the matching passage that it wrote")
    before: int = Field(description="Restore to this version to get the text from just before")


class WritingList(BaseModel):
    items: list[WritingOut]
    next: None = None
    view: ViewOut


@routes.get("/provenance", Target.REF)
def get_provenance(ref: Ref, caller: Caller, query: Query[ProvenanceParameters]) -> ProvenanceOut:
    """A memory's stated sources, and the graph around it."""
    with query.open_view(ref, caller) as view:
        subject = find_at_path(view, query.path)
        graph = graph_around(view, subject, query.depth)
        return ProvenanceOut(
            revisions=[
                StatementOut(**vars(row), data_version=row.revision.data_version)
                for row in stated_provenance(view, subject)
            ],
            nodes=[NodeOut(**memory_keys(revision), distance=distance) for revision, distance in graph.nodes],
            edges=[
                EdgeOut(kind=e.kind, source=RevisionRef.of(e.source), derived=RevisionRef.of(e.derived))
                for e in graph.edges
            ],
            truncated=graph.truncated,
            view=ViewOut.of(view),
        )


@routes.get("/revisions/search", Target.REF)
def search_revisions(ref: Ref, caller: Caller, query: Query[WritingParameters]) -> WritingList:
    """The revisions, from all history, that wrote what is described. Best first."""
    view, writings = search_history(ref, query.q, by=caller, limit=query.limit)
    items = [
        WritingOut(
            **vars(RevisionItem.of(w.revision, view)), score=w.score, lines=w.lines, before=w.revision.data_version - 1
        )
        for w in writings
    ]
    return WritingList(items=items, view=ViewOut.of(view))
