"""Names for versions."""

from datetime import datetime

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import BaseModel, Field

from console.api.auth import enter
from console.api.schemas import Body, NumberedListParameters, Version, answers
from memory.db.pagination import oldest_first
from memory.history import tags
from memory.ledger.read.views import ViewRequest

router = Router()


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


@router.get("/{store}/tags", response=answers(TagList))
def list_tags(request: HttpRequest, store: str, query: Query[NumberedListParameters]) -> TagList:
    """In the order in which they were made. A token with a prefix gets none."""
    found, caller = enter(request, store)
    known = tags.list_tags(found, by=caller)
    page = oldest_first(known, query.cursor, query.limit)
    return TagList(items=[TagItem(**vars(tag)) for tag in page.items], next=page.next)


@router.post("/{store}/tags", response=answers(TagItem))
def create_tag(request: HttpRequest, store: str, payload: TagIn) -> TagItem:
    """Name a version. Every read then takes `tag`. For agents and owners of the whole store."""
    found, caller = enter(request, store)
    return TagItem(**vars(tags.create_tag(found, payload.name, ViewRequest(payload.data_version), by=caller)))


@router.delete("/{store}/tags/{name}", response=answers(TagItem))
def delete_tag(request: HttpRequest, store: str, name: str) -> TagItem:
    """The version stays. For owners of the whole store."""
    found, caller = enter(request, store)
    return TagItem(**vars(tags.delete_tag(found, name, by=caller)))
