"""Search: in the present, at a version, or both side by side."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from django.http import HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from console.http.errors import status_of
from console.http.targets import Target
from console.web.common.context import StoreContext
from console.web.common.decorators import console_view
from memory.access.roles import Permission
from memory.core.errors import Inexact, InvalidInput, LimitExceeded, Pruned, Unavailable
from memory.ledger.read.views import PRESENT, ViewRequest
from memory.operations.base import execute
from memory.records.rules import Situation, pairs_of
from memory.search.embedding.embedder import embedder
from memory.search.index.vector_rows import SetHistoryVectors, replaced_passages
from memory.search.query.candidates import Filters, SearchStatus
from memory.search.query.hits import Hit
from memory.search.query.search import Results, SearchMode, search
from memory.text import versions

_HITS = 20
_MODES = {
    SearchMode.HYBRID: gettext_lazy("Words and meaning"),
    SearchMode.WORDS: gettext_lazy("Words"),
    SearchMode.VECTOR: gettext_lazy("Meaning"),
}
_STATUSES = {
    SearchStatus.ACTIVE: gettext_lazy("Live"),
    SearchStatus.DELETED: gettext_lazy("Deleted"),
    SearchStatus.ANY: gettext_lazy("Live or deleted"),
}


@dataclass(frozen=True)
class Row:
    hit: Hit
    rank: int
    other_rank: int | None
    """The same memory's place in the list beside this one."""


@console_view(Target.REF, "search", versioned=True)
def search_page(page: StoreContext) -> HttpResponse:
    query, offset = page.text("q"), page.number("after") or 0
    mode, status = page.choice("mode", _MODES), page.choice("status", _STATUSES)
    fields = [condition for condition in page.request.GET.getlist("field") if condition.strip()]
    with page.reading() as view:
        pinned = ViewRequest(view.moment if page.store.has_schema else view.version, include_legacy=True)
    outcome: dict[str, Any] = {}
    code = 200
    if query.strip():
        try:
            filters, exact = Filters(page.text("prefix"), status, fields, _situation(page)), bool(page.text("exact"))
            run = partial(search, page.ref, query, by=page.caller, mode=mode, filters=filters, exact=exact)
            results = run(view=pinned, offset=offset, limit=_HITS)
            now = run(view=PRESENT, offset=offset, limit=_HITS) if page.past and page.text("compare") else None
        except (Inexact, InvalidInput, LimitExceeded, Pruned, Unavailable) as refusal:
            # Under the form, which keeps what was typed. The browser swaps in no 503.
            outcome, code = {"refusal": refusal.detail}, min(status_of(refusal), 422)
        else:
            outcome = {"results": results, "rows": _rows(results, now, offset), "now": now}
            outcome["now_rows"] = _rows(now, results, offset) if now else []
            outcome["next"] = offset + _HITS if results.more or (now and now.more) else None
    return page.render(
        "memories/search.html",
        fragment="memories/partials/search_swap.html",
        status=code,
        form={"query": query, "mode": mode, "status": status, "fields": [*fields, ""]},
        filtered=bool(page.text("prefix") or fields or status != SearchStatus.ACTIVE),
        modes=_MODES,
        statuses=_STATUSES,
        **outcome,
    )


def _situation(page: StoreContext) -> Situation | None:
    valid_at = versions.from_time(time) if (time := page.moment("valid_at")) else None
    return None if page.text("all_records") else Situation(pairs_of(page.text("scope").split()), valid_at)


def _rows(results: Results, other: Results | None, offset: int) -> list[Row]:
    ranks = {hit.revision.memory_id: rank for rank, hit in enumerate(other.hits if other else [], offset + 1)}
    return [Row(hit, rank, ranks.get(hit.revision.memory_id)) for rank, hit in enumerate(results.hits, offset + 1)]


@console_view(Target.STORE, "settings", Permission.MANAGE)
def history_vectors(page: StoreContext) -> HttpResponse:
    if not page.posted:
        passages = replaced_passages(page.store).count()
        return page.render("memories/history_vectors.html", passages=passages, words_only=embedder.unavailable)
    keep = page.request.POST.get("keep")
    if keep not in ("true", "false"):
        raise InvalidInput("keep must be true or false.")
    execute(SetHistoryVectors(page.store, keep == "true"), by=page.caller)
    kept, dropped = _("The store keeps history vectors."), _("The store does not keep history vectors.")
    return page.go_to("maintenance", kept if keep == "true" else dropped)
