"""The ASGI application of a web worker. It receives and sends in the event loop, and runs Django in threads.

Django's own ASGI handler would start a new thread, with a new database connection, for each request.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from django.core.handlers.asgi import ASGIRequest
from django.core.handlers.base import BaseHandler
from django.db import connection
from django.http import HttpRequest, HttpResponse, HttpResponseBase, StreamingHttpResponse

from console.http.errors import error_response
from console.http.middleware import QUEUED_AT
from console.http.postponing import Postponed
from console.runtime.mcp_calls import session_queue
from console.runtime.threads import Pool, Pools
from memory.core.errors import InvalidInput, LimitExceeded
from memory.core.limits import LIMITS, MIB

Receive = Callable[[], Awaitable[Mapping[str, Any]]]
Send = Callable[[Mapping[str, Any]], Awaitable[None]]

SILENT_SECONDS = 120
"""How long a client may stay silent before its connection is closed."""
# Django enforces the limit itself, but does not count the files of a form.
_MOST_BODY_BYTES = 4 * LIMITS.request_bytes
_CHUNK_BYTES = MIB // 4


class _ClientGone(Exception):
    """The client has disconnected, or has stopped sending."""


class Application(BaseHandler):
    def __init__(self) -> None:
        self.load_middleware()
        self.pools = Pools()

    async def __call__(self, scope: Mapping[str, Any], receive: Receive, send: Send) -> None:
        with SpooledTemporaryFile(max_size=MIB) as body:
            try:
                request = await _receive_request(scope, receive, body)
                pool = self.pools.choose(request)
                response = await self._respond(request, pool, receive)
            except (InvalidInput, LimitExceeded) as error:
                response = error_response(error, scope["path"])
            except _ClientGone:
                response = HttpResponse(status=408, headers={"Connection": "close"})
        await send({"type": "http.response.start", "status": response.status_code, "headers": _headers(response)})
        if isinstance(response, StreamingHttpResponse):
            await _stream(response, pool, receive, send)
        else:
            await send({"type": "http.response.body", "body": response.getvalue()})

    async def _respond(self, request: HttpRequest, pool: Pool, receive: Receive) -> HttpResponseBase:
        request.META[QUEUED_AT] = time.monotonic()
        async with session_queue(request):
            while isinstance(response := await pool.run(self._call_django, request), Postponed):
                await _wait(response, receive)
                request.META[QUEUED_AT] = time.monotonic()
        return response

    def _call_django(self, request: HttpRequest) -> HttpResponseBase:
        response = self.get_response(request)
        # This is the part of Django's signals `request_started` and `request_finished` that Pastview needs.
        request.close()
        connection.close_if_unusable_or_obsolete()
        return response


async def _receive_request(scope: Mapping[str, Any], receive: Receive, body: IO[bytes]) -> HttpRequest:
    """Return the request once its whole body has arrived, so that a slow client never has a thread."""
    try:
        request = ASGIRequest(scope, body)
    except UnicodeDecodeError:
        raise InvalidInput("The address is not valid UTF-8.") from None
    announced = int(request.META.get("CONTENT_LENGTH") or 0)
    is_incomplete = announced > 0 or "HTTP_TRANSFER_ENCODING" in request.META
    while is_incomplete:
        if max(announced, body.tell()) > _MOST_BODY_BYTES:
            raise LimitExceeded("The request is larger than the limit of {limit:,} bytes.", limit=LIMITS.request_bytes)
        try:
            async with asyncio.timeout(SILENT_SECONDS):
                message = await receive()
        except TimeoutError:
            raise _ClientGone from None
        if message["type"] == "http.disconnect":
            raise _ClientGone
        body.write(message["body"])
        is_incomplete = message["more_body"]
    # Django checks its limit against this header, which a chunked request lacks.
    request.META["CONTENT_LENGTH"] = str(body.tell())
    body.seek(0)
    return request


async def _wait(postponed: Postponed, receive: Receive) -> None:
    """Wait until the postponed request is due again. Raise _ClientGone if its client disconnects first."""
    gone = asyncio.ensure_future(_disconnection(receive))
    try:
        events = [asyncio.wrap_future(postponed.until), gone]
        await asyncio.wait(events, timeout=postponed.seconds, return_when=asyncio.FIRST_COMPLETED)
        if gone.done():
            raise _ClientGone
    finally:
        gone.cancel()
        postponed.until.cancel()


async def _disconnection(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


async def _stream(response: StreamingHttpResponse, pool: Pool, receive: Receive, send: Send) -> None:
    """Send a download. It has a thread only while a chunk is made, so a client that stops reading keeps none."""
    parts, gone = iter(response), asyncio.ensure_future(_disconnection(receive))
    try:
        while not gone.done() and (chunk := await pool.run(_next_chunk, parts)):
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body"})
    finally:
        gone.cancel()
        await pool.run(response.close)


def _next_chunk(parts: Iterator[bytes]) -> bytes:
    chunk = bytearray()
    for part in parts:
        chunk += part
        if len(chunk) >= _CHUNK_BYTES:
            break
    return bytes(chunk)


def _headers(response: HttpResponseBase) -> list[tuple[bytes, bytes]]:
    cookies = [("Set-Cookie", cookie.OutputString()) for cookie in response.cookies.values()]
    return [(name.encode("ascii"), value.encode("latin-1")) for name, value in [*response.items(), *cookies]]
