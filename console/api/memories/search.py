"""Routes that search memories, at the head or at a past version."""

from django.http import HttpResponse
from ninja import Query
from pydantic import Field

from console.api.paging import ViewListParameters, ViewPageOut
from console.api.previews import DryRun, Planned
from console.api.routing import Routes
from console.api.schemas import MemoryItem, SituationParameters
from console.http.targets import Target
from memory.access.roles import Caller
from memory.db.pagination import Page
from memory.ledger.models import Ref, Store
from memory.releases.deploy.shadow import note_search
from memory.search.index.vector_rows import SetHistoryVectors
from memory.search.query.candidates import Filters, SearchStatus
from memory.search.query.search import Results, SearchMode
from memory.tasks.models import StepKind
from memory.tasks.reads import tracked_search

routes = Routes()


class SearchParameters(ViewListParameters, SituationParameters):
    q: str
    mode: SearchMode = SearchMode.HYBRID
    prefix: str = Field("", description="Only paths that start with this")
    status: SearchStatus = Field(SearchStatus.ACTIVE, description="A deleted memory is searched by its last text")
    field: list[str] = Field([], description="`name=value`, or `name` for any value. A memory must match all of them.")
    exact: bool = Field(False, description="Return a ranking that is reproducible at this version, or fail and say why")
    limit: int = Field(10, ge=1, le=1000)


class HitOut(MemoryItem):
    score: float
    snippet: str
    text: str


class SearchOut(ViewPageOut[HitOut]):
    legacy_omitted: int
    mode: SearchMode = Field(description="The mode that was used. It is `words` while there is no embedding model.")
    model: str | None = Field(description="The embedding model, if one was used")
    schema_version: str | None = Field(description="The schema whose retrieval policy was applied")
    approximate: bool
    behind: bool = Field(description="Some of the passages that were searched have not been embedded yet")
    notes: list[str] = Field(description="Why another mode was used, or why the result is approximate")

    @classmethod
    def of_results(cls, results: Results, next_offset: int | None = None) -> "SearchOut":
        return cls.in_view(
            results.view,
            Page(results.hits, str(next_offset) if results.more and next_offset else None),
            lambda hit: HitOut.of(hit.revision, score=hit.score, snippet=hit.snippet, text=hit.text),
            legacy_omitted=results.legacy_omitted,
            mode=results.mode,
            model=results.model,
            schema_version=results.schema,
            approximate=results.approximate,
            behind=results.behind,
            notes=results.notes,
        )


class SearchSettingsIn(DryRun):
    history_vectors: bool = Field(description="Keep the vectors of replaced passages, which makes past search exact")


class SearchSettingsOut(Planned):
    history_vectors: bool
    replaced_passages: int = Field(description="The number of passages that have a vector only while this is on")


@routes.get("/search", Target.REF)
def search_memories(ref: Ref, caller: Caller, response: HttpResponse, query: Query[SearchParameters]) -> SearchOut:
    """Return the memories that best match a query, each with its text as of the view."""
    offset, filters = query.after_number or 0, Filters(query.prefix, query.status, query.field, query.situation())
    with query.tracked_read(ref, caller, StepKind.SEARCH, query.q) as read:
        results = tracked_search(
            read, query.q, mode=query.mode, filters=filters, exact=query.exact, offset=offset, limit=query.limit
        )
    note_search(read, query.view_request(), query.q, filters.situation, query.prefix)
    response["Server-Timing"] = f"embedding;dur={results.embedding_seconds * 1000:.2f}"
    return SearchOut.of_results(results, offset + query.limit)


@routes.post("/search/settings", Target.STORE)
def set_search_settings(store: Store, caller: Caller, payload: SearchSettingsIn) -> SearchSettingsOut:
    """Choose whether to keep the embeddings of replaced passages.

    `/status` shows the choice. For owners of the whole store.
    """
    plan = payload.execute(SetHistoryVectors(store, payload.history_vectors), caller)
    return SearchSettingsOut.from_plan(plan, history_vectors=store.history_vectors)
