"""The page that lists, adds, tests and deletes a store's webhooks."""

from django import forms
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _

from console.http.targets import Target
from console.web.common.context import StoreContext
from console.web.common.decorators import console_view
from console.web.common.labels import NAMES
from console.web.forms.base import Form, RowForm
from console.web.forms.fields import ListField, TextField
from memory.access.roles import Permission
from memory.core.errors import Conflict
from memory.webhooks import subscriptions
from memory.webhooks.events import count_waiting
from memory.webhooks.models import EVENT_TOPICS
from memory.webhooks.services import service_of


class WebhookForm(Form):
    url = TextField(_("Address"), {"inputmode": "url", "placeholder": "https://example.com/hook"}, required=True)
    topic = ListField(
        _("Events"),
        initial=EVENT_TOPICS,
        widget=forms.CheckboxSelectMultiple(choices=[(topic, NAMES["topic"][topic]) for topic in EVENT_TOPICS]),
    )


@console_view(Target.STORE, "settings", Permission.MANAGE)
def webhooks(page: StoreContext) -> HttpResponse:
    store, by, form, secret = page.store, page.caller, page.form(WebhookForm), None
    with page.form_errors(field="url"):
        if row := page.form(RowForm, "delete").valid_data():
            subscriptions.delete_webhook(store, row.id, by=by)
            return page.go_to("webhooks", _("The webhook is deleted."))
        if row := page.form(RowForm, "test").valid_data():
            if cause := subscriptions.try_webhook(store, row.id, by=by):
                raise Conflict("The test did not arrive. {cause}", cause=cause)
            return page.go_to("webhooks", _("The test has arrived."))
        if data := form.valid_data():
            # There is no redirect, since that would have to keep the secret in the session.
            secret, form = subscriptions.add_webhook(store, data.url, data.topic, by=by).secret, WebhookForm()
    if form.is_bound and service_of(form.data.get("url", "")):
        form.show(url="")
    listed = subscriptions.list_webhooks(store, by=by).filter(topics__overlap=list(EVENT_TOPICS))
    rows = [(webhook, count_waiting(webhook)) for webhook in listed]
    return page.render("admin/webhooks.html", form=form, secret=secret, rows=rows)
