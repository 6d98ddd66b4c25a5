"""Routes for forgetting and redacting, their receipts, and the legal holds that block them."""

from datetime import datetime

from ninja import Query
from pydantic import Field

from console.api.history.provenance import RevisionRef
from console.api.paging import PageOut, RowListParameters
from console.api.previews import Planned, Previewable
from console.api.routing import Routes
from console.api.schemas import Body, Out, Version
from console.http.targets import Target
from memory.access.roles import Caller
from memory.forgetting.one_version import find_version
from memory.forgetting.operation import Forget, list_receipts
from memory.forgetting.plan import ForgetPlan, ForgetRequest
from memory.history import holds
from memory.ledger.models import OPEN, Store
from memory.rollback.graph import EdgeKind

routes = Routes()


class ForgetIn(Previewable):
    paths: list[str] = Field([], max_length=10_000, description="Memories to erase entirely")
    phrase: str = Field("", description="A phrase to erase from all history, in any letter case and encoding")


class RedactIn(Previewable):
    path: str = Field(description="The memory's path in that version")
    data_version: Version = Field(lt=OPEN, description="The version that wrote the text, on whichever branch")


class ReceiptOut(Out):
    id: int
    actor: str
    reason: str
    by_phrase: bool
    memories: int
    revisions: int
    started_at: datetime
    finished_at: datetime | None = Field(description="null if it was interrupted, and has to be run again")
    files_left: int = Field(description="Files that may still contain the forgotten text; `elsewhere` names them")


class AffectedOut(Out):
    path: str
    whole: bool = Field(description="The whole memory is erased, and not only a phrase in it")
    revisions: int


class DerivedOut(Out):
    path: str
    kind: EdgeKind
    source: RevisionRef


class PlaceOut(Out):
    path: str
    detail: str


class ForgetOut(Planned):
    receipt: ReceiptOut | None = Field(description="null after a dry run, or if nothing was found")
    found: bool = Field(description="false if nothing contains the phrase, or the version is already erased")
    detail: str = Field(description="A notice if `found` is false; otherwise empty")
    memories: list[AffectedOut]
    derived: list[DerivedOut] = Field(description="Derived memories, which may paraphrase the text. They are kept.")
    elsewhere: list[PlaceOut] = Field(description="Where the text may remain, as in files that can't be written now")
    records: int = Field(
        description="How many messages, queries, proposals and audit entries contain the phrase. For a version, how "
        "many proposed changes, writes of tasks, prompts and tool calls lose a text."
    )
    held: list[str] = Field(description="Memories under a legal hold, which blocks forgetting")
    data_version: int


class ReceiptList(PageOut[ReceiptOut]):
    pass


class HoldIn(Body):
    prefix: str = Field(description="Empty for the whole store")
    reason: str


class HoldOut(Out):
    id: int
    prefix: str
    reason: str
    actor: str
    created_at: datetime


class HoldList(PageOut[HoldOut]):
    pass


@routes.post("/forget", Target.STORE)
def forget_memories(store: Store, caller: Caller, payload: ForgetIn) -> ForgetOut:
    """Permanently erase memories or a phrase from the history of every branch. For owners of the whole store."""
    return _outcome(payload.execute(Forget(store, ForgetRequest(payload.paths, payload.phrase)), caller))


@routes.post("/redactions", Target.STORE)
def redact_version(store: Store, caller: Caller, payload: RedactIn) -> ForgetOut:
    """Permanently erase the text of one past version of a memory. For owners of the whole store."""
    revision = find_version(store, payload.path, payload.data_version, by=caller)
    return _outcome(payload.execute(Forget(store, ForgetRequest(revision=revision)), caller))


def _outcome(plan: ForgetPlan) -> ForgetOut:
    return ForgetOut.from_plan(
        plan,
        receipt=ReceiptOut.from_object(plan.receipt) if plan.receipt else None,
        detail=plan.notice,
        memories=[AffectedOut.from_object(each, revisions=len(each.revisions)) for each in plan.memories.values()],
        derived=[
            DerivedOut(path=head.path, kind=edge.kind, source=RevisionRef.from_object(edge.source))
            for head, edge in plan.derived
        ],
        elsewhere=list(map(PlaceOut.from_object, plan.elsewhere)),
    )


@routes.get("/forget/receipts", Target.STORE)
def list_forget_receipts(store: Store, caller: Caller, query: Query[RowListParameters]) -> ReceiptList:
    """List the receipts, which record who forgot how much and why, newest first. For owners of the whole store."""
    return ReceiptList.of(query.newest_first(list_receipts(store, by=caller)), ReceiptOut.from_object)


@routes.get("/holds", Target.STORE)
def list_holds(store: Store, caller: Caller, query: Query[RowListParameters]) -> HoldList:
    """List the legal holds, oldest first. For owners of the whole store."""
    return HoldList.of(query.oldest_first(holds.list_holds(store, by=caller)), HoldOut.from_object)


@routes.post("/holds", Target.STORE)
def place_hold(store: Store, caller: Caller, payload: HoldIn) -> HoldOut:
    """Block forgetting and pruning of every memory that was ever under a prefix. For owners of the whole store."""
    return HoldOut.from_object(holds.place_hold(store, payload.prefix, by=caller, reason=payload.reason))


@routes.delete("/holds/{hold_id}", Target.STORE)
def release_hold(store: Store, caller: Caller, hold_id: int) -> HoldOut:
    """Remove a legal hold. For owners of the whole store."""
    return HoldOut.from_object(holds.release_hold(store, hold_id, by=caller))
