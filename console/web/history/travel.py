"""The one control that puts the console at a version."""

from contextlib import suppress
from typing import Any
from urllib.parse import unquote, urlsplit

from django.http import HttpResponse, HttpResponseRedirect
from django.urls import Resolver404, resolve
from django.utils import timezone

from console.http.targets import Target
from console.web.common.context import FORM_ERRORS, StoreContext, local_address
from console.web.common.decorators import at_version, console_view, moment_of
from console.web.common.templatetags import for_input
from memory.history.log import batch_at, position_of
from memory.history.tags import list_tags, named_view
from memory.ledger.read.views import ViewRequest

_TAGS_OFFERED = 200


@console_view(Target.REF, "overview", versioned=True)
def travel(page: StoreContext) -> HttpResponse:
    origin, error = _origin(page), None
    try:
        if (version := _destination(page)) is not None:
            return HttpResponseRedirect(at_version(origin, version))
    except FORM_ERRORS as refusal:
        error = refusal
    with page.reading() as view:
        place, tags = position_of(view), list(list_tags(page.store, by=page.caller)[:_TAGS_OFFERED])
    time = page.text("time") or for_input(view.moment)
    context: dict[str, Any] = {"origin": origin, "place": place, "tags": tags, "time": time}
    return page.render("history/travel.html", fragment="history/partials/travel.html", error=error, **context)


@console_view(Target.REF, "overview")
def stop(page: StoreContext) -> HttpResponse:
    """What the slider points at while it is dragged."""
    with page.reading() as view:
        return page.render("history/partials/stop.html", batch=batch_at(view, page.number("position") or 0))


def _destination(page: StoreContext) -> int | None:
    if name := page.text("to").strip():
        return moment_of(page, named_view(page.store, name, timezone.get_current_timezone()))
    if moment := page.moment("time"):
        return moment_of(page, ViewRequest(at=moment))
    if (position := page.number("position")) is not None:
        with page.reading() as view:
            return batch_at(view, position).data_version
    return None


def _origin(page: StoreContext) -> str:
    """The page to come back to, if it is one of this store's and has a past."""
    address = local_address(page.text("next"))
    with suppress(Resolver404):
        route = resolve(unquote(urlsplit(address).path))
        has_past = getattr(route.func, "versioned", False) and route.url_name != "travel"
        if has_past and route.kwargs.get("store") == page.store.name:
            return address
    return page.link("overview")
