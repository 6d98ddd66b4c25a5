"""The viewer's language and time zone. They live in cookies, and hold for the console alone."""

from contextlib import suppress
from datetime import UTC, tzinfo
from urllib.parse import unquote

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils import timezone, translation
from django.views.decorators.http import require_POST

from console.http.middleware import Handler
from console.web.common.context import chosen, local_address
from memory.core.errors import InvalidInput
from memory.text.versions import parse_zone

CHOSEN_ZONE_COOKIE = "pastview_zone"
# Set by early.js.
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
    for cookie in (CHOSEN_ZONE_COOKIE, _BROWSER_ZONE_COOKIE):
        if name := request.COOKIES.get(cookie):
            with suppress(InvalidInput):
                return parse_zone(unquote(name))
    return UTC


@require_POST
@login_not_required
def preferences(request: HttpRequest) -> HttpResponse:
    """An empty choice goes back to the browser's."""
    form = request.POST
    response = HttpResponseRedirect(local_address(form.get("next", "")))
    choices = {
        "language": (settings.LANGUAGE_COOKIE_NAME, chosen(form, "language", dict(settings.LANGUAGES))),
        "zone": (CHOSEN_ZONE_COOKIE, parse_zone(form["zone"]).key if form.get("zone") else None),
    }
    for name, (cookie, value) in choices.items():
        if value:
            response.set_cookie(cookie, value, max_age=_COOKIE_SECONDS, samesite="Lax", httponly=True)
        elif name in form:
            response.delete_cookie(cookie)
    return response
