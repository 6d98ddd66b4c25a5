from django.http import HttpRequest, HttpResponse
from django.urls import include, path

from console.api.root import urlpatterns as api_patterns
from console.http.health import healthz
from console.metrics.endpoint import metrics


def mcp(request: HttpRequest, store: str) -> HttpResponse:
    # Imported here, so that a server whose agents don't use MCP never loads the client's code.
    from console.mcp.endpoint import serve

    return serve(request, store)


urlpatterns = [
    path("healthz", healthz),
    path("metrics", metrics),
    path("api/", include(api_patterns)),
    path("mcp/<store>", mcp),
    path("mcp/<store>/", mcp),
    path("v1/", include("console.api.memory_stores.urls")),
    path("", include("console.web.urls")),
]
handler404 = "console.web.common.errors.page_not_found"
