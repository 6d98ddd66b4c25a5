"""The error page, which says what failed, whether anything changed, and the request's id."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _

from console.http.errors import status_of
from console.http.logs import request_id
from console.http.refusals import note_refusal
from console.web.common.context import ViewContext
from console.web.common.decorators import PAGE_KEY
from memory.access.roles import Source
from memory.core.errors import Forbidden, NotFound, PastviewError

_TITLES = {
    "conflict": _("That conflicts with the current state"),
    "damaged": _("This version is damaged"),
    "deleted": _("Deleted at this version"),
    "forbidden": _("Not allowed"),
    "forgotten": _("This version was erased"),
    "invalid_input": _("That input is not valid"),
    "limit_exceeded": _("That exceeds a limit"),
    "not_found": _("Not found"),
    "pruned": _("This history is no longer kept"),
    "throttled": _("Too many attempts"),
    "unavailable": _("Not available right now"),
}


def error_page(request: HttpRequest, error: PastviewError) -> HttpResponse:
    status = status_of(error)
    page: ViewContext | None = request.META.get(PAGE_KEY)
    note_refusal(request, error, page.caller.actor if page else None, Source.CONSOLE)
    context = {
        "page": page,
        "title": _TITLES.get(error.code, _("Something went wrong")),
        "detail": error.detail,
        "nothing_changed": status < 500 or request.method == "GET",
        "request_id": request_id(request),
    }
    response = render(request, "error.html", context, status=status)
    # This is a whole page, even where a fragment was asked for.
    response["HX-Retarget"], response["HX-Reswap"] = "body", "innerHTML"
    return response


def page_not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return error_page(request, NotFound("There is no such page."))


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    return error_page(request, Forbidden("The form has expired. Reload the page and send it again."))
