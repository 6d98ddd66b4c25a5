"""Adds two limits to uvicorn's HTTP protocol, and makes its shutdown gentler."""

import asyncio

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from console.runtime.application import SILENT_SECONDS

_MOST_HEAD_BYTES = 256 * 1024
# On a connection that looks idle, the next request may be on its way.
_LAST_REQUEST_SECONDS = 0.2


class HttpProtocol(HttpToolsProtocol):
    """Limits the size of a request's head, which is its first line and its headers, and the time that it may take."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._head_bytes = 0
        self._head_deadline: asyncio.TimerHandle | None = None
        self._expect_head()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_expecting_head()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._head_deadline:
            self._head_bytes += len(data)
            if self._head_bytes > _MOST_HEAD_BYTES and not self.transport.is_closing():
                self.send_400_response(f"The address and the headers are larger than {_MOST_HEAD_BYTES:,} bytes.")

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._expect_head()

    def on_headers_complete(self) -> None:
        self._stop_expecting_head()
        super().on_headers_complete()

    def shutdown(self) -> None:
        self.retire(_LAST_REQUEST_SECONDS)
        self.loop.call_later(_LAST_REQUEST_SECONDS, super().shutdown)

    def _expect_head(self) -> None:
        self._head_deadline = self._head_deadline or self.loop.call_later(SILENT_SECONDS, self.transport.close)

    def _stop_expecting_head(self) -> None:
        if self._head_deadline:
            self._head_deadline.cancel()
        self._head_deadline, self._head_bytes = None, 0
