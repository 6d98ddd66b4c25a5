"""The threads that serve requests."""

import logging
import threading
import time
from collections import deque
from queue import SimpleQueue
from typing import Protocol

logger = logging.getLogger(__name__)


class Task(Protocol):
    def service(self) -> None: ...

    def cancel(self) -> None: ...


class Dispatcher:
    """Stands in for waitress's, which takes its threads in turn.

    This one reuses the thread that rested last. Its database connection has the statements prepared and its
    caches warm, and a quiet server opens few connections.
    """

    def __init__(self, most_threads: int) -> None:
        self._lock, self._most = threading.Lock(), most_threads
        self._resting: list[SimpleQueue[Task]] = []
        self._waiting: deque[Task] = deque()
        self._threads, self._closed = 0, False

    def add_task(self, task: Task) -> None:
        with self._lock:
            if self._closed or (not self._resting and self._threads == self._most):
                self._waiting.append(task)
            elif self._resting:
                self._resting.pop().put(task)
            else:
                threading.Thread(target=self._work, args=[task], name="Request", daemon=True).start()
                self._threads += 1

    def shutdown(self, timeout: float) -> None:
        """Let running requests finish, and start no other."""
        self._closed, deadline = True, time.monotonic() + timeout
        while len(self._resting) < self._threads and time.monotonic() < deadline:
            time.sleep(0.02)
        while self._waiting:
            self._waiting.popleft().cancel()

    def _work(self, task: Task) -> None:
        inbox: SimpleQueue[Task] = SimpleQueue()
        while True:
            try:
                task.service()
            except BaseException:
                logger.exception("A request could not be served")
            with self._lock:
                if self._waiting and not self._closed:
                    inbox.put(self._waiting.popleft())
                else:
                    self._resting.append(inbox)
            task = inbox.get()
