"""Routes that search memories, at the head or at a past version."""

from typing import Self

from django.http import HttpRequest, HttpResponse
from ninja import Query
from pydantic import BaseModel, Field

from console.api.auth import readable_by_token
from console.api.paging import PageOut, ViewListParameters, ViewPageOut
from console.api.previews import DryRun, Planned
from console.api.routing import Routes
from console.api.schemas import MemoryItem, Out, SituationParameters
from console.http.middleware import QUEUED_AT
from console.http.targets import Target
from memory.access.roles import Caller
from memory.db.pagination import Page, page_at
from memory.ledger.models import Ref, Store
from memory.ledger.read.times import times_of
from memory.releases.deploy.shadow import note_search
from memory.search.index.vector_rows import SetHistoryVectors
from memory.search.query.across_stores import search_stores
from memory.search.query.candidates import Filters, SearchStatus
from memory.search.query.hits import Hit
from memory.search.query.modes import SearchMode
from memory.search.query.search import Results
from memory.tasks.models import StepKind
from memory.tasks.reads.tracking import tracked_search

routes = Routes()


class SearchParameters(ViewListParameters, SituationParameters):
    q: str
    mode: SearchMode = SearchMode.HYBRID
    prefix: str = Field("", description="Only paths that start with this")
    status: SearchStatus = Field(SearchStatus.ACTIVE, description="A deleted memory is searched by its last text")
    field: list[str] = Field([], description="`name=value`, or `name` for any value. A memory must match all of them.")
    exact: bool = Field(False, description="Return a ranking that is reproducible at this version, or fail and say why")
    rerank: bool = Field(False, description="Reorder the top hits with the server's reranker. Not with `exact`.")
    limit: int = Field(10, ge=1, le=1000)


class _ExcerptOut(MemoryItem):
    snippet: str = Field(description="The nearest heading on a line of its own, and then the passage, as plain text")
    passage: str = Field(description="The part of the text that matched, as the Markdown that it was written in")
    headings: list[str] = Field(description="The headings above the passage, outermost first, as plain text")

    @classmethod
    def of_hit(cls, hit: Hit, **more: object) -> Self:
        return cls.of(
            hit.revision, score=hit.score, snippet=hit.snippet, passage=hit.passage, headings=hit.headings, **more
        )


class HitOut(_ExcerptOut):
    score: float
    text: str


class SearchOut(ViewPageOut[HitOut]):
    legacy_omitted: int
    mode: SearchMode = Field(description="The mode that was used. It is `words` while there is no embedding model.")
    model: str | None = Field(description="The embedding model, if one was used")
    schema_version: str | None = Field(description="The schema whose retrieval policy was applied")
    approximate: bool
    behind: bool = Field(description="Some of the passages that were searched have not been embedded yet")
    reranked: bool = Field(description="The reranker ordered the top hits")
    notes: list[str] = Field(description="Why another mode was used, or why the result is approximate or not reranked")

    @classmethod
    def of_results(cls, results: Results, next_offset: int | None = None) -> "SearchOut":
        times = times_of(results.view, [hit.revision for hit in results.hits])
        return cls.in_view(
            results.view,
            Page(results.hits, str(next_offset) if results.more and next_offset else None),
            lambda hit: HitOut.of_hit(hit, text=hit.text, **times[hit.revision.path]._asdict()),
            legacy_omitted=results.legacy_omitted,
            mode=results.mode,
            model=results.model,
            schema_version=results.schema,
            approximate=results.approximate,
            behind=results.behind,
            reranked=results.reranked,
            notes=results.notes,
        )


class StoreSearchParameters(BaseModel):
    q: str
    hits: int = Field(5, ge=1, le=100, description="The most memories to list of each store")
    limit: int = Field(100, ge=1, le=1000, description="The number of stores on a page")
    cursor: int = Field(0, ge=0, lt=2**31, description="The `next` of the previous page")


class StoreHitOut(_ExcerptOut):
    score: float = Field(description="It can be compared only with the scores of the same store")


class StoreHitsOut(Out):
    store: str
    hits: list[StoreHitOut]
    more: bool = Field(description="The store's own search has more")

    @classmethod
    def of(cls, results: Results) -> "StoreHitsOut":
        hits = [StoreHitOut.of_hit(hit) for hit in results.hits]
        return cls(store=results.view.store.name, hits=hits, more=results.more)


class StoreHitsList(PageOut[StoreHitsOut]):
    skipped: list[str] = Field(description="The stores that could not be searched")


class SearchSettingsIn(DryRun):
    history_vectors: bool = Field(description="Keep the vectors of replaced passages, which makes past search exact")


class SearchSettingsOut(Planned):
    history_vectors: bool
    replaced_passages: int = Field(description="The number of passages that have a vector only while this is on")


@routes.get("/search", Target.REF)
def search_memories(
    ref: Ref, caller: Caller, request: HttpRequest, response: HttpResponse, query: Query[SearchParameters]
) -> SearchOut:
    """Return the memories that best match a query, each with its text as of the view."""
    offset, filters = query.after_number or 0, Filters(query.prefix, query.status, query.field, query.situation())
    with query.tracked_read(ref, caller, StepKind.SEARCH, query.q) as read:
        results = tracked_search(
            read,
            query.q,
            mode=query.mode,
            filters=filters,
            exact=query.exact,
            rerank=query.rerank,
            offset=offset,
            limit=query.limit,
            arrived_at=request.META.get(QUEUED_AT),
        )
    note_search(read, query.view_request(), query.q, filters.situation, query.prefix)
    response["Server-Timing"] = f"embedding;dur={results.embedding_seconds * 1000:.2f}"
    return SearchOut.of_results(results, offset + query.limit)


@routes.get("/search", Target.ACCOUNT)
def search_all_stores(request: HttpRequest, query: Query[StoreSearchParameters]) -> StoreHitsList:
    """Search the present of every store that the token may read, by keywords. For every role.

    It lists the stores that have a match, best first.
    """
    results = search_stores(readable_by_token(request), query.q, hits_a_store=query.hits)
    page = page_at(results.stores, query.cursor, query.limit)
    return StoreHitsList.of(page, StoreHitsOut.of, skipped=results.skipped)


@routes.post("/search/settings", Target.STORE)
def set_search_settings(store: Store, caller: Caller, payload: SearchSettingsIn) -> SearchSettingsOut:
    """Choose whether to keep the embeddings of replaced passages.

    `/status` shows the choice. For owners of the whole store.
    """
    plan = payload.execute(SetHistoryVectors(store, payload.history_vectors), caller)
    return SearchSettingsOut.from_plan(plan, history_vectors=store.history_vectors)
