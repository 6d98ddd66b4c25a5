"""The list of alerts."""

from django.http import HttpResponse, HttpResponseRedirect

from console.web.pages import PAGE_SIZE, StorePage, store_page
from memory.access.roles import Permission
from memory.ledger.alerts import close_alert, find_alert, list_alerts


@store_page("alerts")
def alerts(page: StorePage) -> HttpResponse:
    closed = page.text("closed") == "true"
    found = list_alerts(page.store, page.caller, closed=closed, before=page.number("after"), limit=PAGE_SIZE // 4)
    return page.render("alerts.html", alerts=found, closed=closed)


@store_page("alerts")
def dismiss(page: StorePage, alert_id: int) -> HttpResponse:
    page.caller.require(Permission.RESTORE)
    if page.request.method != "POST":
        return HttpResponseRedirect(page.link("alerts"))
    close_alert(find_alert(page.store, page.caller, alert_id), by=page.caller)
    return page.go_to("alerts", "The alert is dismissed.")
