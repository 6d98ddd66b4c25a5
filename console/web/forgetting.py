"""Forgetting, its receipts, and holds. The phrase travels only in posts, so that it reaches no address and no log."""

from django.http import HttpResponse
from django.utils.translation import gettext as _

from console.web.pages import FORM_ERRORS, PAGE_SIZE, StorePage, whole_number
from console.web.screens import screen
from memory.access.roles import Permission
from memory.errors import InvalidInput
from memory.forgetting import erasing
from memory.forgetting.plan import Request, plan_forgetting
from memory.ledger import holds
from memory.ledger.pages import newest_first


@screen("settings", Permission.FORGET, timeless=True)
def forget(page: StorePage) -> HttpResponse:
    form, plan, error = page.request.POST, None, None
    paths = form.get("paths", page.text("path"))
    request = Request([line for line in map(str.strip, paths.splitlines()) if line], form.get("phrase", "").strip())
    try:
        if page.posted and (done := _act(page, request)):
            return page.go_to("forget", done)
    except FORM_ERRORS as refusal:
        error = refusal
    try:
        plan = plan_forgetting(page.store, request, by=page.caller) if "paths" in form else None
    except FORM_ERRORS as refusal:
        error = error or refusal
    receipts = erasing.list_receipts(page.store, by=page.caller)
    return page.render(
        "forget.html",
        error=error,
        plan=plan,
        memories=list(plan.memories.values()) if plan else [],
        paths=paths,
        phrase=request.phrase,
        reason=form.get("reason", ""),
        receipts=newest_first(receipts, page.number("after"), PAGE_SIZE // 5),
        holds=holds.list_holds(page.store, by=page.caller),
    )


def _act(page: StorePage, request: Request) -> str | None:
    form, store, by = page.request.POST, page.store, page.caller
    if (released := whole_number(form, "release")) is not None:
        holds.release_hold(store, released, by=by)
        return _("The hold is released.")
    if "prefix" in form:
        holds.place_hold(store, form.get("prefix", "").strip(), by=by, reason=form.get("reason", ""))
        return _("The hold is in place.")
    if "plan" not in form:
        return None
    if form.get("name") != store.name:
        raise InvalidInput("Nothing was forgotten. To confirm, type the store's name: {name}", name=store.name)
    receipt = erasing.forget(store, request, by=by, reason=form.get("reason", ""), fingerprint=form.get("plan", ""))[1]
    return _("It is forgotten. The receipt has the number {number}.").format(number=receipt.id)
