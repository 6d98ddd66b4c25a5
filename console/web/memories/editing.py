"""The pages that create, edit, rename and delete a memory."""

from typing import Any

from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _

from console.http.targets import Target
from console.web.common.context import StoreContext
from console.web.common.decorators import console_view
from console.web.common.markdown import rendered
from console.web.common.templatetags import language
from console.web.forms.base import Form, ReasonForm
from console.web.forms.fields import CheckboxField, NumberField, PathField, RawTextField, TextField
from console.web.history.diffs import file_diff, text_diff
from memory.access.roles import Permission
from memory.core.errors import Conflict, InvalidInput, PastviewError
from memory.ledger.batch import check_reason
from memory.ledger.read import revisions
from memory.ledger.write.requests import ChangeRequest
from memory.merging.editor import EditorState, StaleEdit, keep_both, new_memory, save, start_editing
from memory.merging.submit import submit
from memory.text.encoding import is_utf8
from memory.text.format.fields import read_document


class EditForm(ReasonForm):
    path = PathField(_("Path"), {"required": True, "placeholder": "notes/example.md"})
    text = RawTextField(_("Text"), {"id": "text", "class": "editor"})
    base = NumberField()
    """The version that is being edited. A new memory has none."""
    preview = CheckboxField()
    keep_both = NumberField()
    """Set by the button that keeps both sides of a conflict, to the revision that the edit started from."""


@console_view(Target.REF, "files", Permission.WRITE)
def edit(page: StoreContext) -> HttpResponse:
    form = page.form(EditForm)
    if not form.is_bound:
        path = page.text("path")
        state = start_editing(page.ref, path, by=page.caller) if path else new_memory(page.text("prefix"))
        if state.base:
            page.caller.require_writable(state.path)
        return _editor(page, form, state)
    data = form.sent_values()
    state = new_memory(data.path or "").typed(data.text)
    with page.form_errors(PastviewError, field="" if data.base else "path"):
        if data.base is not None:
            state = start_editing(page.ref, state.path, data.base, by=page.caller).typed(data.text)
        if data.preview or form.errors:
            return _editor(page, form, state)
        if data.keep_both is not None:
            return _after_stale_edit(page, form, *keep_both(page.ref, data.keep_both, data.text, by=page.caller))
        if state.base and state.text.encode() == state.base_text:
            raise InvalidInput("The text has not changed, so there is nothing to save.", field="text")
        outcome = save(page.ref, state, by=page.caller, reason=data.reason)
        if isinstance(outcome, StaleEdit):
            return _after_stale_edit(page, form, state, outcome, status=409)
        return page.go_to_result(outcome, _("Saved {path}.").format(path=_path_now(page, state)))
    return _editor(page, form, state)


def _path_now(page: StoreContext, state: EditorState) -> str:
    """Return the memory's current path, since it may have been renamed while the person typed."""
    if state.base is None:
        return state.path
    with page.reading() as view:
        return revisions.latest_in(view, [state.base.memory_id])[state.base.memory_id].path


def _after_stale_edit(
    page: StoreContext, form: Form, started: EditorState, stale: StaleEdit, status: int = 200
) -> HttpResponse:
    theirs = text_diff(started.base_text, stale.carried.base_text, page.store.encodings)
    return _editor(page, form, stale.carried, status=status, started=started, stale=stale, theirs=theirs)


def _editor(page: StoreContext, form: Form, state: EditorState, **context: Any) -> HttpResponse:
    form.show(path=state.path, text=state.text, base=state.base and state.base.data_version)
    form.fields["text"].widget.attrs["lang"] = language(state.text)
    form.fields["text" if state.base else "path"].widget.attrs["autofocus"] = not form.is_bound
    text = state.text.encode()
    document = read_document(text)
    return page.render(
        "memories/edit.html",
        fragment="memories/partials/edit_preview.html",
        state=state,
        converts=not is_utf8(state.base_text),
        document=document,
        html=rendered(page, document, state.path),
        diff=text_diff(state.base_text, text, page.store.encodings) if state.base else None,
        form=form,
        **context,
    )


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
    page.caller.require_writable(revision.path)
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
    page.caller.require_writable(revision.path)
    form.show(sha256=revision.sha256)
    return page.render("memories/delete.html", form=form, revision=revision, diff=diff)
