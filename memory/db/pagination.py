"""One page of a list."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Generic, TypeVar

from django.db.models import Model, QuerySet

Item = TypeVar("Item")
Row = TypeVar("Row", bound=Model)


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: list[Item]
    next: str | None
    """What to pass as `after` for the next page."""


def page_of(items: Iterable[Item], limit: int, key: Callable[[Item], object]) -> Page[Item]:
    """`items` must offer one more than `limit` if there are more."""
    found = list(islice(items, limit + 1))
    return Page(found[:limit], str(key(found[limit - 1])) if len(found) > limit else None)


def page_at(items: Sequence[Item] | QuerySet[Any, Item], offset: int, limit: int) -> Page[Item]:
    """Return the page that starts at `offset`. Its cursor is the offset of the next page."""
    return page_of(items[offset : offset + limit + 1], limit, lambda _: offset + limit)


def newest_first(rows: QuerySet[Row], before: int | None, limit: int) -> Page[Row]:
    rows = rows.filter(pk__lt=before) if before else rows
    return page_of(rows.order_by("-pk")[: limit + 1], limit, lambda row: row.pk)


def oldest_first(rows: QuerySet[Row], after: int | None, limit: int) -> Page[Row]:
    return page_of(rows.filter(pk__gt=after or 0).order_by("pk")[: limit + 1], limit, lambda row: row.pk)
