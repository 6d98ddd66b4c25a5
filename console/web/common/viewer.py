"""The viewer's language and time zone. They are kept in cookies, and apply only to the console."""

from contextlib import suppress
from datetime import UTC, tzinfo
from functools import cache
from urllib.parse import unquote
from zoneinfo import available_timezones

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils import timezone, translation
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from console.http.middleware import Handler
from console.web.forms.base import ReturnForm
from console.web.forms.fields import ChoiceField, Label
from memory.core.errors import InvalidInput
from memory.text.versions import parse_zone

COOKIES = {"language": settings.LANGUAGE_COOKIE_NAME, "zone": "pastview_zone"}
_AUTOMATIC: dict[str, Label] = {"": _("Same as the browser")}
# static/pastview/js/early.js sets this cookie.
_BROWSER_ZONE_COOKIE = "pastview_browser_zone"
_COOKIE_SECONDS = 365 * 86_400


def localize(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        language = translation.get_language_from_request(request)
        with translation.override(language), timezone.override(_zone_of(request)):
            response = get_response(request)
        response.headers.setdefault("Content-Language", language)
        return response

    return middleware


def _zone_of(request: HttpRequest) -> tzinfo:
    for cookie in (COOKIES["zone"], _BROWSER_ZONE_COOKIE):
        if name := request.COOKIES.get(cookie):
            with suppress(InvalidInput):
                return parse_zone(unquote(name))
    return UTC


@cache
def time_zones() -> dict[str, Label]:
    return {zone: zone for zone in sorted(available_timezones()) if "/" in zone or zone == "UTC"}


class PreferencesForm(ReturnForm):
    """The viewer's preferences. It also sends the values that it showed, so that an old tab saves only its changes."""

    language = ChoiceField(_("Language"), _AUTOMATIC | dict(settings.LANGUAGES), show_hidden_initial=True)
    zone = ChoiceField(_("Time zone"), lambda: _AUTOMATIC | time_zones(), show_hidden_initial=True)


@require_POST
@login_not_required
def preferences(request: HttpRequest) -> HttpResponse:
    """Save the choices that changed. An empty choice means the browser's own setting."""
    form = PreferencesForm(request.POST)
    if not (data := form.valid_data()):
        raise InvalidInput("Choose a language and a time zone from the lists.")
    response = HttpResponseRedirect(form.return_address())
    for name in COOKIES.keys() & form.changed_data:
        if value := getattr(data, name):
            response.set_cookie(COOKIES[name], value, max_age=_COOKIE_SECONDS, samesite="Lax", httponly=True)
        else:
            response.delete_cookie(COOKIES[name])
    return response
