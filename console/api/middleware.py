"""Sends API requests straight to their route, past the middleware for sessions, cookies and forms."""

from functools import lru_cache

from django.http import HttpRequest, HttpResponse, HttpResponseNotModified
from django.urls import resolve
from django.utils.http import parse_etags

from console.http.errors import MethodNotAllowed, error_response, explain
from console.http.middleware import Handler
from memory.text.encoding import sha256

# Django tries the routes one by one, while clients ask for the same few addresses again and again.
_cached_resolve = lru_cache(maxsize=1024)(resolve)
# Anyone can send an address of 64 KiB, and a cache full of those would take hundreds of megabytes.
_LONGEST_CACHED_PATH = 500


def serve_api(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        if not request.path_info.startswith(("/api/", "/mcp/", "/v1/")):
            return get_response(request)
        response = call_route(request)
        if request.method == "GET" and response.status_code == 200 and not response.streaming:
            return _apply_etag(request, response)
        return response

    return middleware


def call_route(request: HttpRequest) -> HttpResponse:
    """Return the response of the request's route, or that of the error which it raises."""
    try:
        path = request.path_info
        route = request.resolver_match = (_cached_resolve if len(path) <= _LONGEST_CACHED_PATH else resolve)(path)
        response: HttpResponse = route.func(request, *route.args, **route.kwargs)
    except Exception as error:
        return error_response(explain(request, error), request.path_info)
    if response.status_code == 405:
        allowed = response["Allow"]
        response = error_response(
            MethodNotAllowed(f"This route takes {allowed}, not {request.method}."), request.path_info
        )
        response["Allow"] = allowed
    return response


def _apply_etag(request: HttpRequest, response: HttpResponse) -> HttpResponse:
    """Add an ETag, and return 304 if the client has it. The route has already checked access and recorded the read."""
    if not response.has_header("ETag"):
        response["ETag"] = f'"{sha256(response.content)}"'
    if not (if_none_match := request.META.get("HTTP_IF_NONE_MATCH")):
        return response
    known = [tag.removeprefix("W/") for tag in parse_etags(if_none_match)]
    if "*" not in known and response["ETag"].removeprefix("W/") not in known:
        return response
    kept = {name: value for name, value in response.items() if name == "ETag" or name.startswith("Pastview-")}
    return HttpResponseNotModified(headers=kept)
