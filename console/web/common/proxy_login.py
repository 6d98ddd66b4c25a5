"""Signing in through a trusted proxy's header."""

from django.conf import settings
from django.contrib import auth
from django.http import HttpRequest

from console.http.proxy import proxy_user
from memory.access.accounts import vouched_user

_VOUCHED_NAME = "proxy_user"


def follow_the_proxy(request: HttpRequest) -> None:
    """Such a login lasts only while the proxy gives the same name."""
    name, known = proxy_user(request), request.session.get(_VOUCHED_NAME, "")
    if name == known and (not name or request.user.is_authenticated):
        return
    if request.user.is_authenticated:
        auth.logout(request)
    request.session.pop(_VOUCHED_NAME, None)
    if name and settings.USER_HEADER:
        auth.login(request, vouched_user(name, address=request.META["REMOTE_ADDR"]))
        request.session[_VOUCHED_NAME] = name
