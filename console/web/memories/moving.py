"""The pages that rename and delete a memory."""

from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _

from console.http.targets import Target
from console.web.common.context import StoreContext
from console.web.common.decorators import console_view
from console.web.forms.base import ReasonForm
from console.web.forms.fields import PathField, TextField
from console.web.history.diffs import file_diff
from memory.access.roles import Permission
from memory.core.errors import Conflict, InvalidInput
from memory.ledger.batch import check_reason
from memory.ledger.read import revisions
from memory.ledger.write.requests import ChangeRequest
from memory.merging.submit import submit


class DeleteForm(ReasonForm):
    sha256 = TextField()
    """The hash of the text that the page showed."""


class RenameForm(DeleteForm):
    field_order = ["to"]
    to = PathField(_("New path"), {"autofocus": True}, required=True)


@console_view(Target.REF, "files", Permission.WRITE)
def rename(page: StoreContext) -> HttpResponse:
    path = page.text("path")
    form = page.form(RenameForm, initial={"to": path})
    with page.form_errors(field="to"):
        if data := form.valid_data():
            if data.to == path:
                raise InvalidInput("The new path is the same as the old one.")
            change = ChangeRequest("rename", path, to=data.to, expected_sha256=data.sha256)
            outcome = submit(page.ref, [change], by=page.caller, message=check_reason(data.reason))
            return page.go_to_result(outcome, _("Renamed {path} to {to}.").format(path=path, to=data.to))
    with page.reading() as view:
        revision = revisions.find_memory(view, path)
    form.show(sha256=revision.sha256)
    return page.render("memories/rename.html", form=form, revision=revision)


@console_view(Target.REF, "files", Permission.WRITE)
def delete(page: StoreContext) -> HttpResponse:
    path, form = page.text("path"), page.form(DeleteForm)
    with page.form_errors():
        if data := form.valid_data():
            change = ChangeRequest("delete", path, expected_sha256=data.sha256)
            outcome = submit(page.ref, [change], by=page.caller, message=check_reason(data.reason))
            return page.go_to_result(outcome, _("Deleted {path}.").format(path=path))
    if isinstance(form.failure, Conflict):
        form.add_error(None, _("Nothing was deleted, and this preview is fresh."))
    with page.reading() as view:
        revision = revisions.find_at_path(view, path)
        diff = file_diff(revision, None, page.store.encodings)
    form.show(sha256=revision.sha256)
    return page.render("memories/delete.html", form=form, revision=revision, diff=diff)
