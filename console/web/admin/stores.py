"""The list of stores, adding one, and a store's own settings."""

from django.conf import settings
from django.http import HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _

from console.http.refusals import note_refusal
from console.http.targets import Target
from console.web.common.context import FORM_ERRORS, StoreContext, ViewContext, chosen, whole_number
from console.web.common.decorators import console_view
from memory.access.accounts import granted_store_ids, user_caller
from memory.access.roles import Permission
from memory.core.errors import Forbidden
from memory.ledger.models import MergePolicy, Mode, Store
from memory.ledger.stores import add_allowed_store, all_stores, configure_store
from memory.llm import chat
from memory.stores.status import watcher_state

_LISTS = ("patterns", "excludes", "source_fields", "protected_paths", "protected_types", "encodings")


def _granted(page: ViewContext) -> list[tuple[Store, str]]:
    """Each with the address of its first page. A runner can't read live memory, and starts at the releases."""
    granted, found = granted_store_ids(page.user), []
    for store in all_stores():
        if None in granted or store.id in granted:
            reads = user_caller(page.user, store.id).may(Permission.READ)
            found.append((store, page.link("overview" if reads else "releases", store.name)))
    return found


@console_view(Target.ACCOUNT, "stores")
def start(page: ViewContext) -> HttpResponse:
    found = _granted(page)
    return redirect(found[0][1] if len(found) == 1 else "all_stores")


@console_view(Target.ACCOUNT, "stores")
def stores(page: ViewContext) -> HttpResponse:
    return page.render(
        "admin/stores.html", stores=[(store, url, watcher_state(store)) for store, url in _granted(page)]
    )


@console_view(Target.SERVER, "stores", Permission.ADMINISTER)
def add(page: ViewContext) -> HttpResponse:
    form, error = page.request.POST, None
    if page.posted:
        try:
            name, mode = form.get("name", "").strip() or None, chosen(form, "mode", Mode)
            store = add_allowed_store(form.get("root", "").strip(), by=page.caller, name=name, mode=mode)
            return redirect("overview", store.name)
        except (*FORM_ERRORS, Forbidden) as refusal:
            note_refusal(page.request, refusal, page.caller.actor, page.caller.source)
            error = refusal
    return page.render("admin/add_store.html", error=error, roots=settings.STORE_ROOTS, form=form)


@console_view(Target.STORE, "settings", Permission.MANAGE)
def store_settings(page: StoreContext) -> HttpResponse:
    store, form, error = page.store, page.request.POST, None
    values = {name: getattr(store, name) for name in (*_LISTS, "skip_repositories", "merge_policy")}
    max_block_bytes = form.get("max_block_bytes", store.max_block_bytes or "")
    if page.posted:
        values |= {name: _lines(form.get(name, "")) for name in _LISTS if name in form}
        values["skip_repositories"] = "skip_repositories" in form
        try:
            values["merge_policy"] = chosen(form, "merge_policy", MergePolicy)
            limit = (whole_number(form, "max_block_bytes") or 0) if "max_block_bytes" in form else None
            configure_store(store, by=page.caller, max_block_bytes=limit, **values)
            return page.go_to("settings", _("The settings are saved."))
        except FORM_ERRORS as refusal:
            error = refusal
    values |= {name: "\n".join(values[name]) for name in _LISTS} | {"max_block_bytes": max_block_bytes}
    return page.render("admin/settings.html", error=error, chat_model=chat.model_name(), **values)


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip()]
