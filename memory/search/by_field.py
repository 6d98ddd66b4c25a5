"""Narrowing a list of memories by their fields, which only the index knows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from django.db.models import QuerySet

from memory.access.roles import Caller
from memory.ledger.models import Revision, Store
from memory.ledger.views import View, ViewRequest, open_view
from memory.search.field_keys import filter_keys
from memory.search.indexing import catch_up
from memory.search.models import FieldKeys


@contextmanager
def open_view_for(fields: Sequence[str], store: Store, by: Caller, request: ViewRequest) -> Iterator[View]:
    """A view in which `with_fields` misses nothing."""
    with open_view(store, by, request) as pinned:
        if not filter_keys(fields):
            yield pinned
            return
    catch_up(store, pinned.version)
    with open_view(store, by, ViewRequest(pinned.version, include_legacy=pinned.include_legacy)) as view:
        yield replace(view, partial=pinned.partial, moment=pinned.moment)


def with_fields(found: QuerySet[Revision], fields: Sequence[str]) -> QuerySet[Revision]:
    keys = filter_keys(fields)
    return found.filter(id__in=FieldKeys.objects.filter(keys__contains=keys).values("revision_id")) if keys else found
