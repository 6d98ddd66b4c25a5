"""The time travel control, which shows the current page at another version."""

from contextlib import suppress
from types import SimpleNamespace
from typing import Any
from urllib.parse import unquote, urlsplit

from django.http import HttpResponse, HttpResponseRedirect
from django.urls import Resolver404, resolve
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from console.http.targets import Target
from console.web.common.context import StoreContext
from console.web.common.decorators import at_version, console_view, moment_of
from console.web.common.templatetags import for_input
from console.web.forms.base import QueryForm, ReturnForm
from console.web.forms.fields import NumberField, TextField, TimeField
from memory.history.log import batch_at, position_of
from memory.history.tags import list_tags, named_view
from memory.ledger.read.views import ViewRequest

_TAGS_OFFERED = 200


class TravelForm(QueryForm, ReturnForm):
    """The time, version, tag or slider position to go to. Each has its own HTML form, so only one is sent."""

    time = TimeField(_("Date and time"))
    to = TextField(_("Version or tag"), {"list": "travel-tags", "required": True})
    position = NumberField()


@console_view(Target.REF, "overview", versioned=True)
def travel(page: StoreContext) -> HttpResponse:
    form = page.form(TravelForm, auto_id="travel_%s")
    origin = _origin(page, form.return_address())
    with page.form_errors(field="to" if form["to"].data else "time"):
        if (data := form.valid_data()) and (version := _destination(page, data)) is not None:
            return HttpResponseRedirect(at_version(origin, version))
    with page.reading() as view:
        tags = list_tags(page.store, by=page.caller)[:_TAGS_OFFERED]
        context: dict[str, Any] = {"form": form, "origin": origin, "log_position": position_of(view), "tags": tags}
    form.show(time=form["time"].data or for_input(view.moment))
    return page.render("history/travel.html", fragment="history/partials/travel.html", **context)


@console_view(Target.REF, "overview")
def stop(page: StoreContext) -> HttpResponse:
    """Show the time of the batch that the slider points at while it is dragged."""
    with page.reading() as view:
        return page.render("history/partials/stop.html", batch=batch_at(view, page.number("position") or 0))


def _destination(page: StoreContext, data: SimpleNamespace) -> int | None:
    if data.to:
        return moment_of(page, named_view(page.store, data.to, timezone.get_current_timezone()))
    if data.time:
        return moment_of(page, ViewRequest(at=data.time))
    if data.position is not None:
        with page.reading() as view:
            return batch_at(view, data.position).data_version
    return None


def _origin(page: StoreContext, address: str) -> str:
    """Return the address if it is a page of this store that can show the past, and otherwise the overview's."""
    with suppress(Resolver404):
        route = resolve(unquote(urlsplit(address).path))
        has_past = getattr(route.func, "versioned", False) and route.url_name != "travel"
        if has_past and route.kwargs.get("store") == page.store.name:
            return address
    return page.link("overview")
