"""The restore preview, and the restore."""

from django.contrib import messages
from django.http import HttpResponse
from django.utils.translation import gettext as _

from console.http.targets import Target
from console.web.common.context import FORM_ERRORS, PAGE_SIZE, StoreContext
from console.web.common.decorators import console_view
from console.web.common.labels import files_phrase, local, name_of
from console.web.history.diffs import file_diffs
from memory.access.roles import Permission
from memory.core.errors import Conflict, PastviewError
from memory.history.log import BatchFilter, list_batches
from memory.ledger.models import Alert
from memory.operations.alerts import find_alert, restore_target
from memory.operations.base import execute, preview
from memory.operations.git_reminder import commit_reminders
from memory.operations.restore import Restore
from memory.operations.restore_plan import RestoreTarget, undeleting, undoing_batch
from memory.releases.migrate.restore_warnings import warn_of_restore


@console_view(Target.REF, "files", Permission.RESTORE)
def restore(page: StoreContext) -> HttpResponse:
    alert_id = page.number("alert")
    alert = None if alert_id is None else find_alert(page.store, page.caller, alert_id)
    target = restore_target(alert) if alert else _target(page)
    if target is None:
        prefix = page.text("prefix")
        with page.reading() as view:
            batches = list_batches(view, BatchFilter(prefix=prefix), before=page.number("after"), limit=PAGE_SIZE // 2)
            return page.render("history/restore_choice.html", prefix=prefix, batches=batches)
    try:
        return _preview_or_apply(page, target, alert)
    except Conflict as refusal:
        # On the page itself, which offers to restore the text only.
        return page.render("history/restore.html", target=target, alert=alert, undo=page.number("undo"), error=refusal)


def show_undone(page: StoreContext, outcome: str, version: int) -> HttpResponse:
    """Show the batch of a restore, a revert or a rollback, with what else is needed for it to reach an agent."""
    response = page.done(outcome, version)
    for reminder in commit_reminders(page.ref):
        messages.warning(page.request, local(reminder))
    return response


def _target(page: StoreContext) -> RestoreTarget | None:
    """Return what the address asks to restore, or None if the version is still to be chosen."""
    paths = [page.trim_path(path) for path in page.request.GET.getlist("path")] or None
    prefix = page.text("prefix") or None
    if (undo := page.number("undo")) is not None:
        return undoing_batch(page.ref, undo)
    if page.number("undelete"):
        return undeleting(paths, prefix)
    if (version := page.number("to")) is None:
        return None
    # Someone who picks a version of one file is after its text. A folder goes back as a whole.
    what = page.choice("what", ["text", "all"] if paths else ["all", "text"])
    return RestoreTarget(version, paths, prefix, text_only=what == "text")


def _preview_or_apply(page: StoreContext, target: RestoreTarget, alert: Alert | None) -> HttpResponse:
    form = page.request.POST
    operation = Restore(page.ref, target, alert)
    plan = preview(operation, by=page.caller)
    error: PastviewError | None = None
    if page.posted and plan.changes:
        try:
            done = execute(operation, by=page.caller, reason=form.get("reason", ""), expected_plan=form.get("plan", ""))
            return show_undone(page, _("Restored {files}.").format(files=files_phrase(len(done.changes))), done.head)
        except FORM_ERRORS as refusal:
            error, plan = refusal, preview(operation, by=page.caller)
    start = page.number("after") or 0
    listed = plan.changes[start : start + PAGE_SIZE]
    pairs = [(None if change.now.deleted else change.now, change.then) for change in listed]
    rows = list(zip(listed, file_diffs(pairs, page.store.encodings, with_deleted=True), strict=True))
    return page.render(
        "history/restore.html",
        target=target,
        undo=page.number("undo"),
        plan=plan,
        schema_warning=warn_of_restore(page.ref, plan, by=page.caller),
        rows=rows,
        next=start + PAGE_SIZE if start + PAGE_SIZE < len(plan.changes) else None,
        deletes=sum(change.then is None for change in plan.changes),
        alert=alert,
        reason=form.get("reason", _("Alert: {kind}").format(kind=name_of(alert.kind, "alert")) if alert else ""),
        error=error,
    )
