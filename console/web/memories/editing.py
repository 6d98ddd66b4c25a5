"""Creating and editing a memory."""

from typing import Any

from django.http import HttpResponse
from django.utils.translation import gettext as _

from console.http.targets import Target
from console.web.common.context import StoreContext, whole_number
from console.web.common.decorators import console_view
from console.web.common.markdown import rendered
from console.web.history.diffs import text_diff
from memory.access.roles import Permission
from memory.core.errors import InvalidInput, PastviewError
from memory.ledger.read import revisions
from memory.merging.editor import EditorState, StaleEdit, keep_both, new_memory, save, start_editing
from memory.text.encoding import is_utf8
from memory.text.format.fields import read_document


@console_view(Target.REF, "files", Permission.WRITE)
def edit(page: StoreContext) -> HttpResponse:
    if not page.posted:
        path = page.text("path")
        return _editor(page, start_editing(page.ref, path, by=page.caller) if path else new_memory(page.text("prefix")))
    form = page.request.POST
    path, base, content = page.trim_path(form.get("path", "")), whole_number(form, "base"), form.get("text", "")
    typing = new_memory(path).typed(content)
    try:
        if base is not None:
            typing = start_editing(page.ref, path, base, by=page.caller).typed(content)
        if "preview" in form:
            return _editor(page, typing)
        if (started_from := whole_number(form, "keep_both")) is not None:
            return _merged(page, *keep_both(page.ref, started_from, content, by=page.caller))
        if typing.base and typing.text.encode() == typing.base_text:
            raise InvalidInput("The text has not changed, so there is nothing to save.")
        outcome = save(page.ref, typing, by=page.caller, reason=form.get("reason", ""))
    except PastviewError as refusal:
        return _editor(page, typing, error=refusal)
    if isinstance(outcome, StaleEdit):
        return _merged(page, typing, outcome, status=409)
    return page.wrote(outcome, _("Saved {path}.").format(path=_path_now(page, typing)))


def _path_now(page: StoreContext, typing: EditorState) -> str:
    """Return where the memory is, since it may have been renamed while the person typed."""
    if typing.base is None:
        return typing.path
    with page.reading() as view:
        return revisions.latest_in(view, [typing.base.memory_id])[typing.base.memory_id].path


def _merged(page: StoreContext, started: EditorState, overtaken: StaleEdit, status: int = 200) -> HttpResponse:
    theirs = text_diff(started.base_text, overtaken.carried.base_text, page.store.encodings)
    return _editor(page, overtaken.carried, status=status, started=started, overtaken=overtaken, theirs=theirs)


def _editor(page: StoreContext, typing: EditorState, **context: Any) -> HttpResponse:
    text = typing.text.encode()
    document = read_document(text)
    return page.render(
        "memories/edit.html",
        fragment="memories/partials/edit_preview.html",
        typing=typing,
        converts=not is_utf8(typing.base_text),
        document=document,
        html=rendered(page, document, typing.path),
        diff=text_diff(typing.base_text, text, page.store.encodings) if typing.base else None,
        reason=page.request.POST.get("reason", ""),
        **context,
    )
