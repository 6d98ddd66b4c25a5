"""The names that versions were given."""

from django.http import HttpResponse
from django.utils.translation import gettext as _

from console.web.pages import FORM_ERRORS, PAGE_SIZE, StorePage, whole_number
from console.web.screens import screen
from memory.ledger.pages import page_of
from memory.ledger.tags import create_tag, delete_tag, list_tags
from memory.ledger.views import ViewRequest


@screen("changes")
def tags(page: StorePage) -> HttpResponse:
    form, error = page.request.POST, None
    try:
        if page.posted and "delete" in form:
            tag = delete_tag(page.store, form["delete"], by=page.caller)
            return page.go_to("tags", _("The tag {name} is deleted.").format(name=tag.name))
        if page.posted:
            request = ViewRequest(whole_number(form, "version"))
            tag = create_tag(page.store, form.get("name", "").strip(), request, by=page.caller)
            return page.go_to("tags", _("The tag {name} is created.").format(name=tag.name))
    except FORM_ERRORS as refusal:
        error = refusal
    start = page.number("after") or 0
    found = page_of(
        list_tags(page.store, by=page.caller)[start : start + PAGE_SIZE + 1], PAGE_SIZE, lambda _: start + PAGE_SIZE
    )
    return page.render("tags.html", error=error, tags=found, version=form.get("version", page.text("version")))
