"""The threads that serve requests."""

import logging
import threading
import time
from collections import deque
from queue import SimpleQueue
from typing import Protocol

from django.db import connection

from memory import waiting

logger = logging.getLogger(__name__)

# Threads that stand aside beyond these give up their database connections, of which there are few.
_CONNECTED_ASIDE = 8
# One change can wake a thousand waiting requests, and they take turns in these few places.
_RESUMED_AT_ONCE = 3


class Task(Protocol):
    def service(self) -> None: ...

    def cancel(self) -> None: ...


class Dispatcher:
    """Stands in for waitress's, which takes its threads in turn.

    This one reuses the thread that rested last. Its database connection has the statements prepared and its
    caches warm, and a quiet server opens few connections. A request that stands aside frees its place for good.
    """

    def __init__(self, most_threads: int) -> None:
        self._lock, self._most = threading.Lock(), most_threads
        self._resting: list[SimpleQueue[Task]] = []
        self._waiting: deque[Task] = deque()
        self._working, self._aside, self._closed = 0, set[int](), False
        self._turns = threading.Semaphore(_RESUMED_AT_ONCE)

    def add_task(self, task: Task) -> None:
        with self._lock:
            self._waiting.append(task)
            self._hand_out()

    def shutdown(self, timeout: float) -> None:
        """Let running requests finish, and start no other."""
        self._closed, deadline = True, time.monotonic() + timeout
        while (self._working or self._aside) and time.monotonic() < deadline:
            time.sleep(0.02)
        while self._waiting:
            self._waiting.popleft().cancel()

    def stand_aside(self) -> None:
        with self._lock:
            self._free_place()
            self._aside.add(threading.get_ident())
            crowded = len(self._aside) > _CONNECTED_ASIDE
            self._hand_out()
        if crowded:
            connection.close()

    def resume(self) -> None:
        self._turns.acquire()

    def _free_place(self) -> None:
        if threading.get_ident() in self._aside:
            self._aside.remove(threading.get_ident())
            self._turns.release()
        else:
            self._working -= 1

    def _hand_out(self) -> None:
        while self._waiting and self._working < self._most and not self._closed:
            task = self._waiting.popleft()
            self._working += 1
            if self._resting:
                self._resting.pop().put(task)
            else:
                threading.Thread(target=self._work, args=[task], name="Request", daemon=True).start()

    def _work(self, task: Task) -> None:
        waiting.set_host(self)
        inbox: SimpleQueue[Task] = SimpleQueue()
        while True:
            try:
                task.service()
            except BaseException:
                logger.exception("A request could not be served")
            with self._lock:
                self._free_place()
                if needed := len(self._resting) + self._working < self._most:
                    self._resting.append(inbox)
                self._hand_out()
            if not needed:
                return connection.close()
            task = inbox.get()
