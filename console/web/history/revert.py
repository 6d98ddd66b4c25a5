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
from memory.core.errors import StaleHead
from memory.history.log import find_batch
from memory.ledger.read.content import readable_texts
from memory.operations.revert import apply_revert
from memory.operations.revert_plan import Reversal, RevertConflict, plan_revert
from memory.releases.migrate.restore_warnings import warn_of_revert

_SHOWN = PAGE_SIZE // 4


@console_view(Target.REF, "changes", Permission.RESTORE)
def revert(page: StoreContext, version: int) -> HttpResponse:
    form, force, error = page.request.POST, page.request.GET.getlist("force"), None
    plan = plan_revert(page.ref, version, by=page.caller, force=force)
    if page.posted and plan.changes:
        try:
            if form.get("plan") != plan.fingerprint:
                raise StaleHead("The files changed after your preview, so nothing was reverted. This preview is fresh.")
            reason, skip = form.get("reason", ""), "skip_conflicts" in form
            reverted = apply_revert(page.ref, plan, by=page.caller, reason=reason, skip_conflicts=skip)
            return show_undone(page, _("Reverted {files}.").format(files=files_phrase(len(plan.changes))), reverted)
        except FORM_ERRORS as refusal:
            error, plan = refusal, plan_revert(page.ref, version, by=page.caller, force=force)
    start, forced = page.number("after") or 0, [clash.path for clash in plan.forced]
    clashes = sorted([*plan.conflicts, *plan.forced], key=lambda clash: clash.path)
    listed: list[RevertConflict | Reversal] = [*clashes, *plan.changes]
    shown = listed[start : start + _SHOWN]
    changes = [item for item in shown if isinstance(item, Reversal)]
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
