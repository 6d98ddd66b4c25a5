"""The middleware that refuses a request which has queued for too long, and ends its access check with it."""

from django.http import HttpRequest, HttpResponse

from console.http.errors import error_response
from console.http.middleware import Handler
from console.runtime.threads import seconds_queued
from memory.core import waiting
from memory.core.errors import Unavailable
from memory.core.limits import LIMITS


def limit_waits(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponse:
        # Otherwise each request in a long queue would wait out its own lock timeout, one after another.
        if seconds_queued() > LIMITS.wait_seconds:
            return error_response(Unavailable("The server was too busy to start this request. Try again later."))
        try:
            return get_response(request)
        finally:
            waiting.set_access_check(None)

    return middleware
