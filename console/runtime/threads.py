"""The threads in which a web worker runs Django."""

import asyncio
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeVar

from django.db import connections
from django.http import HttpRequest

from console.runtime.mcp_calls import WRITING_TOOLS, is_mcp, tool_of
from memory.core import waiting
from memory.core.limits import LIMITS

T = TypeVar("T")
# A lock that has kept a request waiting for this long is not about to be released.
_STUCK_SECONDS = 2
_IDLE_SECONDS = 20
_QUICK_SECONDS = 0.1


class Pools:
    """Separate threads for each kind of request, so that a quick read never queues behind searches or writes."""

    def __init__(self) -> None:
        self._health = Pool(1, at_once=1)
        self._reads = Pool(6, at_once=3, reserved=2)
        self._searches = Pool(3, at_once=1, reserved=1)
        self._writes = Pool(5, at_once=2)

    def choose(self, request: HttpRequest) -> "Pool":
        path = request.path
        if is_mcp(request):
            tool = tool_of(request)
            return self._writes if tool in WRITING_TOOLS else self._searches if tool == "search" else self._reads
        if request.method not in ("GET", "HEAD"):
            return self._writes
        if path.endswith(("/search", "/context", "/grep")):
            return self._searches
        return self._health if path == "/healthz" else self._reads

    def end_idle_threads(self) -> None:
        for pool in (self._health, self._writes, self._reads, self._searches):
            pool.end_idle_threads()


class _Thread(ThreadPoolExecutor):
    """One thread, which keeps its database connection from one request to the next."""

    def __init__(self, pool: "Pool") -> None:
        super().__init__(max_workers=1, thread_name_prefix="Request", initializer=self._set_up, initargs=(pool,))
        self.idle_since = 0.0

    def _set_up(self, pool: "Pool") -> None:
        waiting.set_thread_pool(pool)
        _current.thread = self


_current = threading.local()


class Pool:
    """Runs requests in a limited number of threads, and uses the thread that became idle last first.

    That thread's connection has prepared statements and warm caches, and a quiet server opens few connections.
    """

    def __init__(self, size: int, *, at_once: int, reserved: int = 0) -> None:
        """Make a pool of up to `size` threads.

        Only `at_once` requests start together, since more would compete for the interpreter and the caches. A request
        that has run for `_QUICK_SECONDS` no longer counts towards that limit, so a slow one does not hold up others.
        `reserved` threads never wait long for a lock, so that they can serve the requests that need none.
        """
        self._size, self._reserved = size, reserved
        self._loop = asyncio.get_running_loop()
        # A semaphore wakes its waiters in order, so requests start in the order of their arrival.
        self._thread_limit, self._quick_limit = asyncio.Semaphore(size), asyncio.Semaphore(at_once)
        self._idle: list[_Thread] = []
        self._quick: set[_Thread] = set()
        """The threads whose requests count towards `at_once`."""
        self._replaced: set[_Thread] = set()
        """The threads that began a long wait. They no longer count towards `size`, and end with their request."""
        self._lock_waits: list[tuple[Hashable, float]] = []
        """Each lock that a thread is waiting for with the usual timeout, and since when. `_mutex` protects the list."""
        self._mutex = threading.Lock()

    async def run(self, function: Callable[..., T], *arguments: Any) -> T:
        await self._quick_limit.acquire()
        await self._thread_limit.acquire()
        thread = self._idle.pop() if self._idle else _Thread(self)
        self._quick.add(thread)
        timer = self._loop.call_later(_QUICK_SECONDS, self._stop_counting_as_quick, thread)
        try:
            return await self._loop.run_in_executor(thread, function, *arguments)
        finally:
            timer.cancel()
            self._stop_counting_as_quick(thread)
            if thread in self._replaced:
                self._replaced.remove(thread)
                _end(thread)
            else:
                thread.idle_since = time.monotonic()
                self._idle.append(thread)
                self._thread_limit.release()

    def _stop_counting_as_quick(self, thread: _Thread) -> None:
        if thread in self._quick:
            self._quick.remove(thread)
            self._quick_limit.release()

    def end_idle_threads(self) -> None:
        """End the threads that have been idle for a while, and so close their connections. One stays."""
        while len(self._idle) > 1 and time.monotonic() - self._idle[0].idle_since > _IDLE_SECONDS:
            _end(self._idle.pop(0))

    def begin_long_wait(self) -> None:
        """Close the current thread's connection, and stop counting the thread towards `size`, even after the wait."""
        connections.close_all()
        self._loop.call_soon_threadsafe(self._replace, _current.thread)

    def _replace(self, thread: _Thread) -> None:
        if thread not in self._replaced:
            self._replaced.add(thread)
            self._thread_limit.release()

    @contextmanager
    def waiting_for(self, lock: Hashable) -> Iterator[float]:
        """Yield the timeout for a wait on `lock`: the usual one, or a short one if it would take a reserved thread."""
        now = time.monotonic()
        with self._mutex:
            if self._reserved and len(self._lock_waits) >= self._size - self._reserved:
                # All waits for one lock share a deadline, so a queue of requests behind a stuck lock fails quickly.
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
            with self._mutex:
                self._lock_waits.remove((lock, now))


def _end(thread: _Thread) -> None:
    thread.submit(connections.close_all)
    thread.shutdown(wait=False)
