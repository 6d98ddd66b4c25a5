"""API requests go straight to their route. They carry a token, and need nothing of sessions, cookies and forms."""

from django.http import HttpRequest, HttpResponse
from django.urls import resolve

from console.errors import MethodNotAllowed, error_response, explain
from console.middleware import Handler


def serve_api(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        if not request.path_info.startswith("/api/"):
            return get_response(request)
        try:
            route = request.resolver_match = resolve(request.path_info)
            response: HttpResponse = route.func(request, *route.args, **route.kwargs)
        except Exception as error:
            return error_response(explain(request, error))
        if response.status_code == 405:
            allowed = response["Allow"]
            response = error_response(MethodNotAllowed(f"This route takes {allowed}, not {request.method}."))
            response["Allow"] = allowed
        return response

    return middleware
