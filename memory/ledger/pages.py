"""One page of a list."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Generic, TypeVar

Item = TypeVar("Item")


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: list[Item]
    next: str | None
    """What to pass as `after` for the next page."""


def page_of(items: Iterable[Item], limit: int, key: Callable[[Item], object]) -> Page[Item]:
    """`items` must offer one more than `limit` if there are more."""
    found = list(islice(items, limit + 1))
    return Page(found[:limit], str(key(found[limit - 1])) if len(found) > limit else None)
