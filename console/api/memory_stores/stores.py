"""The routes that create, list, change, archive and delete memory stores."""

from django.http import HttpRequest
from pydantic import Field

from console.api.auth import caller_of, reachable_by_token
from console.api.memory_stores import ids
from console.api.memory_stores.routing import Json, PageParameters, PeriodParameters, StoreAccess, is_retry
from console.api.schemas import Body
from memory.access.roles import Permission
from memory.core.errors import InvalidInput
from memory.db.pagination import page_of
from memory.ledger.models import Store
from memory.operations.base import execute
from memory.stores.details import add_titled_store, describe_store, set_archived
from memory.stores.removal import RemoveStore


class NewStore(Body):
    name: str = Field(min_length=1)
    description: str = ""
    metadata: dict[str, str] = {}


class StoreChanges(Body):
    name: str | None = Field(None, min_length=1)
    description: str | None = None
    metadata: dict[str, str | None] | None = None


class StoreListParameters(PageParameters, PeriodParameters):
    include_archived: bool = False


def _as_json(store: Store) -> Json:
    return {
        "type": "memory_store",
        "id": ids.store_id(store),
        "name": store.title or store.name,
        "pastview_name": store.name,
        "description": store.description,
        "metadata": store.metadata,
        "created_at": store.created_at,
        "updated_at": store.updated_at or store.created_at,
        "archived_at": store.archived_at,
    }


def create_store(request: HttpRequest, payload: NewStore) -> Json:
    caller, retry = caller_of(request, None), is_retry(request)
    return _as_json(add_titled_store(payload.name, payload.description, payload.metadata, by=caller, is_retry=retry))


def list_stores(request: HttpRequest, query: StoreListParameters) -> Json:
    before = ids.parse_page(query.page, "[0-9]{1,18}")
    stores = [
        store
        for store, caller in reachable_by_token(request)
        if caller.may(Permission.READ)
        and (query.include_archived or not store.archived_at)
        and (query.since or store.created_at) <= store.created_at <= (query.until or store.created_at)
        and (not before or store.id < int(before))
    ]
    page = page_of(sorted(stores, key=lambda store: -store.id), query.limit, lambda store: store.id)
    return {"data": list(map(_as_json, page.items)), "next_page": ids.next_page(page.next)}


def get_store(target: StoreAccess) -> Json:
    return _as_json(target.ref.store)


def update_store(target: StoreAccess, payload: StoreChanges) -> Json:
    store = describe_store(
        target.ref.store,
        by=target.caller,
        title=payload.name,
        description=payload.description,
        metadata=payload.metadata,
    )
    return _as_json(store)


def archive_store(target: StoreAccess) -> Json:
    return _as_json(set_archived(target.ref.store, True, by=target.caller))


def delete_store(target: StoreAccess) -> Json:
    store = target.ref.store
    target.caller.require_whole_store(RemoveStore.permission)
    if not store.root_is_kept:
        raise InvalidInput(
            "The store {name} watches a directory that Pastview did not create, so it can't be deleted here. "
            "Run `pastview store remove {name}` on the server.",
            name=store.name,
        )
    execute(RemoveStore(store), by=target.caller)
    return {"type": "memory_store_deleted", "id": ids.store_id(store)}
