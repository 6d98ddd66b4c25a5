"""Forgetting, its receipts, and the holds that block it."""

from datetime import datetime

from ninja import Query
from pydantic import BaseModel, Field

from console.api.history.provenance import RevisionRef
from console.api.previews import Planned, Previewable
from console.api.routing import Routes
from console.api.schemas import Body, NumberedListParameters
from console.http.targets import Target
from memory.access.roles import Caller
from memory.db.pagination import newest_first, oldest_first
from memory.forgetting.operation import Forget, list_receipts
from memory.forgetting.plan import ForgetRequest
from memory.history import holds
from memory.ledger.models import Store
from memory.rollback.edges import EdgeKind

routes = Routes()


class ForgetIn(Previewable):
    paths: list[str] = Field([], max_length=10_000, description="Whole memories")
    phrase: str = Field("", description="Erased through all history, in any letter case and encoding")


class ReceiptOut(BaseModel):
    id: int
    actor: str
    reason: str
    by_phrase: bool
    memories: int
    revisions: int
    started_at: datetime
    finished_at: datetime | None = Field(description="null if it was interrupted, and has to be run again")
    files_left: int = Field(description="Files that may still hold it; `elsewhere` names them")


class AffectedOut(BaseModel):
    path: str
    whole: bool
    revisions: int


class DerivedOut(BaseModel):
    path: str
    kind: EdgeKind
    source: RevisionRef


class PlaceOut(BaseModel):
    path: str
    detail: str


class ForgetOut(Planned):
    receipt: ReceiptOut | None = Field(description="null after a dry run, or if nothing was found")
    found: bool = Field(description="false if only a phrase was given, and nothing holds it")
    detail: str = Field(description="Says so if nothing holds the phrase; otherwise empty")
    memories: list[AffectedOut]
    derived: list[DerivedOut] = Field(description="They may repeat it in other words, and are left as they are")
    elsewhere: list[PlaceOut] = Field(description="Where it stays, or may; also files that can't be rewritten now")
    records: int = Field(description="Messages, queries, proposals and audit entries that hold the phrase")
    held: list[str] = Field(description="Memories under a hold, which block it")
    data_version: int


class ReceiptList(BaseModel):
    items: list[ReceiptOut]
    next: str | None


class HoldIn(Body):
    prefix: str = Field(description="Empty for the whole store")
    reason: str


class HoldOut(BaseModel):
    id: int
    prefix: str
    reason: str
    actor: str
    created_at: datetime


class HoldList(BaseModel):
    items: list[HoldOut]
    next: str | None


@routes.post("/forget", Target.STORE)
def forget_memories(store: Store, caller: Caller, payload: ForgetIn) -> ForgetOut:
    """Erase memories, or a phrase, from all history on every line. It can't be undone. For owners."""
    plan = payload.execute(Forget(store, ForgetRequest(payload.paths, payload.phrase)), caller)
    return ForgetOut(
        receipt=ReceiptOut(**vars(plan.receipt)) if plan.receipt else None,
        found=plan.found,
        detail=plan.notice,
        memories=[AffectedOut(path=m.path, whole=m.whole, revisions=len(m.revisions)) for m in plan.memories.values()],
        derived=[
            DerivedOut(path=head.path, kind=edge.kind, source=RevisionRef.of(edge.source))
            for head, edge in plan.derived
        ],
        elsewhere=[PlaceOut(path=place.path, detail=place.detail) for place in plan.elsewhere],
        records=plan.records,
        held=plan.held,
        plan=plan.fingerprint,
        data_version=plan.head,
    )


@routes.get("/forget/receipts", Target.STORE)
def list_forget_receipts(store: Store, caller: Caller, query: Query[NumberedListParameters]) -> ReceiptList:
    """Newest first. For owners."""
    receipts = list_receipts(store, by=caller)
    page = newest_first(receipts, query.cursor, query.limit)
    return ReceiptList(items=[ReceiptOut(**vars(receipt)) for receipt in page.items], next=page.next)


@routes.get("/holds", Target.STORE)
def list_holds(store: Store, caller: Caller, query: Query[NumberedListParameters]) -> HoldList:
    """For owners."""
    page = oldest_first(holds.list_holds(store, by=caller), query.cursor, query.limit)
    return HoldList(items=[HoldOut(**vars(hold)) for hold in page.items], next=page.next)


@routes.post("/holds", Target.STORE)
def place_hold(store: Store, caller: Caller, payload: HoldIn) -> HoldOut:
    """Keep all that ever lay under a prefix from being forgotten or pruned. For owners."""
    return HoldOut(**vars(holds.place_hold(store, payload.prefix, by=caller, reason=payload.reason)))


@routes.delete("/holds/{hold_id}", Target.STORE)
def release_hold(store: Store, caller: Caller, hold_id: int) -> HoldOut:
    """For owners."""
    return HoldOut(**vars(holds.release_hold(store, hold_id, by=caller)))
