"""The page that lists, creates and deletes tags."""

from django.http import HttpResponse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from console.http.targets import Target
from console.web.common.context import StoreContext
from console.web.common.decorators import console_view
from console.web.forms.base import Form, NamedRowForm
from console.web.forms.fields import NumberField, TextField
from memory.access.roles import Permission
from memory.history.tags import create_tag, delete_tag, list_tags, version_to_tag
from memory.ledger.read.views import ViewRequest


class TagForm(Form):
    name = TextField(_("Name"), {"placeholder": "before-rollout"}, required=True)
    version = TextField(_("Version or time"), {"size": 22})
    shown = NumberField()
    """The version that the page said it would tag."""


@console_view(Target.STORE, "changes", versioned=True)
def tags(page: StoreContext) -> HttpResponse:
    form, version = page.form(TagForm), None
    if form.is_bound:
        page.caller.require(Permission.TAG)
    data = form.valid_data()
    typed = form.cleaned_data.get("version", "") if form.is_bound else page.text("version").strip()
    with page.form_errors(field="name"):
        if row := page.form(NamedRowForm, "delete").valid_data():
            tag = delete_tag(page.store, row.name, by=page.caller)
            return page.go_to("tags", _("The tag {name} is deleted.").format(name=tag.name))
        version = version_to_tag(page.store, typed, timezone.get_current_timezone(), by=page.caller)
        # A tag never moves, so it is only created for a version that the form has shown.
        if data and data.shown == version:
            tag = create_tag(page.store, data.name, ViewRequest(version), by=page.caller)
            return page.go_to("tags", _("The tag {name} is created.").format(name=tag.name))
    form.show(version=typed or version, shown=version)
    listed = page.paginate(list_tags(page.store, by=page.caller))
    return page.render("history/tags.html", form=form, tags=listed, version=version)
