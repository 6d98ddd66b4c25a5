"""Requests that wait for long, for a model or for a change, must not hold up the others."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol


class Host(Protocol):
    """Whoever runs the thread."""

    def stand_aside(self) -> None: ...

    def resume(self) -> None: ...


_thread = threading.local()
closing = threading.Event()
"""Set when the server stops, so that nobody goes on waiting."""


def set_host(host: Host) -> None:
    _thread.host = host


@contextmanager
def standing_aside() -> Iterator[None]:
    """The block must hold no lock and no transaction, since the thread may lose its database connection."""
    host: Host | None = getattr(_thread, "host", None)
    if host:
        host.stand_aside()
    try:
        yield
    finally:
        if host:
            host.resume()
