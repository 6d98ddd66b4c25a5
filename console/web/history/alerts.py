"""The page that lists and dismisses alerts."""

from django.http import HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext as _

from console.http.targets import Target
from console.web.common.context import PAGE_SIZE, StoreContext
from console.web.common.decorators import console_view
from console.web.forms.fields import CheckboxField
from memory.access.roles import Permission
from memory.operations.alerts import close_alert, find_alert, list_alerts


@console_view(Target.STORE, "overview")
def alerts(page: StoreContext) -> HttpResponse:
    closed = page.parameter("closed", CheckboxField())
    listed = list_alerts(page.store, page.caller, closed=closed, before=page.number("after"), limit=PAGE_SIZE // 4)
    return page.render("history/alerts.html", alerts=listed, closed=closed)


@console_view(Target.STORE, "overview", Permission.RESTORE)
def dismiss(page: StoreContext, alert_id: int) -> HttpResponse:
    if not page.posted:
        return HttpResponseRedirect(page.link("alerts"))
    close_alert(find_alert(page.store, page.caller, alert_id), by=page.caller)
    return page.go_to("alerts", _("The alert is dismissed."))
