"""The pages that send a person to the identity provider, and log them in when they come back.

The secrets of an attempt are in a signed cookie that is named after its state. So each tab has its own, any server can
finish it, and a stranger who starts a login stores nothing on the server.
"""

from datetime import timedelta
from urllib.parse import parse_qsl, urlencode

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_GET

from console.http.address import server_url
from console.http.errors import status_of
from console.http.refusals import note_refusal
from console.sso.config import SsoConfig
from console.web.forms.base import ReturnForm
from memory.access.identities import NotAdmitted, admit
from memory.access.roles import Source
from memory.core.errors import Forbidden, NotFound, PastviewError
from memory.ledger.stores import store_names

_COOKIE_PREFIX = "pastview_sso_"
_ATTEMPT_LIFETIME = timedelta(minutes=15)
# Browsers drop a cookie of over 4 KB, and proxies refuse a request whose cookies are much longer than that together.
_LONGEST_RETURN_ADDRESS, _MOST_ATTEMPTS = 1000, 5


def redirect_uri(request: HttpRequest) -> str:
    return server_url(request) + reverse("sso_callback")


def start_address(request: HttpRequest, onward: str) -> str:
    """Return the address that starts a login. It has the callback's host, to which the cookie must belong.

    Pages link to it, because the Content-Security-Policy keeps a form from being redirected to the provider.
    """
    return f"{server_url(request)}{reverse('sso')}?{urlencode({'next': onward})}"


@require_GET
@login_not_required
def start(request: HttpRequest) -> HttpResponse:
    config, onward = _config(), ReturnForm(request.GET).return_address()
    from console.sso import provider

    try:
        address, attempt = provider.start_login(config, redirect_uri(request))
    except PastviewError as error:
        return _failure_page(request, error, onward)
    response = HttpResponseRedirect(address)
    for cookie in [name for name in request.COOKIES if name.startswith(_COOKIE_PREFIX)][: 1 - _MOST_ATTEMPTS]:
        response.delete_cookie(cookie, path=reverse("sso"))
    response.set_signed_cookie(
        _COOKIE_PREFIX + attempt.pop("state"),
        urlencode(attempt | {"next": onward if len(urlencode({"": onward})) <= _LONGEST_RETURN_ADDRESS else "/"}),
        max_age=_ATTEMPT_LIFETIME,
        path=reverse("sso"),
        secure=settings.BEHIND_TLS,
        httponly=True,
        # A strict cookie would not be sent when the provider's site redirects the browser here.
        samesite="Lax",
    )
    return response


@require_GET
@login_not_required
def callback(request: HttpRequest) -> HttpResponse:
    config, cookie = _config(), _COOKIE_PREFIX + request.GET.get("state", "")
    attempt = dict(parse_qsl(request.get_signed_cookie(cookie, "", max_age=_ATTEMPT_LIFETIME) or ""))
    onward = attempt.get("next", "/")
    try:
        _log_in(request, config, attempt)
        response: HttpResponse = HttpResponseRedirect(onward)
    except PastviewError as error:
        response = _failure_page(request, error, onward)
    if attempt:
        response.delete_cookie(cookie, path=reverse("sso"))
    return response


def _config() -> SsoConfig:
    if settings.SSO is None:
        raise NotFound("Single sign-on is not set up on this server.")
    return settings.SSO


def _log_in(request: HttpRequest, config: SsoConfig, attempt: dict[str, str]) -> None:
    from console.sso import provider

    if "error" in request.GET:
        raise provider.refusal(request.GET["error"])
    if not (attempt and request.GET.get("code")):
        raise Forbidden(provider.EXPIRED)
    person = provider.finish_login(config, attempt, request.GET["code"])
    store_ids = {name: store_id for store_id, name in store_names().items()}
    user = admit(person, config.rules, store_ids, token_days=config.token_days, address=request.META["REMOTE_ADDR"])
    auth.login(request, user)
    # A number of seconds would start again whenever the session is saved.
    request.session.set_expiry(timezone.now() + timedelta(hours=config.session_hours))


def _failure_page(request: HttpRequest, error: PastviewError, onward: str) -> HttpResponse:
    if not isinstance(error, NotAdmitted):
        # As a refusal, a failure of any kind is audited, but only once a minute.
        note_refusal(request, Forbidden(error.detail), None, Source.CONSOLE)
    context = {"detail": error.detail, "onward": onward, "again": start_address(request, onward)}
    return render(request, "admin/sso_failure.html", context, status=status_of(error))
