"""GET /healthz, for supervisors and load balancers."""

import threading

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, JsonResponse

from console.database import requirements
from console.http.errors import error_response, explain
from memory.core.errors import Unavailable

starting = threading.Event()
"""Set while `serve` is still making its first scans."""


@login_not_required
def healthz(request: HttpRequest) -> JsonResponse:
    if starting.is_set():
        return error_response(Unavailable("The first scans have not finished."))
    try:
        requirements.postgres_version()
    except Exception as error:
        return error_response(explain(request, error))
    return JsonResponse({"status": "ok"})
