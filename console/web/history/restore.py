"""The pages that restore files to a past version, and that revert one batch."""

from types import SimpleNamespace
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.utils.translation import gettext as _

from console.http.targets import Target
from console.web.common.context import PAGE_SIZE, StoreContext
from console.web.common.decorators import console_view
from console.web.common.labels import files_phrase, local, name_of
from console.web.common.preview import ConfirmForm, preview_or_apply
from console.web.forms.base import QueryForm
from console.web.forms.fields import CheckboxField, ChoiceField, ListField, NumberField, PathField, PathsField
from console.web.history.diffs import file_diffs, text_diff
from memory.access.roles import Permission
from memory.core.errors import Conflict
from memory.history.log import BatchFilter, find_batch, list_batches
from memory.ledger.read.content import readable_texts
from memory.operations.alerts import find_alert
from memory.operations.changes import PlannedChange
from memory.operations.git_reminder import commit_reminders
from memory.operations.restore import Restore, RestoreTarget, undeleting, undoing_alert, undoing_batch
from memory.operations.revert import Revert, RevertConflict
from memory.releases.migrate.restore_warnings import warn_of_restore, warn_of_revert


class RestoreForm(QueryForm):
    """What to restore. Other pages put these parameters into their links."""

    alert = NumberField()
    undo = NumberField()
    undelete = NumberField()
    to = NumberField()
    path = PathsField()
    prefix: Any = PathField()
    what = ChoiceField("", {name: name for name in ("", "text", "all")})


class RevertForm(ConfirmForm):
    skip_conflicts = CheckboxField()


@console_view(Target.REF, "files", Permission.RESTORE)
def restore(page: StoreContext) -> HttpResponse:
    query = page.form(RestoreForm).required_data()
    alert = None if query.alert is None else find_alert(page.store, page.caller, query.alert)
    target = undoing_alert(alert) if alert else _target(page, query)
    if target is None:
        return _choose_batch(page, query.prefix)
    reason = _("Alert: {kind}").format(kind=name_of(alert.kind, "alert")) if alert else ""
    form = page.form(ConfirmForm, initial={"reason": reason})
    context = {"form": form, "target": target, "alert": alert, "undo": query.undo}
    try:
        plan, applied = preview_or_apply(page, form, Restore(page.ref, target, alert))
    except Conflict as error:
        # This page, unlike the error page, offers to restore only the text.
        return page.render("history/restore.html", error=error, **context)
    if applied:
        return show_undone(page, _("Restored {files}.").format(files=files_phrase(len(plan.changes))), plan.head)
    changes = page.paginate(plan.changes)
    pairs = [(None if change.now.deleted else change.now, change.then) for change in changes.items]
    return page.render(
        "history/restore.html",
        plan=plan,
        schema_warning=warn_of_restore(page.ref, plan, by=page.caller),
        rows=list(zip(changes.items, file_diffs(pairs, page.store.encodings, with_deleted=True), strict=True)),
        next=changes.next,
        deletes=sum(change.then is None for change in plan.changes),
        **context,
    )


def _target(page: StoreContext, query: SimpleNamespace) -> RestoreTarget | None:
    """Return what the URL asks to restore, or None if the version is still to be chosen."""
    paths, prefix = query.path or None, query.prefix or None
    if query.undo is not None:
        return undoing_batch(page.ref, query.undo)
    if query.undelete:
        return undeleting(paths, prefix)
    if query.to is None:
        return None
    # Someone who picks a version of one file wants its text. A folder goes back as a whole.
    return RestoreTarget(query.to, paths, prefix, text_only=query.what == "text" if query.what else bool(paths))


def _choose_batch(page: StoreContext, prefix: str) -> HttpResponse:
    with page.reading() as view:
        batches = list_batches(view, BatchFilter(prefix=prefix), before=page.number("after"), limit=PAGE_SIZE // 2)
        return page.render("history/restore_choice.html", prefix=prefix, batches=batches)


@console_view(Target.REF, "changes", Permission.RESTORE)
def revert(page: StoreContext, version: int) -> HttpResponse:
    form, force = page.form(RevertForm), page.parameter("force", ListField())
    operation = Revert(page.ref, version, force, skip_conflicts=bool(form["skip_conflicts"].data), strict=False)
    plan, applied = preview_or_apply(page, form, operation)
    if applied:
        return show_undone(page, _("Reverted {files}.").format(files=files_phrase(len(plan.changes))), plan.head)
    forced = {conflict.path for conflict in plan.forced}
    conflicts = sorted([*plan.conflicts, *plan.forced], key=lambda conflict: conflict.path)
    listed = page.paginate([*conflicts, *plan.changes], PAGE_SIZE // 4)
    changes = [item for item in listed.items if isinstance(item, PlannedChange)]
    with page.reading() as view:
        summary, texts = find_batch(view, version), readable_texts(c.now for c in changes if not c.now.deleted)
    return page.render(
        "history/revert.html",
        form=form,
        summary=summary,
        plan=plan,
        schema_warning=warn_of_revert(page.ref, plan, by=page.caller),
        # Each conflict has a link that forces or unforces it. The third item is the paths that this link forces.
        conflicts=[
            (item, item.path in forced, sorted(forced ^ {item.path}))
            for item in listed.items
            if isinstance(item, RevertConflict)
        ],
        rows=[(c, text_diff(texts.get(c.now.id, b""), c.text or b"", page.store.encodings)) for c in changes],
        next=listed.next,
    )


def show_undone(page: StoreContext, outcome: str, version: int) -> HttpResponse:
    """Redirect to the batch of a restore, a revert or a rollback, with a reminder if it must be committed to git."""
    response = page.go_to_batch(outcome, version)
    for reminder in commit_reminders(page.ref):
        messages.warning(page.request, local(reminder))
    return response
