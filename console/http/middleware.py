"""The middleware around every request: response headers, the log line and metrics, and the limit on queueing."""

import logging
import time
from collections.abc import Callable

from django.core.exceptions import DisallowedHost
from django.http import HttpRequest, HttpResponse, HttpResponseBadRequest
from django.http.request import split_domain_port

from console.http import anthropic_errors
from console.http.errors import error_response
from console.http.logs import current_request_id, request_id
from console.http.postponing import Postponed
from console.metrics.requests import count_request
from memory.access.roles import Actor
from memory.core import waiting
from memory.core.errors import Unavailable
from memory.core.limits import LIMITS
from memory.core.networks import parse_address

Handler = Callable[[HttpRequest], HttpResponse]
# Log pipelines select the request lines by this documented name.
logger = logging.getLogger("console.middleware")

# Memory text is untrusted: even if some escaped the sanitizer, it could run nothing and fetch nothing.
_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_MONITORING_PATHS = ("/healthz", "/metrics")
_METHODS = ("GET", "HEAD", "POST", "DELETE")
_ACTOR = "pastview.actor"
_STORE_NAME = "pastview.store_name"
_STARTED = "pastview.started"
QUEUED_AT = "pastview.queued_at"
"""The key in `request.META` of the time at which the request began to wait for a thread."""


def set_actor(request: HttpRequest, actor: Actor) -> None:
    request.META[_ACTOR] = actor


def actor_of(request: HttpRequest) -> Actor | None:
    return request.META.get(_ACTOR)


def set_store_name(request: HttpRequest, name: str) -> None:
    """Name the store for the log and the metrics, if the request's address has only its id."""
    request.META[_STORE_NAME] = name


def store_name_of(request: HttpRequest) -> str:
    """Return the name of the store that the request is about, which may not exist, or ""."""
    in_address = request.resolver_match.kwargs.get("store", "") if request.resolver_match else ""
    return str(request.META.get(_STORE_NAME, in_address))


def _host_is_ip_address(request: HttpRequest) -> bool:
    """Return whether the Host header is an IP address, as load balancers and Prometheus send it."""
    return parse_address(split_domain_port(request.META.get("HTTP_HOST", ""))[0].strip("[]")) is not None


def stamp_response(get_response: Handler) -> Handler:
    """Refuse an unknown host name, and add the request's id and the security and cache headers to each response."""

    def middleware(request: HttpRequest) -> HttpResponse:
        try:
            if not (request.path_info in _MONITORING_PATHS and _host_is_ip_address(request)):
                request.get_host()
        except DisallowedHost:
            return HttpResponseBadRequest("Add this host name to PASTVIEW_ALLOWED_HOSTS.", content_type="text/plain")
        response = get_response(request)
        response["X-Request-ID"] = request_id(request)
        if request.path_info.startswith(anthropic_errors.API_PREFIX):
            response["Request-ID"] = request_id(request)
        response["Content-Security-Policy"] = _CONTENT_SECURITY_POLICY
        response["Cache-Control"] = "private, no-cache" if response.has_header("ETag") else "no-store"
        # Without a length, the server has to close the connection after each response.
        if not response.streaming and response.status_code != 304:
            response["Content-Length"] = len(response.content)
        return response

    return middleware


def observe_request(get_response: Handler) -> Handler:
    """Log and count each request by its route's pattern, because its URL can contain a query, a path or a secret."""

    def middleware(request: HttpRequest) -> HttpResponse:
        started = request.META.setdefault(_STARTED, time.perf_counter())
        earlier = current_request_id.set(request_id(request))
        try:
            response = get_response(request)
            if isinstance(response, Postponed):
                return response
            seconds, status, match = time.perf_counter() - started, response.status_code, request.resolver_match
            method = request.method if request.method and request.method in _METHODS else "other"
            route = f"/{match.route}" if match else "none"
            store = store_name_of(request) if status < 300 else None
            count_request(method, route, status, seconds, store)
            if logger.isEnabledFor(logging.INFO) and not (request.path_info in _MONITORING_PATHS and status == 200):
                actor = actor_of(request)
                about = {"method": method, "route": route, "status": status, "ms": round(seconds * 1000, 1)}
                who = {"store": store, "actor": actor and actor.reference, "address": request.META.get("REMOTE_ADDR")}
                logger.info("Request", extra={"fields": about | who})
            return response
        finally:
            current_request_id.reset(earlier)

    return middleware


def limit_waits(get_response: Handler) -> Handler:
    """Refuse a request that has queued for too long, and clear each request's access check when it ends."""

    def middleware(request: HttpRequest) -> HttpResponse:
        # Otherwise each request in a long queue would wait out its own lock timeout, one after another.
        if QUEUED_AT in request.META and time.monotonic() - request.META[QUEUED_AT] > LIMITS.wait_seconds:
            return error_response(
                Unavailable("The server was too busy to start this request. Try again later."), request.path_info
            )
        try:
            return get_response(request)
        finally:
            waiting.set_access_check(None)

    return middleware
