"""The search page, for the present, a past version or both side by side, and the setting for history vectors."""

from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

from django import forms
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _

from console.http.targets import Target
from console.web.common.context import StoreContext
from console.web.common.decorators import console_view
from console.web.common.preview import PlanForm, preview_or_apply
from console.web.forms.base import QueryForm
from console.web.forms.fields import CheckboxField, ChoiceField, ConditionsField, PrefixField, TextField, TimeField
from memory.access.roles import Permission
from memory.core.errors import Inexact, Pruned, Unavailable
from memory.ledger.read.views import PRESENT, ViewRequest
from memory.records.rules import Situation, pairs_of
from memory.search.embedding.embedder import embedder
from memory.search.index.vector_rows import SetHistoryVectors
from memory.search.query.candidates import Filters, SearchStatus
from memory.search.query.hits import Hit
from memory.search.query.modes import SearchMode
from memory.search.query.reranking import search_and_rerank
from memory.search.query.search import Results
from memory.search.reranking.reranker import reranker
from memory.tasks.reads.bulk_reads import grep
from memory.tasks.reads.tracking import ReadContext
from memory.text import versions
from memory.text.line_pattern import LinePattern

_HITS, _LINES = 20, 100
_MODES = {SearchMode.HYBRID: _("Words and meaning"), SearchMode.WORDS: _("Words"), SearchMode.VECTOR: _("Meaning")}
_GREP_MODES = {"grep": _("Text in a line"), "regex": _("Regular expression")}
_STATUSES = {SearchStatus.ACTIVE: _("Live"), SearchStatus.DELETED: _("Deleted"), SearchStatus.ANY: _("Live or deleted")}
_ORDERS = {"reranked": _("Reranked"), "plain": _("Not reranked")}
_REFINES = {"data-refines": True}
"""Marks a field whose change runs the search again."""


class SearchForm(QueryForm):
    q = TextField(_("Query"), {"id": "query"}, widget=forms.SearchInput)
    mode = ChoiceField(_("Match by"), {**_MODES, **_GREP_MODES}, _REFINES)
    order = ChoiceField(_("Order"), _ORDERS, _REFINES)
    prefix: Any = PrefixField({"size": 16, "placeholder": "users/"})
    field = ConditionsField()
    status = ChoiceField(_("Status"), _STATUSES, _REFINES)
    exact = CheckboxField(
        _("Exact"), _REFINES | {"title": _("Rank as this query at this version always will, or say why not")}
    )
    compare = CheckboxField(_("Compare with the present"), _REFINES)
    scope = TextField(
        _("Scope"), {"placeholder": "team=acme project=billing"}, parse=lambda text: pairs_of(text.split())
    )
    valid_at = TimeField(_("Valid at"), attrs=_REFINES)
    all_records = CheckboxField(_("Also withheld records"), _REFINES)


@dataclass(frozen=True)
class Row:
    hit: Hit
    rank: int
    other_rank: int | None
    """The same memory's rank in the list beside this one."""


@console_view(Target.REF, "search", versioned=True)
def search_page(page: StoreContext) -> HttpResponse:
    form, context = page.form(SearchForm), dict[str, Any]()
    form.fields["q"].widget.attrs["autofocus"] = not form["q"].data
    if not reranker.enabled:
        del form.fields["order"]
    if not page.past:
        form.hide("compare")
    if not page.store.has_schema:
        form.hide("scope", "valid_at", "all_records")
    with page.form_errors(Inexact, Pruned, Unavailable):
        if (data := form.valid_data()) and data.q:
            context = _grep(page, data) if data.mode in _GREP_MODES else _search(page, data)
    response = page.render("memories/search.html", fragment="memories/partials/search_swap.html", form=form, **context)
    # Report a 503 as 422, because htmx would not show the page.
    response.status_code = min(response.status_code, 422)
    return response


def _search(page: StoreContext, data: SimpleNamespace) -> dict[str, Any]:
    with page.reading() as view:
        pinned = ViewRequest(view.moment if page.store.has_schema else view.version, include_legacy=True)
    situation = Situation(data.scope or {}, data.valid_at and versions.from_time(data.valid_at))
    filters = Filters(data.prefix, data.status, data.field, None if data.all_records else situation)
    offset = page.number("after") or 0
    # Reranking is the default here, so it gives way to an exact search instead of refusing it.
    rerank = reranker.enabled and data.order == "reranked" and not data.exact
    options = {"by": page.caller, "mode": data.mode, "filters": filters, "exact": data.exact}
    run = partial(search_and_rerank, page.ref, data.q, rerank=rerank, **options)
    results = run(view=pinned, offset=offset, limit=_HITS)
    now = run(view=PRESENT, offset=offset, limit=_HITS) if page.past and data.compare else None
    return {
        "query": data.q,
        "filtered": data.prefix or data.field or data.status != SearchStatus.ACTIVE,
        "results": results,
        "rows": _rows(results, now, offset),
        "now": now,
        "now_rows": now and _rows(now, results, offset),
        "next": offset + _HITS if results.more or (now and now.more) else None,
    }


def _grep(page: StoreContext, data: SimpleNamespace) -> dict[str, Any]:
    pattern = LinePattern(data.q, ignore_case=True, regex=data.mode == "regex")
    read = ReadContext(page.ref, page.caller, page.view_request)
    with read.open() as overlay:
        lines = grep(read, overlay, pattern, prefix=data.prefix, after=page.text("after"), limit=_LINES)
    return {"query": data.q, "lines": lines, "next": lines.next}


def _rows(results: Results, other: Results | None, offset: int) -> list[Row]:
    ranks = {hit.revision.memory_id: rank for rank, hit in enumerate(other.hits if other else [], offset + 1)}
    return [Row(hit, rank, ranks.get(hit.revision.memory_id)) for rank, hit in enumerate(results.hits, offset + 1)]


@console_view(Target.STORE, "settings", Permission.MANAGE)
def history_vectors(page: StoreContext) -> HttpResponse:
    # The fingerprint includes the new value, so a stale page can't switch the setting back.
    form, keep = page.form(PlanForm), not page.store.history_vectors
    plan, applied = preview_or_apply(page, form, SetHistoryVectors(page.store, keep))
    if applied:
        kept, dropped = _("The store keeps history vectors."), _("The store does not keep history vectors.")
        return page.go_to("maintenance", kept if keep else dropped)
    return page.render("memories/history_vectors.html", form=form, plan=plan, words_only=embedder.unavailable)
