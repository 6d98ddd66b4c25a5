"""Lets the sample store be written with versions in the past. Only `console.sample` may use it for that."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from memory.ledger.models import Store
from memory.text import versions

_backdated: ContextVar[tuple[int, int] | None] = ContextVar("backdated", default=None)


@contextmanager
def backdated(store: Store, version: int) -> Iterator[None]:
    """Give this thread's commits to one store the time `version`. A commit still comes after all earlier ones."""
    token = _backdated.set((store.id, version))
    try:
        yield
    finally:
        _backdated.reset(token)


def commit_time(store: Store) -> int:
    """Return the time of a commit to the store, as a version: now, unless it is backdated."""
    store_id, version = _backdated.get() or (None, 0)
    return min(version, versions.now()) if store_id == store.id else versions.now()
