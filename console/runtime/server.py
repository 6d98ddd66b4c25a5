"""The HTTP server, in a thread of the `serve` process."""

import ipaddress
import os
import selectors
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from waitress import wasyncore
from waitress.server import create_server

from console.runtime.threads import Pools
from memory.core import waiting
from memory.core.errors import InvalidInput, Unavailable
from memory.core.limits import LIMITS
from memory.disk.locks import allow_descriptors

_FINISH_SECONDS = 30
# A connection that was used more recently than this may have its next request on the way.
_IDLE_SECONDS = 0.2


class HttpServer:
    def __init__(self, host: str, port: int) -> None:
        """Bind the port at once, so that a port in use is reported before anything else is done."""
        if not 0 <= port <= 65535:
            raise InvalidInput(f"{port} is not a port number.")
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            self._socket = socket.create_server((host, port), family=family, backlog=1024)
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise Unavailable(f"Can't listen on {host} port {port}: {cause}. Choose with --host and --port.") from error
        address, port = self._socket.getsockname()[:2]
        if not ipaddress.ip_address(address).is_loopback and not settings.NAMED_HOSTS:
            self._socket.close()
            raise InvalidInput(
                f"{host} can be reached from other machines. Name the hosts that they will ask for in "
                "PASTVIEW_ALLOWED_HOSTS, or set PASTVIEW_PUBLIC_URL."
            )
        if ipaddress.ip_address(address).is_unspecified:
            host = "127.0.0.1" if family == socket.AF_INET else "::1"
        host = f"[{host}]" if ":" in host else host
        settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, host]
        self.url = f"http://{host}:{port}"

    @contextmanager
    def running(self) -> Iterator[None]:
        allow_descriptors(0)
        dispatcher = Pools()
        server = create_server(
            get_wsgi_application(),
            sockets=[self._socket],
            _dispatcher=dispatcher,  # type: ignore[arg-type]
            ident="Pastview",
            # console/http/proxy.py handles these headers, because it can trust whole networks of proxies.
            clear_untrusted_proxy_headers=False,
            # select() fails once a large batch's locks have pushed descriptors past 1,024.
            asyncore_use_poll=True,
            # Even when the most clients allowed are waiting on the feed, as many others can connect.
            connection_limit=2 * LIMITS.waiting_clients + 100,
            # Higher than Pastview's limit, so that a large request gets the API's JSON error rather than waitress's.
            max_request_body_size=LIMITS.request_bytes * 4,
            # A download is spooled to a temporary file. Otherwise a client that stops reading would keep its thread.
            outbuf_high_watermark=sys.maxsize,
        )
        threading.Thread(target=server.run, name="HTTP", daemon=True).start()
        try:
            yield
        finally:
            waiting.closing.set()
            deadline = time.monotonic() + _FINISH_SECONDS
            _wind_down(server, deadline)
            dispatcher.shutdown(deadline - time.monotonic())


def _wind_down(server: Any, deadline: float) -> None:
    """Refuse new connections, so that a proxy tries another server, and answer the requests on the open ones."""
    done = threading.Event()

    def sweep() -> None:
        if server.accepting:
            with selectors.DefaultSelector() as arrivals:
                arrivals.register(server.socket, selectors.EVENT_READ)
                while arrivals.select(0) and time.monotonic() < deadline:
                    server.handle_accept()
            # `server.close()` would also close the trigger with which finished responses wake the server's loop.
            wasyncore.dispatcher.close(server)
        for channel in list(server.active_channels.values()):
            for request in list(channel.requests):
                request.headers["CONNECTION"] = "close"
            busy = channel.requests or channel.request or channel.total_outbufs_len
            if not busy and time.time() - channel.last_activity > _IDLE_SECONDS:
                channel.handle_close()
        if not server.active_channels:
            done.set()

    while time.monotonic() < deadline and not done.wait(0.005):
        # The trigger runs `sweep` in the thread that owns the connections.
        server.trigger.pull_trigger(sweep)
