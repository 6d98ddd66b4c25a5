"""Headers that every response carries."""

import secrets
from collections.abc import Callable

from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest

Handler = Callable[[HttpRequest], HttpResponse]

# Memory text is untrusted: even if some escaped the sanitizer, it could run nothing and fetch nothing.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)


def request_id(request: HttpRequest) -> str:
    return str(request.META.setdefault("pastview.request_id", secrets.token_hex(6)))


def stamp_response(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        try:
            request.get_host()
        except DisallowedHost:
            return HttpResponseBadRequest("Add this host name to PASTVIEW_ALLOWED_HOSTS.", content_type="text/plain")
        response = get_response(request)
        response["X-Request-ID"] = request_id(request)
        response["Content-Security-Policy"] = _POLICY
        response["Cache-Control"] = "private, no-cache" if response.has_header("ETag") else "no-store"
        # Without a length, the server has to close the connection after each response.
        if not response.streaming and response.status_code != 304:
            response["Content-Length"] = len(response.content)
        return response

    return middleware
