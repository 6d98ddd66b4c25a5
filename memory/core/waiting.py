"""Lets a request wait for a lock or another service without blocking other requests, then rechecks its access."""

import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Protocol


class ThreadPool(Protocol):
    """The thread pool that runs a request. Commands and background threads have none."""

    def begin_long_wait(self) -> None: ...

    def waiting_for(self, lock: Hashable) -> AbstractContextManager[float]: ...


class _ThreadState(threading.local):
    pool: ThreadPool | None = None
    access_check: Callable[[], object] | None = None


_thread = _ThreadState()


def set_thread_pool(pool: ThreadPool) -> None:
    """Tell this module which thread pool runs the current thread."""
    _thread.pool = pool


def in_request_thread() -> bool:
    return _thread.pool is not None


def set_access_check(check: Callable[[], object] | None) -> None:
    """Register a function that raises if the caller of the current request has lost its access."""
    _thread.access_check = check


def recheck_access() -> None:
    """Raise if the current request's caller lost its access while the request was waiting."""
    if check := _thread.access_check:
        # Unregister the check while it runs, and for good if it raises: auditing the refusal may have to wait too.
        _thread.access_check = None
        check()
        _thread.access_check = check


@contextmanager
def long_wait() -> Iterator[None]:
    """Run a long wait without counting towards the thread limit, and then check the caller's access again.

    The block must not have a lock or a transaction open, since the thread loses its database connection.
    """
    if pool := _thread.pool:
        pool.begin_long_wait()
    try:
        yield
    finally:
        recheck_access()


def for_lock(lock: Hashable) -> AbstractContextManager[float | None]:
    """Return a context manager for waiting on a busy lock. It yields the timeout in seconds, or None for no timeout."""
    return _thread.pool.waiting_for(lock) if _thread.pool else nullcontext()
