"""The restore preview, and the restore."""

from django.http import HttpResponse
from django.utils.translation import gettext as _

from console.web.diffs import file_diffs
from console.web.pages import FORM_ERRORS, PAGE_SIZE, StorePage
from console.web.screens import screen
from console.web.words import files_phrase, name_of
from memory.access.roles import Permission
from memory.errors import PastviewError, StaleHead
from memory.ledger.alerts import close_alert, find_alert, restore_target
from memory.ledger.batches import list_batches
from memory.ledger.restore import apply_restore
from memory.ledger.restore_plan import Target, plan_restore, undoing_batch


@screen("files", Permission.RESTORE, timeless=True)
def restore(page: StorePage) -> HttpResponse:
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
    if page.posted and plan.changes:
        try:
            # If the head has moved, the restore goes on only if the new plan is the one that was shown.
            if form.get("plan") != plan.fingerprint:
                raise StaleHead("The files changed after your preview, so nothing was restored. This preview is fresh.")
            restored = apply_restore(page.store, plan, by=page.caller, reason=form.get("reason", ""))
            if alert:
                close_alert(alert, by=page.caller, restored_version=restored)
            return page.done(_("Restored {files}.").format(files=files_phrase(len(plan.changes))), restored)
        except FORM_ERRORS as refusal:
            error, plan = refusal, plan_restore(page.store, target, by=page.caller)
    start = page.number("after") or 0
    listed = plan.changes[start : start + PAGE_SIZE]
    rows = list(zip(listed, file_diffs([(change.now, change.then) for change in listed]), strict=True))
    return page.render(
        "restore.html",
        target=target,
        undo=undo,
        plan=plan,
        rows=rows,
        next=start + PAGE_SIZE if start + PAGE_SIZE < len(plan.changes) else None,
        deletes=sum(change.then is None for change in plan.changes),
        alert=alert,
        reason=form.get("reason", _("Alert: {kind}").format(kind=name_of(alert.kind, "alert")) if alert else ""),
        error=error,
    )
