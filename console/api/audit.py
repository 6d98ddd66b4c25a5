"""A store's audit log."""

from datetime import datetime
from typing import Any

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import BaseModel, Field

from console.api.auth import enter
from console.api.schemas import NumberedListParameters, answers
from memory.access import audit
from memory.ledger.pages import page_of

router = Router()


class AuditItem(BaseModel):
    sequence: int
    at: datetime
    action: str
    actor: str = Field(description="A kind and an id; the name is in the details")
    source: str
    data_version: int | None
    hash: str
    details: dict[str, Any] | None = Field(description="null once erased")


class AuditList(BaseModel):
    items: list[AuditItem]
    next: str | None


@router.get("/{store}/audit", response=answers(AuditList))
def list_audit(request: HttpRequest, store: str, query: Query[NumberedListParameters]) -> AuditList:
    """The store's audit entries, newest first. For owners of the whole store."""
    found, caller = enter(request, store)
    entries = audit.read_log(found.id, by=caller, before=query.cursor)
    page = page_of(entries[: query.limit + 1], query.limit, lambda entry: entry.sequence)
    items = [
        AuditItem.model_validate({**vars(entry), "details": entry.detail.facts if hasattr(entry, "detail") else None})
        for entry in page.items
    ]
    return AuditList(items=items, next=page.next)
