"""Writing batches, and listing them."""

from typing import Annotated, Literal

from django.http import HttpRequest
from ninja import Header, Query, Router
from pydantic import BaseModel, Field

from console.api.auth import enter, reading
from console.api.schemas import (
    Authored,
    Body,
    ListParameters,
    RevisionItem,
    Version,
    ViewOut,
    answers,
    batch_keys,
    cursor_for,
)
from memory.errors import InvalidInput
from memory.ledger import batches
from memory.ledger.models import OPEN
from memory.ledger.writes import Change, write_batch

router = Router()


class ChangeIn(Body):
    path: str
    expected_sha256: str | None = Field(None, description="Fail with 409 unless the head's text has this hash")


class Put(ChangeIn):
    op: Literal["put"]
    text: str
    expected_absent: bool = Field(False, description="Fail with 409 if the path holds a live memory")


class Delete(ChangeIn):
    op: Literal["delete"]


class Rename(ChangeIn):
    op: Literal["rename"]
    to: str


class BatchIn(Body):
    message: str = ""
    changes: list[Annotated[Put | Delete | Rename, Field(discriminator="op")]]
    expected_head: Version | None = Field(None, description="Fail with 409 unless this is the store's head")


class VersionOut(BaseModel):
    data_version: int


class BatchItem(Authored):
    data_version: int
    parent_version: int | None
    action: str
    changes: int

    @classmethod
    def of(cls, summary: batches.BatchSummary) -> "BatchItem":
        batch = summary.batch
        return cls(
            **batch_keys(batch),
            data_version=batch.data_version,
            parent_version=batch.parent_version,
            action=batch.action,
            changes=summary.changes,
        )


class BatchListParameters(ListParameters):
    since: Version = Field(0, le=OPEN, description="Only batches from this version on")
    actor: str = Field("", description="Only those of the actor with this name")
    prefix: str = Field("", description="Only those that changed a path which starts with this")


class BatchList(BaseModel):
    items: list[BatchItem]
    next: str | None
    view: ViewOut


class BatchChanges(BaseModel):
    batch: BatchItem
    items: list[RevisionItem]
    next: str | None
    view: ViewOut


@router.post("/{store}/batches", response=answers(VersionOut))
def create_batch(
    request: HttpRequest,
    store: str,
    payload: BatchIn,
    idempotency_key: Annotated[str | None, Header(alias="Idempotency-Key")] = None,
) -> VersionOut:
    """Apply all the changes under one version, or none. For agents and owners."""
    found, caller = enter(request, store)
    version = write_batch(
        found,
        [_change(change) for change in payload.changes],
        by=caller,
        message=payload.message,
        expected_head=payload.expected_head,
        idempotency_key=idempotency_key,
    )
    return VersionOut(data_version=version)


def _change(change: Put | Delete | Rename) -> Change:
    try:
        text = change.text.encode() if isinstance(change, Put) else b""
    except UnicodeEncodeError:
        raise InvalidInput(f"The text of {change.path} holds a lone surrogate, which UTF-8 can't store.") from None
    to, absent = change.to if isinstance(change, Rename) else "", isinstance(change, Put) and change.expected_absent
    return Change(change.op, change.path, text, to, change.expected_sha256, absent)


@router.get("/{store}/batches", response=answers(BatchList))
def list_batches(request: HttpRequest, store: str, query: Query[BatchListParameters]) -> BatchList:
    """The batches up to the view, newest first."""
    with reading(request, store, query) as view:
        wanted = batches.BatchFilter(since=query.since, actor=query.actor, prefix=query.prefix)
        page = batches.list_batches(view, wanted, before=query.after_number, limit=query.limit)
        items = [BatchItem.of(summary) for summary in page.items]
        return BatchList(items=items, next=cursor_for(view, page.next), view=ViewOut.of(view))


@router.get("/{store}/batches/{version}", response=answers(BatchChanges))
def read_batch(request: HttpRequest, store: str, version: int, query: Query[ListParameters]) -> BatchChanges:
    """One batch and its changes."""
    with reading(request, store, query) as view:
        summary = batches.find_batch(view, version)
        page = batches.batch_changes(view, summary.batch, after=query.after_number or 0, limit=query.limit)
        return BatchChanges(
            batch=BatchItem.of(summary),
            items=[RevisionItem.of(revision, view) for revision in page.items],
            next=cursor_for(view, page.next),
            view=ViewOut.of(view),
        )
