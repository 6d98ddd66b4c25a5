"""Error pages: what failed, whether anything changed, and the request's id."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from console.errors import status_of
from console.middleware import request_id
from memory.errors import Forbidden, NotFound, PastviewError

_TITLES = {
    "conflict": "That clashes with the current state",
    "damaged": "This version is damaged",
    "deleted": "Deleted at this version",
    "forbidden": "Not allowed",
    "forgotten": "This version was erased",
    "invalid_input": "That input is not valid",
    "limit_exceeded": "That is past a limit",
    "not_found": "Not found",
    "pruned": "This history is no longer kept",
    "unavailable": "Not available right now",
}


def error_page(request: HttpRequest, error: PastviewError) -> HttpResponse:
    status = status_of(error)
    context = {
        "page": request.META.get("pastview.page"),
        "title": _TITLES.get(error.code, "Something went wrong"),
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
