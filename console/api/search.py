"""Search, at the head or at a version."""

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import BaseModel, Field

from console.api.auth import enter
from console.api.schemas import ListParameters, MemoryItem, ViewOut, answers, cursor_for, memory_keys
from memory.search.query import SearchMode, search

router = Router()


class SearchParameters(ListParameters):
    q: str
    mode: SearchMode = SearchMode.HYBRID
    prefix: str = Field("", description="Only paths that start with this")
    limit: int = Field(10, ge=1, le=1000)


class HitOut(MemoryItem):
    score: float
    snippet: str
    text: str


class SearchOut(BaseModel):
    items: list[HitOut]
    next: str | None
    view: ViewOut
    legacy_omitted: int
    mode: SearchMode = Field(description="The one that was used: `words` while there is no embedding model")
    approximate: bool
    notes: list[str] = Field(description="Why the mode differs, or the result is approximate")


@router.get("/{store}/search", response=answers(SearchOut))
def search_memories(request: HttpRequest, store: str, query: Query[SearchParameters]) -> SearchOut:
    """The best memories for a query, each with its text as of the view."""
    found, caller = enter(request, store)
    offset = query.after_number or 0
    results = search(
        found,
        query.q,
        by=caller,
        view=query.view_request(),
        mode=query.mode,
        prefix=query.prefix,
        offset=offset,
        limit=query.limit,
    )
    return SearchOut(
        items=[HitOut(**memory_keys(h.revision), score=h.score, snippet=h.snippet, text=h.text) for h in results.hits],
        next=cursor_for(results.view, str(offset + query.limit) if results.more else None),
        view=ViewOut.of(results.view),
        legacy_omitted=results.legacy_omitted,
        mode=results.mode,
        approximate=results.approximate,
        notes=results.notes,
    )
