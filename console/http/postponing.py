"""Lets a request wait for an event without a thread."""

from concurrent.futures import Future

from django.http import HttpResponse


class Postponed(HttpResponse):
    """A response with which a view asks to be called again when a future completes, or else after some seconds.

    The client never gets this response. The same request passes through the middleware again, so its access is checked
    afresh, and the view finds whatever it left in `request.META`. See `console/runtime/application.py`.
    """

    status_code = 202

    def __init__(self, *, until: Future[None], seconds: float) -> None:
        super().__init__()
        self.until, self.seconds = until, seconds
