"""A search through a task's view, and on its record."""

from dataclasses import replace

from memory.search.query.candidates import Filters
from memory.search.query.search import Results, SearchMode, search
from memory.tasks.reads import ReadContext


def search_for(
    look: ReadContext,
    query: str,
    *,
    mode: SearchMode,
    filters: Filters,
    exact: bool = False,
    offset: int = 0,
    limit: int,
) -> Results:
    filters = replace(filters, situation=look.situation(filters.situation))
    results = search(
        look.ref,
        query,
        by=look.caller,
        view=look.request,
        own=look.own,
        mode=mode,
        filters=filters,
        exact=exact,
        offset=offset,
        limit=limit,
    )
    look.options |= {"mode": results.mode, "model": results.model, "approximate": results.approximate}
    look.options |= {"prefix": filters.prefix, "status": filters.status, "fields": list(filters.fields)}
    look.options |= {"offset": offset, "limit": limit}
    if results.schema and filters.situation:
        look.options |= {"schema": results.schema, "situation": vars(filters.situation)}
    for rank, hit in enumerate(results.hits, offset + 1):
        look.consume(hit.revision, rank=rank, score=hit.score)
    return results
