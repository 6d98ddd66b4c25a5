"""Creating and editing a memory."""

from typing import Any

from django.http import HttpResponse
from django.utils.translation import gettext as _

from console.web.diffs import text_diff
from console.web.markdown import rendered
from console.web.pages import StorePage, whole_number
from console.web.screens import screen
from memory.access.roles import Permission
from memory.errors import InvalidInput, PastviewError
from memory.merging.editing import Overtaken, Typing, new_memory, save, start_editing
from memory.text.encoding import is_utf8
from memory.text.fields import read_document


@screen("files", Permission.WRITE, timeless=True)
def edit(page: StorePage) -> HttpResponse:
    if not page.posted:
        path = page.text("path")
        return _editor(
            page, start_editing(page.store, path, by=page.caller) if path else new_memory(page.text("prefix"))
        )
    form = page.request.POST
    path, base, content = form.get("path", ""), whole_number(form, "base"), form.get("text", "")
    typing = new_memory(path).typed(content)
    try:
        if base is not None:
            typing = start_editing(page.store, path, base, by=page.caller).typed(content)
        if "preview" in form:
            return _editor(page, typing)
        if typing.base and typing.text.encode() == typing.base_text:
            raise InvalidInput("The text has not changed, so there is nothing to save.")
        outcome = save(page.store, typing, by=page.caller, reason=form.get("reason", ""))
    except PastviewError as refusal:
        return _editor(page, typing, error=refusal)
    if isinstance(outcome, Overtaken):
        theirs = text_diff(typing.base_text, outcome.carried.base_text)
        return _editor(page, outcome.carried, status=409, overtaken=outcome, theirs=theirs)
    return page.wrote(outcome, _("Saved {path}.").format(path=path))


def _editor(page: StorePage, typing: Typing, **context: Any) -> HttpResponse:
    text = typing.text.encode()
    document = read_document(text)
    return page.render(
        "edit.html",
        fragment="parts/edit_preview.html",
        typing=typing,
        converts=not is_utf8(typing.base_text),
        document=document,
        html=rendered(page, document, typing.path),
        diff=text_diff(typing.base_text, text) if typing.base else None,
        reason=page.request.POST.get("reason", ""),
        **context,
    )
