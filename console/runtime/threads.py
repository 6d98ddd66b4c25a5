"""The threads that serve requests."""

import logging
import threading
import time
from collections import deque
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from queue import SimpleQueue
from typing import Any, NamedTuple, Protocol

from django.db import connection

from memory.core import waiting
from memory.core.limits import LIMITS

logger = logging.getLogger(__name__)

# Only this many requests in a long wait keep their database connections, which are scarce. The others close theirs.
_CONNECTED_IN_LONG_WAIT = 4
# One change can wake a thousand waiting requests. Only this many of them run at a time.
_RESUMED_AT_ONCE = 3
# A lock that has kept a request waiting for this long is not about to be released.
_STUCK_SECONDS = 2
_thread = threading.local()


def seconds_queued() -> float:
    """Return how long the current request waited for its thread."""
    return getattr(_thread, "seconds_queued", 0)


class Task(Protocol):
    def service(self) -> None: ...

    def cancel(self) -> None: ...


class _Queued(NamedTuple):
    task: Task
    since: float


class Pools:
    """Replaces waitress's dispatcher with separate threads for health checks, reads and writes.

    That way, waiting writes can't delay reads, and nothing delays a health check.
    """

    def __init__(self) -> None:
        self._health, self._reads, self._writes = Dispatcher(1), Dispatcher(12, reserved=4), Dispatcher(8)

    def add_task(self, channel: Any) -> None:
        request = channel.requests[0]
        # A request that could not be parsed has no method, and its refusal is quick.
        if request.error or request.command in ("GET", "HEAD"):
            is_check = not request.error and request.path == "/healthz"
            (self._health if is_check else self._reads).add_task(channel)
        else:
            self._writes.add_task(channel)

    def shutdown(self, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        for pool in (self._writes, self._reads, self._health):
            pool.shutdown(deadline - time.monotonic())


class Dispatcher:
    """A pool of request threads that reuses the thread that became idle last, whereas waitress rotates them.

    That thread's database connection has prepared statements and warm caches, and a quiet server opens few connections.
    A request that starts a long wait stops counting towards the thread limit, even after it resumes.
    """

    def __init__(self, most_threads: int, *, reserved: int = 0) -> None:
        """Keep `reserved` threads from waiting long for a lock, so that they can serve requests that need none."""
        self._lock, self._most, self._reserved = threading.Lock(), most_threads, reserved
        self._resting: list[SimpleQueue[_Queued]] = []
        self._waiting: deque[_Queued] = deque()
        self._lock_waits: list[tuple[Hashable, float]] = []
        self._working, self._in_long_wait, self._closed = 0, set[int](), False
        self._turns = threading.Semaphore(_RESUMED_AT_ONCE)

    def add_task(self, task: Task) -> None:
        with self._lock:
            self._waiting.append(_Queued(task, time.monotonic()))
            self._hand_out()

    def shutdown(self, timeout: float) -> None:
        """Let running requests finish, and start no other."""
        self._closed, deadline = True, time.monotonic() + timeout
        while (self._working or self._in_long_wait) and time.monotonic() < deadline:
            time.sleep(0.02)
        while self._waiting:
            self._waiting.popleft().task.cancel()

    def begin_long_wait(self) -> None:
        with self._lock:
            self._free_place()
            self._in_long_wait.add(threading.get_ident())
            crowded = len(self._in_long_wait) > _CONNECTED_IN_LONG_WAIT
            self._hand_out()
        if crowded:
            connection.close()

    def resume(self) -> None:
        self._turns.acquire()

    @contextmanager
    def waiting_for(self, lock: Hashable) -> Iterator[float]:
        """Yield the timeout for a wait on `lock`: the usual one, or a short one if it would take a reserved thread."""
        now = time.monotonic()
        with self._lock:
            if self._reserved and len(self._lock_waits) >= self._most - self._reserved:
                first = min((since for other, since in self._lock_waits if other == lock), default=now)
                short_timeout = max(0, first + _STUCK_SECONDS - now)
            else:
                short_timeout = None
                self._lock_waits.append((lock, now))
        if short_timeout is not None:
            yield min(short_timeout, LIMITS.wait_seconds)
            return
        try:
            yield LIMITS.wait_seconds
        finally:
            with self._lock:
                self._lock_waits.remove((lock, now))

    def _free_place(self) -> None:
        if threading.get_ident() in self._in_long_wait:
            self._in_long_wait.remove(threading.get_ident())
            self._turns.release()
        else:
            self._working -= 1

    def _hand_out(self) -> None:
        while self._waiting and self._working < self._most and not self._closed:
            queued = self._waiting.popleft()
            self._working += 1
            if self._resting:
                self._resting.pop().put(queued)
            else:
                threading.Thread(target=self._work, args=[queued], name="Request", daemon=True).start()

    def _work(self, queued: _Queued) -> None:
        waiting.set_thread_pool(self)
        inbox: SimpleQueue[_Queued] = SimpleQueue()
        while True:
            _thread.seconds_queued = time.monotonic() - queued.since
            try:
                queued.task.service()
            except BaseException:
                logger.exception("A request could not be served")
            with self._lock:
                self._free_place()
                if needed := len(self._resting) + self._working < self._most:
                    self._resting.append(inbox)
                self._hand_out()
            if not needed:
                return connection.close()
            queued = inbox.get()
