"""Calls the methods of an object in another process of the same server.

The two processes share a pair of datagram sockets. For each call, the caller sends a new private connection through it.
So there is no address that another program could reach, and a call outlasts a restart of the process that answers it.
"""

import socket
import threading
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any


class NoAnswer(Exception):
    """The other process has died, or did not answer in time."""


class Remote:
    """The calling end. The other process passes its end of the socket pair to `answer_calls`."""

    def __init__(self, calls: socket.socket) -> None:
        self._calls = calls

    def call(self, method: str, *arguments: Any, timeout: float, **options: Any) -> Any:
        """Return the method's result, or raise its exception."""
        ours, theirs = Pipe()
        try:
            with ours:
                with theirs:
                    self._calls.settimeout(timeout)
                    socket.send_fds(self._calls, [b"!"], [theirs.fileno()])
                ours.send((method, arguments, options))
                if not ours.poll(timeout):
                    raise NoAnswer
                result, error = ours.recv()
        except (OSError, EOFError) as failure:
            raise NoAnswer from failure
        if error:
            raise error
        return result


def answer_calls(calls: socket.socket, target: object) -> None:
    """Start a thread that runs the calls of a `Remote` on `target`, each in a thread of its own."""

    def accept() -> None:
        while True:
            for descriptor in socket.recv_fds(calls, 1, 1)[1]:
                threading.Thread(target=_answer, args=[Connection(descriptor), target], daemon=True).start()

    threading.Thread(target=accept, name="Calls", daemon=True).start()


def _answer(caller: Connection, target: object) -> None:
    # The caller may have given up or died.
    with caller, suppress(OSError, EOFError):
        method, arguments, options = caller.recv()
        try:
            answer: tuple[object, Exception | None] = (getattr(target, method)(*arguments, **options), None)
        except Exception as error:
            answer = (None, error)
        caller.send(answer)
