"""Starts the processes of a server, restarts one that dies, and stops them in order."""

import logging
import multiprocessing
import sys
import time
from collections.abc import Callable
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any

from django.db import connection

from console.runtime import signals
from console.runtime.child import run_child
from console.runtime.shared import Shared

logger = logging.getLogger(__name__)

# A forked child starts at once and shares its parent's memory. On macOS, the system's libraries don't survive a fork.
START_METHOD = "fork" if sys.platform == "linux" else "spawn"
# A child that dies as soon as it has started is restarted no more often than this.
_RESTART_SECONDS = 1
_WAKE_SECONDS = 0.5


class Child:
    """A process that calls a function, which is given by its dotted name, with `shared` and further arguments."""

    def __init__(self, name: str, function: str, shared: Shared, *arguments: Any) -> None:
        self.name, self.arguments = name, arguments
        self._function, self._shared = function, shared
        self.start()

    def start(self) -> None:
        # A forked child must not inherit a database connection.
        connection.close()
        context: Any = multiprocessing.get_context(START_METHOD)
        self.process: BaseProcess = context.Process(
            target=run_child, args=[self._function, self._shared, *self.arguments], name=self.name
        )
        with signals.blocked():
            self.process.start()
        self._started_at = time.monotonic()

    def restart_if_dead(self) -> None:
        if (status := self.process.exitcode) is None or time.monotonic() < self._started_at + _RESTART_SECONDS:
            return
        ending = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        logger.warning("The %s %s, and is being restarted.", self.name, ending)
        self.start()


def supervise(
    children: list[Child], *, until: Callable[[], bool] = lambda: False, every: float = _WAKE_SECONDS
) -> None:
    """Restart each child that dies, until the server is told to stop or `until` returns True."""
    while not (signals.stopping.is_set() or until()):
        for child in children:
            child.restart_if_dead()
        living = [child.process.sentinel for child in children if child.process.is_alive()]
        wait(living, every if len(living) == len(children) else min(every, _RESTART_SECONDS / 10))


def stop(children: list[Child]) -> None:
    """Tell the children to finish their work, and wait until they have ended."""
    for child in children:
        child.process.terminate()
    for child in children:
        while child.process.is_alive():
            child.process.join(_WAKE_SECONDS)
