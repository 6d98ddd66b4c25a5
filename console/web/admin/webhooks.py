"""A store's webhooks."""

from django.http import HttpResponse
from django.utils.translation import gettext as _

from console.http.targets import Target
from console.web.common.context import FORM_ERRORS, StoreContext, whole_number
from console.web.common.decorators import console_view
from memory.access.roles import Permission
from memory.core.errors import Conflict
from memory.webhooks import subscriptions
from memory.webhooks.events import count_waiting
from memory.webhooks.models import Topic


@console_view(Target.STORE, "settings", Permission.MANAGE)
def webhooks(page: StoreContext) -> HttpResponse:
    store, by, form = page.store, page.caller, page.request.POST
    error, secret, draft = None, None, {"url": "", "chosen": Topic.values}
    try:
        if (number := whole_number(form, "delete")) is not None:
            subscriptions.delete_webhook(store, number, by=by)
            return page.go_to("webhooks", _("The webhook is deleted."))
        if (number := whole_number(form, "test")) is not None:
            if cause := subscriptions.try_webhook(store, number, by=by):
                raise Conflict("The test did not arrive. {cause}", cause=cause)
            return page.go_to("webhooks", _("The test has arrived."))
        if page.posted:
            # Shown in this answer alone: a redirect would have to keep it in the session.
            secret = subscriptions.add_webhook(store, form.get("url", "").strip(), form.getlist("topic"), by=by).secret
    except FORM_ERRORS as refusal:
        error, draft = refusal, {"url": form["url"], "chosen": form.getlist("topic")} if "url" in form else draft
    rows = [(webhook, count_waiting(webhook)) for webhook in subscriptions.list_webhooks(store, by=by)]
    return page.render("admin/webhooks.html", error=error, secret=secret, draft=draft, topics=Topic.values, rows=rows)
