"""GET /healthz, for supervisors and load balancers."""

from collections.abc import Callable

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, JsonResponse

from console.database import requirements
from console.http.errors import error_response, explain
from memory.core.errors import Unavailable

is_starting: Callable[[], bool] = lambda: False  # noqa: E731
"""Returns whether `serve` is still making its first scans. A web worker replaces it."""


@login_not_required
def healthz(request: HttpRequest) -> JsonResponse:
    if is_starting():
        return error_response(Unavailable("The first scans have not finished."))
    try:
        requirements.postgres_version()
    except Exception as error:
        return error_response(explain(request, error))
    return JsonResponse({"status": "ok"})
