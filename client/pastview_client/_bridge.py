"""Runs the client's synchronous code in an event loop, without blocking it and without threads.

Each call runs in a greenlet. Where the code would wait, `AsyncTransport` suspends the greenlet and awaits instead.
"""

from collections.abc import AsyncGenerator, Callable, Coroutine, Iterator
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import anyio
import httpx2
from greenback import await_, with_portal_run_sync

from pastview_client.transport import Transport

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
_END: Any = object()


def awaited(
    method: Callable[Concatenate[Any, Arguments], Result],
) -> Callable[Concatenate[Any, Arguments], Coroutine[Any, Any, Result]]:
    """Return the async form of a method, for a class that keeps the method's object as `_sync`."""

    @wraps(method)
    async def call(self: Any, /, *arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        return await with_portal_run_sync(lambda: method(self._sync, *arguments, **options))

    return call


def iterated(
    method: Callable[Concatenate[Any, Arguments], Iterator[Result]],
) -> Callable[Concatenate[Any, Arguments], AsyncGenerator[Result, None]]:
    """Return the async form of a method that returns a generator. See `awaited`."""

    @wraps(method)
    async def iterate(
        self: Any, /, *arguments: Arguments.args, **options: Arguments.kwargs
    ) -> AsyncGenerator[Result, None]:
        generator: Any = await awaited(method)(self, *arguments, **options)
        try:
            while (item := await with_portal_run_sync(next, generator, _END)) is not _END:
                yield item
        finally:
            await with_portal_run_sync(generator.close)

    return iterate


class AsyncTransport(Transport):
    """A transport that awaits wherever `Transport` blocks. It works only inside `awaited` and `iterated`."""

    _http_class = httpx2.AsyncClient

    def __init__(self, *settings: Any) -> None:
        super().__init__(*settings)
        self._settings = settings
        self._blocking: Transport | None = None

    def blocking(self) -> Transport:
        """Return a transport with the same settings for code that runs in threads. It closes with this one."""
        self._blocking = self._blocking or Transport(*self._settings)
        return self._blocking

    def close(self) -> None:
        if self._blocking:
            self._blocking.close()
        await_(self._http.aclose())

    def _exchange(self, request: httpx2.Request, stream: bool) -> httpx2.Response:
        response: httpx2.Response = await_(self._http.send(request, stream=stream))
        if not response.is_success:
            await_(response.aread())
        return response

    def _chunks(self, response: httpx2.Response) -> Iterator[bytes]:
        chunks = response.aiter_bytes()
        while (chunk := await_(anext(chunks, None))) is not None:
            yield chunk

    def _release(self, response: httpx2.Response) -> None:
        await_(response.aclose())

    def _pause(self, seconds: float) -> None:
        await_(anyio.sleep(seconds))
