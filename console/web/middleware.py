"""Every page needs a login unless it opts out, and every failure becomes a page that explains it."""

from collections.abc import Callable
from typing import Any
from urllib.parse import urlencode

from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.urls import reverse
from django.utils.cache import patch_vary_headers
from django.utils.deprecation import MiddlewareMixin

from console.errors import MethodNotAllowed, error_response, explain
from console.web.errors import error_page
from console.web.pages import htmx


def _is_api(request: HttpRequest) -> bool:
    """The API checks its own tokens."""
    return request.path_info.startswith("/api/")


class ConsoleMiddleware(MiddlewareMixin):
    def process_view(self, request: HttpRequest, view: Callable[..., Any], *arguments: Any) -> HttpResponse | None:
        if _is_api(request) or not getattr(view, "login_required", True):
            return None
        try:
            if request.user.is_authenticated:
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
        explained = explain(request, error)
        return error_response(explained) if _is_api(request) else error_page(request, explained)

    def process_response(self, request: HttpRequest, response: HttpResponse) -> HttpResponse:
        if not _is_api(request):
            patch_vary_headers(response, ["HX-Request"])
        elif response.status_code == 405:
            allowed = response["Allow"]
            response = error_response(MethodNotAllowed(f"This route takes {allowed}, not {request.method}."))
            response["Allow"] = allowed
        return response
