"""The preview of reverting one batch, and the revert."""

from django.http import HttpResponse
from django.utils.translation import gettext as _

from console.http.targets import Target
from console.web.common.context import FORM_ERRORS, PAGE_SIZE, StoreContext
from console.web.common.decorators import console_view
from console.web.common.labels import files_phrase
from console.web.history.diffs import text_diff
from console.web.history.restore import show_undone
from memory.access.roles import Permission
from memory.history.log import find_batch
from memory.ledger.read.content import readable_texts
from memory.operations.base import execute, preview
from memory.operations.changes import PlannedChange
from memory.operations.revert import Revert
from memory.operations.revert_plan import RevertConflict
from memory.releases.migrate.restore_warnings import warn_of_revert

_SHOWN = PAGE_SIZE // 4


@console_view(Target.REF, "changes", Permission.RESTORE)
def revert(page: StoreContext, version: int) -> HttpResponse:
    form, force, error = page.request.POST, page.request.GET.getlist("force"), None
    operation = Revert(page.ref, version, force, "skip_conflicts" in form, strict=False)
    plan = preview(operation, by=page.caller)
    if page.posted and plan.changes:
        try:
            done = execute(operation, by=page.caller, reason=form.get("reason", ""), expected_plan=form.get("plan", ""))
            return show_undone(page, _("Reverted {files}.").format(files=files_phrase(len(done.changes))), done.head)
        except FORM_ERRORS as refusal:
            error, plan = refusal, preview(operation, by=page.caller)
    start, forced = page.number("after") or 0, [clash.path for clash in plan.forced]
    clashes = sorted([*plan.conflicts, *plan.forced], key=lambda clash: clash.path)
    listed: list[RevertConflict | PlannedChange] = [*clashes, *plan.changes]
    shown = listed[start : start + _SHOWN]
    changes = [item for item in shown if isinstance(item, PlannedChange)]
    with page.reading() as view:
        summary, texts = find_batch(view, version), readable_texts(c.now for c in changes if not c.now.deleted)
    return page.render(
        "history/revert.html",
        error=error,
        summary=summary,
        plan=plan,
        schema_warning=warn_of_revert(page.ref, plan, by=page.caller),
        # Each with the list of forced paths that choosing the other way would give.
        clashes=[(c, c.path in forced, sorted({*forced} ^ {c.path})) for c in shown if isinstance(c, RevertConflict)],
        rows=[
            (change, text_diff(texts.get(change.now.id, b""), change.text or b"", page.store.encodings))
            for change in changes
        ],
        next=start + _SHOWN if start + _SHOWN < len(listed) else None,
        reason=form.get("reason", ""),
    )
