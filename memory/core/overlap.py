"""Lets Python compute the next part of a long job while the database saves the previous part."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_ahead(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield `function(item)` for each item, and compute the next result in a thread while the caller uses this one.

    `function` must not use the database, since the thread is outside the caller's transaction. `items` may: each is
    taken in the calling thread, once the previous item's result is computed. A single item starts no thread.
    """
    remaining = iter(items)
    if not (first := list(islice(remaining, 1))):
        return
    result = function(first.pop())
    with ThreadPoolExecutor(1) as thread:
        for item in remaining:
            next_result = thread.submit(function, item)
            yield result
            result = next_result.result()
    yield result
