"""What happens around every request: its id, the headers of its response, its log line and its metrics."""

import logging
import secrets
import time
from collections.abc import Callable

from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.http.request import split_domain_port

from console.http.logs import current_request_id
from console.metrics.requests import count_request
from memory.access.roles import Actor
from memory.core.networks import parse_address

Handler = Callable[[HttpRequest], HttpResponse]
# Log pipelines select the request lines by this documented name.
logger = logging.getLogger("console.middleware")

# Memory text is untrusted: even if some escaped the sanitizer, it could run nothing and fetch nothing.
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_FOR_MONITORS = ("/healthz", "/metrics")
_METHODS = ("GET", "HEAD", "POST", "DELETE")
_ACTOR = "pastview.actor"


def request_id(request: HttpRequest) -> str:
    return str(request.META.setdefault("pastview.request_id", secrets.token_hex(6)))


def set_actor(request: HttpRequest, actor: Actor) -> None:
    request.META[_ACTOR] = actor


def actor_of(request: HttpRequest) -> Actor | None:
    return request.META.get(_ACTOR)


def _is_called_by_address(request: HttpRequest) -> bool:
    """As load balancers and Prometheus do."""
    return parse_address(split_domain_port(request.META.get("HTTP_HOST", ""))[0].strip("[]")) is not None


def stamp_response(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        try:
            if not (request.path_info in _FOR_MONITORS and _is_called_by_address(request)):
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


def observe_request(get_response: Handler) -> Handler:
    """It goes by the route's pattern, since an address can hold a query, a path or a secret."""

    def middleware(request: HttpRequest) -> HttpResponse:
        started, earlier = time.perf_counter(), current_request_id.set(request_id(request))
        try:
            response = get_response(request)
            seconds, status, match = time.perf_counter() - started, response.status_code, request.resolver_match
            method = request.method if request.method and request.method in _METHODS else "other"
            route = f"/{match.route}" if match else "none"
            store = match.kwargs.get("store") if match and status < 300 else None
            count_request(method, route, status, seconds, store)
            if logger.isEnabledFor(logging.INFO) and not (request.path_info in _FOR_MONITORS and status == 200):
                actor = actor_of(request)
                about = {"method": method, "route": route, "status": status, "ms": round(seconds * 1000, 1)}
                who = {"store": store, "actor": actor and actor.reference, "address": request.META.get("REMOTE_ADDR")}
                logger.info("Request", extra={"fields": about | who})
            return response
        finally:
            current_request_id.reset(earlier)

    return middleware
