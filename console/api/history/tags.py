"""Routes for tags, which are names for versions."""

from datetime import datetime

from ninja import Query
from pydantic import Field

from console.api.paging import PageOut, RowListParameters
from console.api.routing import Routes
from console.api.schemas import Body, Out, Version
from console.http.targets import Target
from memory.access.roles import Caller
from memory.history import tags
from memory.ledger.models import Store
from memory.ledger.read.views import ViewRequest

routes = Routes()


class TagIn(Body):
    name: str
    data_version: Version | None = Field(None, description="Default: the head")


class TagItem(Out):
    name: str
    data_version: int
    actor: str
    created_at: datetime


class TagList(PageOut[TagItem]):
    pass


@routes.get("/tags", Target.STORE)
def list_tags(store: Store, caller: Caller, query: Query[RowListParameters]) -> TagList:
    """List the tags, oldest first. A token with a prefix gets none."""
    return TagList.of(query.oldest_first(tags.list_tags(store, by=caller)), TagItem.from_object)


@routes.post("/tags", Target.STORE)
def create_tag(store: Store, caller: Caller, payload: TagIn) -> TagItem:
    """Give a version a name, which reads accept as `tag`. For agents and owners of the whole store."""
    return TagItem.from_object(tags.create_tag(store, payload.name, ViewRequest(payload.data_version), by=caller))


@routes.delete("/tags/{name}", Target.STORE)
def delete_tag(store: Store, caller: Caller, name: str) -> TagItem:
    """Delete a tag. The version that it named stays. For owners of the whole store."""
    return TagItem.from_object(tags.delete_tag(store, name, by=caller))
