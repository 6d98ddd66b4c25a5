"""Renaming and deleting a memory."""

from django.http import HttpResponse
from django.utils.translation import gettext as _

from console.http.targets import Target
from console.web.common.context import FORM_ERRORS, StoreContext
from console.web.common.decorators import console_view
from console.web.history.diffs import file_diff
from memory.access.roles import Permission
from memory.core.errors import Conflict, InvalidInput, PastviewError
from memory.ledger.batch import check_reason
from memory.ledger.read import revisions
from memory.ledger.write.requests import ChangeRequest
from memory.merging.entry import submit
from memory.merging.submit import WriteOutcome


def _write(page: StoreContext, change: ChangeRequest) -> WriteOutcome:
    return submit(page.ref, [change], by=page.caller, message=check_reason(page.request.POST.get("reason", "")))


@console_view(Target.REF, "files", Permission.WRITE)
def rename(page: StoreContext) -> HttpResponse:
    path, form, error = page.text("path"), page.request.POST, None
    to = page.trim_path(form.get("to", path))
    if page.posted:
        try:
            if to == path:
                raise InvalidInput("The new path is the same as the old one.")
            outcome = _write(page, ChangeRequest("rename", path, to=to, expected_sha256=form.get("sha256", "")))
            return page.wrote(outcome, _("Renamed {path} to {to}.").format(path=path, to=to))
        except FORM_ERRORS as refusal:
            error = refusal
    with page.reading() as view:
        revision = revisions.find_memory(view, path)
    return page.render("memories/rename.html", error=error, revision=revision, to=to, reason=form.get("reason", ""))


@console_view(Target.REF, "files", Permission.WRITE)
def delete(page: StoreContext) -> HttpResponse:
    path, form = page.text("path"), page.request.POST
    error: PastviewError | None = None
    if page.posted:
        try:
            outcome = _write(page, ChangeRequest("delete", path, expected_sha256=form.get("sha256", "")))
            return page.wrote(outcome, _("Deleted {path}.").format(path=path))
        except Conflict as refusal:
            error = Conflict("Nothing was deleted, and this preview is fresh. {cause}", cause=refusal.detail)
        except FORM_ERRORS as refusal:
            error = refusal
    with page.reading() as view:
        revision = revisions.find_at_path(view, path)
        diff = file_diff(revision, None, page.store.encodings)
    return page.render("memories/delete.html", error=error, revision=revision, diff=diff, reason=form.get("reason", ""))
