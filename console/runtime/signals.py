"""Ends a command on Ctrl-C, on SIGTERM or when its terminal closes, so that the embedded database stops with it."""

import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.conf import settings

from console.database.embedded import embedded_server

# One signal can arrive twice: `make` passes on a SIGTERM that its whole group got, and a shell passes on SIGHUP.
_DUPLICATE_SECONDS = 1
_WAKE_SECONDS = 0.5
_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
stopping = threading.Event()
"""Set by the first signal after `stop_on_signals`."""


class _Interrupted(KeyboardInterrupt):
    """A signal ended the command. As a KeyboardInterrupt, it makes psycopg cancel the statement that is running."""

    def __init__(self, number: int) -> None:
        self.exit_status = 128 + number


class _Handler:
    def __init__(self) -> None:
        self.interrupts = True
        self._first_at: float | None = None
        self._second_signal = 0
        self._got_second_signal = threading.Event()

    def install(self) -> None:
        # Started now, because the second signal may come during the exit, when no thread can be started.
        threading.Thread(target=self._exit_on_second_signal, name="Forced exit", daemon=True).start()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._handle)
        # Under `nohup`, SIGHUP is ignored, and must stay ignored.
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            signal.signal(signal.SIGHUP, self._handle)

    def _handle(self, number: int, frame: object) -> None:
        if self._first_at is None:
            self._first_at = time.monotonic()
            if self.interrupts:
                raise _Interrupted(number)
            stopping.set()
        elif not self._second_signal and time.monotonic() - self._first_at > _DUPLICATE_SECONDS:
            self._second_signal = number
            self._got_second_signal.set()

    def _exit_on_second_signal(self) -> None:
        self._got_second_signal.wait()
        try:
            for child in multiprocessing.active_children():
                child.kill()
                child.join()
            embedded_server(settings.HOME).leave()
        finally:
            os._exit(128 + self._second_signal)


_handler = _Handler()


@contextmanager
def exiting_on_signals() -> Iterator[None]:
    """Make the first signal interrupt the `with` block, as an exception does, and a later one exit at once."""
    _handler.install()
    try:
        yield
    except _Interrupted as interruption:
        sys.exit(interruption.exit_status)
    finally:
        # What is left is stopping the database, which must not be interrupted.
        stop_on_signals()


def wait_until_stopping() -> None:
    # Only the main thread runs a signal's handler, and a signal that reaches another thread does not wake it.
    while not stopping.wait(_WAKE_SECONDS):
        pass


def stop_on_signals() -> None:
    """Make the first signal set `stopping`, and no longer interrupt the command."""
    _handler.interrupts = False


@contextmanager
def blocked() -> Iterator[None]:
    """Delay signals while a child is started. The child gets its own only after `stop_when_terminated`."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def stop_when_terminated() -> None:
    """In a child of the supervisor, make SIGTERM set `stopping`. The terminal's signals are left to the supervisor."""
    signal.signal(signal.SIGTERM, lambda number, frame: stopping.set())
    # Unlike an ignored signal, a handler is not inherited by the programs that this process starts.
    for number in _SIGNALS - {signal.SIGTERM}:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, frame: None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
