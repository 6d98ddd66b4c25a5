"""Adds two limits to uvicorn's HTTP protocol, serves two unusual kinds of client, and makes its shutdown gentler."""

import asyncio

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from console.runtime.application import SILENT_SECONDS

_MOST_HEAD_BYTES = 256 * 1024
# On a connection that looks idle, the next request may be on its way.
_LAST_REQUEST_SECONDS = 0.2


class _Parser(httptools.HttpRequestParser):
    """A parser that keeps the bytes after a head with an `Upgrade` header, which uvicorn would drop."""

    def __init__(self, protocol: "HttpProtocol") -> None:
        super().__init__(protocol)
        # As in uvicorn's own parser, bytes after a request with `Connection: close` are ignored.
        self.set_dangerous_leniencies(lenient_data_after_close=True)
        self.unparsed = b""

    def feed_data(self, data: bytes) -> None:  # type: ignore[override]
        try:
            super().feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self.unparsed = data[upgrade.args[0] :]


class HttpProtocol(HttpToolsProtocol):
    """Limits the size of a request's head, which is its first line and its headers, and the time that it may take.

    Java's client and `curl --http2` offer HTTP/2 in an `Upgrade` header, and the parser then skips the request's body.
    So such a request is parsed again without that header.
    """

    parser: _Parser

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.parser, self._head_to_parse_again = _Parser(self), b""
        self._head_bytes = 0
        self._head_deadline: asyncio.TimerHandle | None = None
        self._expect_head()

    def connection_lost(self, exc: Exception | None) -> None:
        self._stop_expecting_head()
        super().connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        while self._head_to_parse_again:
            again = self._head_to_parse_again + self.parser.unparsed
            self.parser, self._head_to_parse_again = _Parser(self), b""
            super().data_received(again)
        if self._head_deadline:
            self._head_bytes += len(data)
            if self._head_bytes > _MOST_HEAD_BYTES and not self.transport.is_closing():
                self.send_400_response(f"The address and the headers are larger than {_MOST_HEAD_BYTES:,} bytes.")

    def eof_received(self) -> bool:  # type: ignore[override]
        """Return whether to keep the connection open, to answer a client that has closed its side, as `nc` does."""
        # A long poll whose client closes its side counts as abandoned.
        cycle = self.cycle
        if cycle is None or cycle.more_body or cycle.response_complete or cycle.scope["path"].endswith("/feed"):
            return False
        cycle.keep_alive = False
        return True

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._expect_head()

    def on_headers_complete(self) -> None:
        self._stop_expecting_head()
        if self.parser.should_upgrade() and b"upgrade" in dict(self.headers):
            self._head_to_parse_again = self._head_without_upgrade()
        else:
            super().on_headers_complete()

    def on_message_complete(self) -> None:
        if not self._head_to_parse_again:
            super().on_message_complete()

    def shutdown(self) -> None:
        self.retire(_LAST_REQUEST_SECONDS)
        self.loop.call_later(_LAST_REQUEST_SECONDS, super().shutdown)

    def _head_without_upgrade(self) -> bytes:
        first_line = b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
        headers = [b"%s: %s" % (name, value) for name, value in self.headers if name != b"upgrade"]
        return b"\r\n".join([first_line, *headers, b"", b""])

    def _expect_head(self) -> None:
        self._head_deadline = self._head_deadline or self.loop.call_later(SILENT_SECONDS, self.transport.close)

    def _stop_expecting_head(self) -> None:
        if self._head_deadline:
            self._head_deadline.cancel()
        self._head_deadline, self._head_bytes = None, 0
