"""Require a login for every page that does not opt out, and turn every exception into an error page."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils.cache import patch_vary_headers
from django.utils.deprecation import MiddlewareMixin

from console.http.errors import explain
from console.http.middleware import set_actor
from console.http.proxy import proxy_user
from console.web.common.context import htmx
from console.web.common.errors import error_page
from memory.access.accounts import user_actor, vouched_user

_PROXY_USER_KEY = "proxy_user"


class ConsoleMiddleware(MiddlewareMixin):
    def process_view(self, request: HttpRequest, view: Callable[..., Any], *arguments: Any) -> HttpResponse | None:
        if not getattr(view, "login_required", True):
            return None
        try:
            _sync_proxy_login(request)
            if isinstance(request.user, User):
                set_actor(request, user_actor(request.user))
                return None
        except Exception as error:
            return self.process_exception(request, error)
        # A redirect would put the login form inside a fragment. A write is never replayed after the login.
        navigating = not htmx(request) or (htmx(request).boosted and request.method == "GET")
        page = request.get_full_path() if navigating else htmx(request).current_url_abs_path or "/"
        target = f"{reverse('login')}?{urlencode({'next': page})}"
        if htmx(request):
            return HttpResponse(status=401, headers={"HX-Redirect": target})
        return HttpResponseRedirect(target)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse:
        return error_page(request, explain(request, error))

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        patch_vary_headers(response, ["HX-Request"])
        return response


def _sync_proxy_login(request: HttpRequest) -> None:
    """Log in the user that a trusted proxy names in its header, and log them out when it stops naming them."""
    name, logged_in = proxy_user(request), request.session.get(_PROXY_USER_KEY, "")
    if name == logged_in and (not name or request.user.is_authenticated):
        return
    if request.user.is_authenticated:
        auth.logout(request)
    request.session.pop(_PROXY_USER_KEY, None)
    if name and settings.USER_HEADER:
        auth.login(request, vouched_user(name, address=request.META["REMOTE_ADDR"]))
        request.session[_PROXY_USER_KEY] = name
