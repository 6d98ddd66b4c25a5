"""Repeats a postponed request as a web worker does, for requests that a test handles in its own process."""

from concurrent.futures import wait

from console.http.postponing import Postponed


def wait_in_thread(get_response):
    def middleware(request):
        while isinstance(response := get_response(request), Postponed):
            wait([response.until], response.seconds)
            response.until.cancel()
        return response

    return middleware
