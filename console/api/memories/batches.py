"""Routes that write and list batches."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

from ninja import Query, Status
from pydantic import Field

from console.api.outcomes import WRITTEN, IdempotencyKey, Written, written
from console.api.paging import ViewListParameters, ViewPageOut
from console.api.routing import Routes
from console.api.schemas import (
    Authored,
    Body,
    BranchParameters,
    Id,
    RevisionItem,
    Version,
    batch_keys,
    fill_in_tasks,
    utf8,
)
from console.http.targets import Target
from memory.access.roles import Caller
from memory.core.errors import InvalidInput
from memory.history import log
from memory.ledger.models import OPEN, Ref
from memory.ledger.read.views import View
from memory.ledger.write.provenance import Origin
from memory.ledger.write.requests import ChangeRequest
from memory.merging.batch_messages import message_in
from memory.tasks.writes.submit import submit_batch

routes = Routes()


class ChangeIn(Body):
    path: str
    expected_sha256: str | None = Field(None, description="Fail with 409 unless the head's text has this hash")
    src_version: Version | None = Field(None, description="Overrides the batch's src_version for this change")


class SourceIn(Body):
    conversation: str = ""
    message: str = ""
    url: str = ""
    tool: str = ""


class Put(ChangeIn):
    op: Literal["put"]
    text: str | None = None
    patch: str | None = Field(None, description="In place of text: a diff-match-patch patch against the base")
    expected_absent: bool = Field(False, description="Fail with 409 if a live memory has this path")
    derived_from: list[str] = Field([], description="The paths of the memories that this text was derived from")
    source: SourceIn | None = None
    confidence: float | None = Field(None, description="From 0 to 1")
    tags: list[str] = []

    def origin(self) -> Origin | None:
        source = {key: value for key, value in vars(self.source).items() if value} if self.source else {}
        given = source or self.tags or self.derived_from or self.confidence is not None
        return Origin(source, self.confidence, self.tags, self.derived_from) if given else None


class Delete(ChangeIn):
    op: Literal["delete"]


class Rename(ChangeIn):
    op: Literal["rename"]
    to: str


class BatchIn(Body):
    message: str = ""
    changes: list[Annotated[Put | Delete | Rename, Field(discriminator="op")]]
    expected_head: Version | None = Field(None, description="Fail with 409 unless this is the store's head")
    src_version: Version | None = Field(None, description="The version that the writer read and based the changes on")
    task: Id | None = Field(None, strict=False, description="The writing task. By default, its view is the base.")


class BatchItem(Authored):
    data_version: int
    parent_version: int | None
    action: str
    change_count: int

    @classmethod
    def of(cls, summary: log.BatchSummary, view: View) -> "BatchItem":
        batch = summary.batch
        return cls.from_object(batch, **batch_keys(batch, message_in(view, batch)), change_count=summary.changes)


class BatchListParameters(ViewListParameters):
    since_version: Version = Field(0, le=OPEN, description="Only batches from this version on")
    actor: str = Field("", description="Only batches by the actor with this name")
    prefix: str = Field("", description="Only batches that changed a path which starts with this")


class BatchList(ViewPageOut[BatchItem]):
    pass


class BatchChanges(ViewPageOut[RevisionItem]):
    batch: BatchItem


@routes.post("/batches", Target.REF, response=WRITTEN)
def write_batch(
    ref: Ref, caller: Caller, payload: BatchIn, query: Query[BranchParameters], idempotency_key: IdempotencyKey = None
) -> Status[Written]:
    """Write all the changes as one batch, or none. Answers 202 if they wait for review. For agents and owners."""
    outcome = submit_batch(
        ref,
        [_change_request(change, payload.src_version) for change in payload.changes],
        task_id=payload.task,
        by=caller,
        message=payload.message,
        expected_head=payload.expected_head,
        idempotency_key=idempotency_key,
    )
    return written(outcome)


def _change_request(change: Put | Delete | Rename, src_version: int | None) -> ChangeRequest:
    base = src_version if change.src_version is None else change.src_version
    write = ChangeRequest(change.op, change.path, expected_sha256=change.expected_sha256, src_version=base)
    if not isinstance(change, Put):
        return replace(write, to=change.to) if isinstance(change, Rename) else write
    if (change.text is None) == (change.patch is None):
        raise InvalidInput(f"The put of {change.path} needs either text or patch.")
    text = utf8(change.text or "", change.path)
    return replace(write, text=text, patch=change.patch, expected_absent=change.expected_absent, origin=change.origin())


@routes.get("/batches", Target.REF)
def list_batches(ref: Ref, caller: Caller, query: Query[BatchListParameters]) -> BatchList:
    """List the batches up to the view's version, newest first."""
    with query.open_view(ref, caller) as view:
        wanted = log.BatchFilter(since=query.since_version, actor=query.actor, prefix=query.prefix)
        page = log.list_batches(view, wanted, before=query.after_number, limit=query.limit)
        return BatchList.in_view(view, page, lambda summary: BatchItem.of(summary, view))


@routes.get("/batches/{version}", Target.REF)
def get_batch(ref: Ref, caller: Caller, version: int, query: Query[ViewListParameters]) -> BatchChanges:
    """Return one batch and a page of its changes."""
    with query.open_view(ref, caller) as view:
        summary = log.find_batch(view, version)
        page = log.batch_changes(view, summary.batch, after=query.after_number or 0, limit=query.limit)
        out = BatchChanges.in_view(view, page, partial(RevisionItem.of, view=view), batch=BatchItem.of(summary, view))
        fill_in_tasks(out.items, ref, caller)
        return out
