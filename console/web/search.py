"""Search, in the present or at a version."""

from django.http import HttpResponse

from console.web.pages import StorePage, store_page
from memory.errors import InvalidInput
from memory.ledger.views import ViewRequest
from memory.search.query import SearchMode, search

_HITS = 20
_MODES = {SearchMode.HYBRID: "Words and meaning", SearchMode.WORDS: "Words", SearchMode.VECTOR: "Meaning"}


@store_page("search")
def search_page(page: StorePage) -> HttpResponse:
    query, mode, offset = page.text("q"), page.text("mode") or SearchMode.HYBRID, page.number("after") or 0
    if mode not in _MODES:
        raise InvalidInput(f"mode must be one of {', '.join(_MODES)}.")
    with page.reading() as view:
        pinned = ViewRequest(view.version, include_legacy=True)
    results = None
    if query.strip():
        results = search(
            page.store, query, by=page.caller, view=pinned, mode=SearchMode(mode), offset=offset, limit=_HITS
        )
    return page.render(
        "search.html",
        fragment="parts/search_swap.html",
        query=query,
        mode=mode,
        modes=_MODES,
        results=results,
        next=offset + _HITS if results and results.more else None,
    )
