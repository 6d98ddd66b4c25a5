"""The threads that run the watcher's steps. Each has a database connection, so there are as few as the work allows."""

import itertools
import math
import threading
import time
from collections.abc import Callable
from enum import IntEnum
from queue import PriorityQueue

from django.db import connection

# A thread that has been at one step for this long does not count towards the limit, so slow steps delay no others.
_SLOW_SECONDS = 0.25
_MOST_THREADS = 4
# When the database itself is slow, so is every step, and more connections would make that worse.
_MOST_WITH_SLOW_ONES = 16
# When no step has had to wait for this long, the idle threads end, except for one.
_SPARE_SECONDS = 10


class Priority(IntEnum):
    """The order in which steps run."""

    EDIT = 0
    HEARTBEAT = 1
    START = 2


# When a step has waited for this long, a thread is added. All stores' heartbeats come at once, and are in no hurry.
_LONGEST_WAIT_SECONDS = {Priority.EDIT: 0.1, Priority.HEARTBEAT: 0.5, Priority.START: 0.1}


class Pool:
    """Runs steps in one thread, and in more while steps have to wait. Only one thread may call its methods."""

    def __init__(self) -> None:
        # Each entry has the priority, a serial number, and the step. None tells a thread to end.
        self._queue: PriorityQueue[tuple[int, int, Callable[[], None] | None]] = PriorityQueue()
        self._numbers = itertools.count()
        self._busy_since: dict[threading.Thread, float] = {}
        """When each thread began its step, or infinity if it has none."""
        self._needed_at, self._grow_at = time.monotonic(), math.inf

    @property
    def has_queue(self) -> bool:
        return not self._queue.empty()

    def submit(self, step: Callable[[], None], priority: Priority) -> None:
        """Queue a step, which must not raise."""
        self._queue.put((priority, next(self._numbers), step))
        self.hurry(priority)
        if not self._busy_since:
            self._add_thread()

    def hurry(self, priority: Priority) -> None:
        """Let the queued steps wait no longer than one of this priority would."""
        self._grow_at = min(self._grow_at, time.monotonic() + _LONGEST_WAIT_SECONDS[priority])

    def resize(self) -> None:
        """Add a thread if steps have been waiting, or end one if none has for a while. Call it often."""
        now, starts = time.monotonic(), list(self._busy_since.copy().values())
        if self._queue.empty():
            self._grow_at = math.inf
            if now - self._needed_at > _SPARE_SECONDS and starts.count(math.inf) > 1:
                self._end_thread()
        elif now >= self._grow_at:
            self._needed_at = now
            quick = sum(now - start < _SLOW_SECONDS for start in starts)
            if quick < _MOST_THREADS and len(starts) < _MOST_WITH_SLOW_ONES:
                self._add_thread()

    def close(self) -> None:
        """Let every thread end after the queued steps, and wait for those that have no step."""
        threads = self._busy_since.copy()
        for _ in threads:
            self._end_thread()
        for thread, start in threads.items():
            if time.monotonic() - start < _SLOW_SECONDS:
                thread.join(timeout=1)

    def _add_thread(self) -> None:
        thread = threading.Thread(target=self._work, name="watcher pool", daemon=True)
        self._busy_since[thread] = math.inf
        try:
            thread.start()
        except RuntimeError:
            del self._busy_since[thread]
            raise

    def _end_thread(self) -> None:
        self._queue.put((len(Priority), next(self._numbers), None))

    def _work(self) -> None:
        thread = threading.current_thread()
        try:
            while step := self._queue.get()[2]:
                self._busy_since[thread] = time.monotonic()
                step()
                self._busy_since[thread] = math.inf
        finally:
            del self._busy_since[thread]
            connection.close()
