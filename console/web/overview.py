"""The list of stores, and how one store is doing."""

from dataclasses import replace
from typing import cast

from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from console.web.pages import StorePage, store_page
from memory.access.accounts import granted_store_ids
from memory.ledger import reads
from memory.ledger.alerts import list_alerts
from memory.ledger.status import store_status
from memory.ledger.stores import all_stores
from memory.search.embedder import embedder
from memory.search.vectors import count_unembedded, refused_passages

_RECENT_BATCHES = 8
_RECENT_ALERTS = 3


def stores(request: HttpRequest) -> HttpResponse:
    granted = granted_store_ids(cast(User, request.user))
    found = [store for store in all_stores() if None in granted or store.id in granted]
    if len(found) == 1:
        return redirect("overview", found[0].name)
    return render(request, "stores.html", {"stores": found})


@store_page("overview")
def overview(page: StorePage) -> HttpResponse:
    with page.reading() as view:
        state = store_status(view)
        return page.render(
            "overview.html",
            view=view,
            alerts=list_alerts(page.store, page.caller, limit=_RECENT_ALERTS),
            state=replace(state, problems=[*state.problems, *refused_passages(view)]),
            batches=reads.list_batches(view, limit=_RECENT_BATCHES).items,
            unembedded=count_unembedded(view),
            words_only=embedder.unavailable,
        )


@store_page("overview")
def health(page: StorePage) -> HttpResponse:
    return page.render("parts/health.html")
