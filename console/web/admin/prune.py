"""The prune preview, and the prune."""

from django.http import HttpResponse
from django.utils.translation import gettext as _

from console.http.targets import Target
from console.web.common.context import FORM_ERRORS, StoreContext, chosen
from console.web.common.decorators import console_view
from memory.access.roles import Permission
from memory.core.errors import InvalidInput, PastviewError
from memory.operations.base import execute, preview
from memory.operations.prune import Prune, Retention, Thinning


@console_view(Target.STORE, "settings", Permission.MANAGE)
def prune(page: StoreContext) -> HttpResponse:
    thin, form = chosen(page.request.GET, "thin", Thinning), page.request.POST
    retention = Retention(page.number("older_than_days"), page.number("keep"), thin)
    operation = Prune(page.store, retention)
    plan = None if retention == Retention() else preview(operation, by=page.caller)
    error: PastviewError | None = None
    if plan and page.posted:
        try:
            if form.get("name") != page.store.name:
                raise InvalidInput(
                    "Nothing was pruned. To confirm, type the store's name: {name}", name=page.store.name
                )
            done = execute(operation, by=page.caller, reason=form.get("reason", ""), expected_plan=form.get("plan", ""))
            return page.go_to("maintenance", _("Old versions pruned: {count:,}.").format(count=done.count))
        except FORM_ERRORS as refusal:
            error = refusal
    return page.render(
        "admin/prune.html",
        retention=retention,
        periods=list(Thinning),
        plan=plan,
        reason=form.get("reason", ""),
        error=error,
    )
