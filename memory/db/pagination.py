"""Cuts lists into pages, each with a cursor for the next page."""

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
    """The cursor to pass for the next page, or None on the last page."""


def page_of(items: Iterable[Item], limit: int, key: Callable[[Item], object]) -> Page[Item]:
    """Return the first `limit` items. If more follow, the cursor is the `key` of the last item on the page.

    It reads one item more than `limit`, so pass a queryset without slicing it.
    """
    first = list(items[: limit + 1] if isinstance(items, QuerySet) else islice(items, limit + 1))
    return Page(first[:limit], str(key(first[limit - 1])) if len(first) > limit else None)


def fetch_page(fetch: Callable[[int], Iterable[Item]], limit: int, key: Callable[[Item], object]) -> Page[Item]:
    """Return what `page_of` does, for a query that must be told how many items to `fetch`."""
    return page_of(fetch(limit + 1), limit, key)


def fetch_page_from(fetch: Callable[[int], Sequence[Item]], limit: int, key: Callable[[Item], str]) -> Page[Item]:
    """Return a page as `fetch_page` does, but with the `key` of the next page's first item as its cursor."""
    items = fetch(limit + 1)
    return Page(list(items[:limit]), key(items[limit]) if len(items) > limit else None)


def page_at(items: Sequence[Item] | QuerySet[Any, Item], offset: int, limit: int) -> Page[Item]:
    """Return the page that starts at `offset`. Its cursor is the offset of the next page."""
    return page_of(items[offset : offset + limit + 1], limit, lambda _: offset + limit)


def newest_first(rows: QuerySet[Row], before: int | None, limit: int) -> Page[Row]:
    """Return a page of the rows whose ids are below `before`, highest id first."""
    return page_of((rows.filter(pk__lt=before) if before else rows).order_by("-pk"), limit, lambda row: row.pk)


def oldest_first(rows: QuerySet[Row], after: int | None, limit: int) -> Page[Row]:
    """Return a page of the rows whose ids are above `after`, lowest id first."""
    return page_of(rows.filter(pk__gt=after or 0).order_by("pk"), limit, lambda row: row.pk)
