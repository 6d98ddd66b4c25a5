"""Names for versions."""

from datetime import datetime

from ninja import Query
from pydantic import BaseModel, Field

from console.api.routing import Routes
from console.api.schemas import Body, NumberedListParameters, Version
from console.http.targets import Target
from memory.access.roles import Caller
from memory.db.pagination import oldest_first
from memory.history import tags
from memory.ledger.models import Store
from memory.ledger.read.views import ViewRequest

routes = Routes()


class TagIn(Body):
    name: str
    data_version: Version | None = Field(None, description="Default: the head")


class TagItem(BaseModel):
    name: str
    data_version: int
    actor: str
    created_at: datetime


class TagList(BaseModel):
    items: list[TagItem]
    next: str | None


@routes.get("/tags", Target.STORE)
def list_tags(store: Store, caller: Caller, query: Query[NumberedListParameters]) -> TagList:
    """In the order in which they were made. A token with a prefix gets none."""
    known = tags.list_tags(store, by=caller)
    page = oldest_first(known, query.cursor, query.limit)
    return TagList(items=[TagItem(**vars(tag)) for tag in page.items], next=page.next)


@routes.post("/tags", Target.STORE)
def create_tag(store: Store, caller: Caller, payload: TagIn) -> TagItem:
    """Name a version. Every read then takes `tag`. For agents and owners of the whole store."""
    return TagItem(**vars(tags.create_tag(store, payload.name, ViewRequest(payload.data_version), by=caller)))


@routes.delete("/tags/{name}", Target.STORE)
def delete_tag(store: Store, caller: Caller, name: str) -> TagItem:
    """The version stays. For owners of the whole store."""
    return TagItem(**vars(tags.delete_tag(store, name, by=caller)))
