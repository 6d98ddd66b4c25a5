"""Forgetting, its receipts, and holds. The phrase travels only in posts, so that it reaches no address and no log."""

from django.http import HttpResponse
from django.utils.translation import gettext as _

from console.http.targets import Target
from console.web.common.context import FORM_ERRORS, PAGE_SIZE, StoreContext, whole_number
from console.web.common.decorators import console_view
from memory.access.roles import Permission
from memory.core.errors import InvalidInput
from memory.db.pagination import newest_first
from memory.forgetting import operation
from memory.forgetting.plan import ForgetPlan, ForgetRequest
from memory.history import holds
from memory.operations.base import execute, preview


@console_view(Target.STORE, "settings", Permission.FORGET)
def forget(page: StoreContext) -> HttpResponse:
    form, plan, receipt, error = page.request.POST, None, None, None
    paths = form.get("paths", page.text("path"))
    request = ForgetRequest(
        [line for line in map(page.trim_path, paths.splitlines()) if line], form.get("phrase", "").strip()
    )
    try:
        if page.posted and (done := _change_holds(page)):
            return page.go_to("forget", done)
        if "plan" in form:
            plan = _forget(page, request)
            receipt = plan.receipt
            # What is left is shown in this answer: a redirect would keep the paths in the session.
            if receipt and not plan.elsewhere:
                done = _("It is forgotten. The receipt has the number {number}.").format(number=receipt.id)
                return page.go_to("forget", done)
    except FORM_ERRORS as refusal:
        error = refusal
    try:
        if "paths" in form and not plan:
            plan = preview(operation.Forget(page.store, request), by=page.caller)
    except FORM_ERRORS as refusal:
        error = error or refusal
    receipts = operation.list_receipts(page.store, by=page.caller)
    return page.render(
        "admin/forget.html",
        error=error,
        plan=plan,
        receipt=receipt,
        memories=list(plan.memories.values()) if plan else [],
        paths=paths,
        phrase=request.phrase,
        reason=form.get("reason", ""),
        receipts=newest_first(receipts, page.number("after"), PAGE_SIZE // 5),
        holds=holds.list_holds(page.store, by=page.caller),
    )


def _change_holds(page: StoreContext) -> str | None:
    form, store, by = page.request.POST, page.store, page.caller
    if (released := whole_number(form, "release")) is not None:
        holds.release_hold(store, released, by=by)
        return _("The hold is released.")
    if "prefix" in form:
        holds.place_hold(store, page.trim_path(form.get("prefix", "")), by=by, reason=form.get("reason", ""))
        return _("The hold is in place.")
    return None


def _forget(page: StoreContext, request: ForgetRequest) -> ForgetPlan:
    form, store = page.request.POST, page.store
    if form.get("name") != store.name:
        raise InvalidInput("Nothing was forgotten. To confirm, type the store's name: {name}", name=store.name)
    return execute(
        operation.Forget(store, request), by=page.caller, reason=form.get("reason", ""), expected_plan=form["plan"]
    )
