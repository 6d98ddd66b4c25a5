"""Lets a job work on many stores, so that one on which it keeps failing does not hold up the others."""

from collections.abc import Callable, Iterable
from typing import TypeVar

Store = TypeVar("Store")
Result = TypeVar("Result")


def in_each(stores: Iterable[Store], work: Callable[[Store], Result]) -> list[Result]:
    """Return the results of `work` for each store. A failure in one is raised only after the others had their turn."""
    results, failure = [], None
    for store in stores:
        try:
            results.append(work(store))
        except Exception as error:
            failure = error
    if failure:
        raise failure
    return results
