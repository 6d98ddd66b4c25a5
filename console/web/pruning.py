"""The prune preview, and the prune."""

from django.http import HttpResponse

from console.errors import status_of
from console.web.pages import StorePage, store_page
from memory.access.roles import Permission
from memory.errors import Conflict, InvalidInput, LimitExceeded, PastviewError, StaleHead
from memory.ledger.pruning import Retention, Thinning, apply_prune, plan_prune


@store_page("maintenance")
def prune(page: StorePage) -> HttpResponse:
    page.caller.require(Permission.MANAGE)
    thin, form = page.text("thin"), page.request.POST
    if thin and thin not in list(Thinning):
        raise InvalidInput(f"thin must be one of {', '.join(Thinning)}.")
    retention = Retention(page.number("older_than_days"), page.number("keep"), Thinning(thin) if thin else None)
    plan = None if retention == Retention() else plan_prune(page.store, retention, by=page.caller)
    error: PastviewError | None = None
    if plan and page.request.method == "POST":
        try:
            if form.get("plan") != plan.fingerprint:
                raise StaleHead("The history changed after your preview, so nothing was pruned. This preview is fresh.")
            if form.get("name") != page.store.name:
                raise InvalidInput(f"Nothing was pruned. To confirm, type the store's name: {page.store.name}")
            count = apply_prune(page.store, plan, by=page.caller, reason=form.get("reason", ""))
            return page.go_to("maintenance", f"Old versions pruned: {count:,}.")
        except (Conflict, InvalidInput, LimitExceeded) as refusal:
            error = refusal
    return page.render(
        "prune.html",
        status=status_of(error) if error else 200,
        retention=retention,
        periods=list(Thinning),
        plan=plan,
        reason=form.get("reason", ""),
        error=error,
    )
