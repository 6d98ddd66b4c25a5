"""The names that versions were given."""

from django.http import HttpResponse
from django.utils import timezone
from django.utils.translation import gettext as _

from console.http.targets import Target
from console.web.common.context import FORM_ERRORS, PAGE_SIZE, StoreContext, whole_number
from console.web.common.decorators import console_view
from memory.access.roles import Permission
from memory.db.pagination import page_of
from memory.history.tags import create_tag, delete_tag, list_tags, version_to_tag
from memory.ledger.read.views import ViewRequest


@console_view(Target.STORE, "changes", versioned=True)
def tags(page: StoreContext) -> HttpResponse:
    form, error, version = page.request.POST, None, None
    typed = form.get("version", page.text("version")).strip()
    try:
        if page.posted and "delete" in form:
            tag = delete_tag(page.store, form["delete"], by=page.caller)
            return page.go_to("tags", _("The tag {name} is deleted.").format(name=tag.name))
        if page.posted:
            page.caller.require(Permission.TAG)
        version = version_to_tag(page.store, typed, timezone.get_current_timezone(), by=page.caller)
        # A tag never moves, so it is only made for a moment that the form has shown.
        if page.posted and whole_number(form, "shown") == version:
            tag = create_tag(page.store, form.get("name", "").strip(), ViewRequest(version), by=page.caller)
            return page.go_to("tags", _("The tag {name} is created.").format(name=tag.name))
    except FORM_ERRORS as refusal:
        error = refusal
    start = page.number("after") or 0
    found = page_of(
        list_tags(page.store, by=page.caller)[start : start + PAGE_SIZE + 1], PAGE_SIZE, lambda _: start + PAGE_SIZE
    )
    return page.render("history/tags.html", error=error, tags=found, typed=typed or version, version=version)
