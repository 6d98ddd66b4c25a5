from django.urls import include, path

from console.api.root import urlpatterns as api_patterns
from console.http.health import healthz
from console.metrics.endpoint import metrics

urlpatterns = [
    path("healthz", healthz),
    path("metrics", metrics),
    path("api/", include(api_patterns)),
    path("", include("console.web.urls")),
]
handler404 = "console.web.common.errors.page_not_found"
