"""The list of stores, and how one store is doing."""

from typing import cast

from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect, render

from console.web.pages import PAGE_SIZE, StorePage, store_page
from console.web.tags import files_phrase
from memory.access.accounts import granted_store_ids
from memory.access.roles import Permission
from memory.ledger import reads
from memory.ledger.status import store_status
from memory.ledger.stores import all_stores
from memory.ledger.upgrade import legacy_paths, upgrade_legacy
from memory.ledger.views import head_of
from memory.search.embedder import embedder
from memory.search.vectors import count_unembedded

_RECENT_BATCHES = 8


def stores(request: HttpRequest) -> HttpResponse:
    granted = granted_store_ids(cast(User, request.user))
    found = [store for store in all_stores() if None in granted or store.id in granted]
    if len(found) == 1:
        return redirect("overview", found[0].name)
    return render(request, "stores.html", {"stores": found})


@store_page("overview")
def overview(page: StorePage) -> HttpResponse:
    with page.reading() as view:
        return page.render(
            "overview.html",
            view=view,
            state=store_status(view),
            batches=reads.list_batches(view, limit=_RECENT_BATCHES).items,
            unembedded=count_unembedded(view),
            words_only=embedder.unavailable,
        )


@store_page("overview")
def health(page: StorePage) -> HttpResponse:
    return page.render("parts/health.html")


@store_page("overview")
def upgrade(page: StorePage) -> HttpResponse:
    page.caller.require(Permission.MANAGE)
    if page.request.method != "POST":
        paths = legacy_paths(page.store)
        return page.render("upgrade.html", count=len(paths), paths=paths[:PAGE_SIZE])
    if upgraded := upgrade_legacy(page.store, by=page.caller):
        return page.done(f"Upgraded {files_phrase(len(upgraded))}.", head_of(page.store))
    messages.info(page.request, "No file was upgraded.")
    return HttpResponseRedirect(page.link("overview"))
