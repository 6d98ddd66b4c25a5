"""The restore preview, and the restore."""

from django.http import HttpResponse

from console.errors import status_of
from console.web.diffs import file_diffs
from console.web.pages import PAGE_SIZE, StorePage, store_page
from console.web.tags import files_phrase
from memory.access.roles import Permission
from memory.errors import Conflict, InvalidInput, LimitExceeded, PastviewError, StaleHead
from memory.ledger.alerts import close_alert, find_alert, restore_target
from memory.ledger.reads import list_batches
from memory.ledger.restore import apply_restore
from memory.ledger.restore_plan import Target, plan_restore, undoing_batch

_LISTED_CHANGES = 10 * PAGE_SIZE


@store_page("files")
def restore(page: StorePage) -> HttpResponse:
    page.caller.require(Permission.RESTORE)
    undo, alert_id = page.number("undo"), page.number("alert")
    version, prefix = page.number("to"), page.text("prefix") or None
    alert = None if alert_id is None else find_alert(page.store, page.caller, alert_id)
    if alert:
        target = restore_target(alert)
    elif undo is not None:
        target = undoing_batch(page.store, undo)
    elif version is not None:
        target = Target(version, page.request.GET.getlist("path") or None, prefix)
    else:
        with page.reading() as view:
            batches = list_batches(view, before=page.number("after"), limit=PAGE_SIZE // 2)
            return page.render("restore_choice.html", prefix=prefix, batches=batches)
    form = page.request.POST
    plan = plan_restore(page.store, target, by=page.caller)
    error: PastviewError | None = None
    if page.request.method == "POST" and plan.changes:
        try:
            # If the head has moved, the restore goes on only if the new plan is the one that was shown.
            if form.get("plan") != plan.fingerprint:
                raise StaleHead("The files changed after your preview, so nothing was restored. This preview is fresh.")
            restored = apply_restore(page.store, plan, by=page.caller, reason=form.get("reason", ""))
            if alert:
                close_alert(alert, by=page.caller, restored_version=restored)
            return page.done(f"Restored {files_phrase(len(plan.changes))}.", restored)
        except (Conflict, InvalidInput, LimitExceeded) as refusal:
            error, plan = refusal, plan_restore(page.store, target, by=page.caller)
    listed = plan.changes[:_LISTED_CHANGES]
    rows = list(zip(listed, file_diffs([(change.now, change.then) for change in listed]), strict=True))
    return page.render(
        "restore.html",
        status=status_of(error) if error else 200,
        target=target,
        undo=undo,
        plan=plan,
        rows=rows,
        unlisted=len(plan.changes) - len(rows),
        deletes=sum(change.then is None for change in plan.changes),
        alert=alert,
        reason=form.get("reason", f"Alert: {alert.get_kind_display().lower()}" if alert else ""),
        error=error,
    )
