"""Filters a list of memories by their fields, which only the search index can look up."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from django.db.models import Q

from memory.access.roles import Caller
from memory.db.pagination import Page, page_of
from memory.ledger.models import Ref
from memory.ledger.read import listing
from memory.ledger.read.listing import ListedMemory, ListStatus
from memory.ledger.read.overlay import OverlayView, UncommittedText
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import View, ViewRequest, open_view
from memory.search.index.field_keys import filter_keys, keys_of
from memory.search.index.indexer import catch_up
from memory.search.models import FieldKeys
from memory.text.format.fields import read_document
from memory.text.paths import composed


@contextmanager
def open_view_for(fields: Sequence[str], ref: Ref, by: Caller, request: ViewRequest) -> Iterator[View]:
    """Open a view. If there are field filters, bring the index up to its version first, for `field_filter`."""
    with open_view(ref, by, request) as pinned:
        if not filter_keys(fields):
            yield pinned
            return
    catch_up(ref, pinned.version)
    with open_view(ref, by, ViewRequest(pinned.version, include_legacy=pinned.include_legacy)) as view:
        yield replace(view, partial=pinned.partial, moment=pinned.moment)


def field_filter(fields: Sequence[str]) -> Q:
    """Return a filter for the revisions that have all of these fields."""
    keys = filter_keys(fields)
    return Q(id__in=FieldKeys.objects.filter(keys__contains=keys).values("revision_id")) if keys else Q()


def list_with_overlay(
    overlay: OverlayView, *, prefix: str, status: ListStatus, name: str, fields: Sequence[str], after: str, limit: int
) -> Page[ListedMemory | UncommittedText]:
    """Return a page of the memories that pass the filters, including a task's uncommitted writes."""
    if overlay.own:
        prefix = Speller.of(overlay.view, overlay.own).prefix(prefix, deleted=status != ListStatus.ACTIVE)
    selected = listing.listing_filter(overlay.view, prefix=prefix, status=status, name=name) & field_filter(fields)
    if not overlay.own:
        page = listing.list_memories(overlay.view, selected, after=after, limit=limit)
        return Page([*page.items], page.next)
    page = listing.list_memories(overlay.view, selected & ~Q(path__in=overlay.own), after=after, limit=limit)
    words, keys, encodings = composed(name).lower().split(), set(filter_keys(fields)), overlay.view.store.encodings
    own: list[ListedMemory | UncommittedText] = [
        text
        for text in filter(None, overlay.own.values())
        if text.path > after
        and text.path.startswith(prefix)
        and status in (ListStatus.ANY, text.status)
        and all(word in composed(text.path).lower() for word in words)
        and (not keys or keys.issubset(keys_of(read_document(text.text, encodings).fields)))
    ]
    merged = page_of(sorted([*page.items, *own], key=lambda item: item.path), limit, lambda item: item.path)
    return Page(merged.items, merged.next or page.next)
