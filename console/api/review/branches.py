"""Branches, and rolling one out to a share of the tasks."""

from datetime import datetime

from ninja import Query, Status
from pydantic import BaseModel, Field

from console.api.outcomes import WRITTEN, IdempotencyKey, Written, written
from console.api.review.attribution import RateOut
from console.api.review.proposals import ReasonIn
from console.api.routing import Routes
from console.api.schemas import Body, NumberedListParameters, Version
from console.http.targets import Target
from memory.access.roles import Caller
from memory.branches import lifecycle
from memory.branches.exchange import sync_branch
from memory.db.pagination import newest_first
from memory.ledger.models import Branch, Ref, Store
from memory.ledger.read.views import ViewRequest
from memory.ledger.ref_lookup import resolve_ref
from memory.merging.proposals.lifecycle import find_proposal
from memory.tasks import rollout
from memory.tasks.models import Rollout
from memory.text.times import parse_moment

routes = Routes()


class BranchIn(Body):
    name: str
    data_version: Version | None = Field(None, description="Where it starts. Default: the head.")
    at: str | None = None
    tag: str | None = None


class SyncIn(Body):
    branch: str


class BranchListParameters(NumberedListParameters):
    name: str = Field("", description="A part of the name")


class BranchItem(BaseModel):
    name: str
    data_version: int = Field(description="Where it started. This never moves.")
    head: int
    synced_version: int = Field(description="It has taken in the main line up to here")
    actor: str = Field(description="Who created it")
    created_at: datetime

    @classmethod
    def of(cls, branch: Branch) -> "BranchItem":
        return cls(**vars(branch), data_version=branch.fork, actor=branch.creator)


class BranchList(BaseModel):
    items: list[BranchItem]
    next: str | None


class DeletedBranch(BranchItem):
    spared: int = Field(description="Its revisions that tasks or holds still need")


class ShareIn(Body):
    share: float = Field(description="Of new tasks, from 0 to 1")


class RolloutOut(BaseModel):
    id: int
    proposal: int
    state: str = Field(description="`running`, `paused` while the approval has lapsed, `merged` or `withdrawn`")
    share: float
    started_at: datetime
    ended_at: datetime | None
    main: RateOut
    branch: RateOut

    @classmethod
    def of(cls, found: Rollout) -> "RolloutOut":
        main, branch = map(RateOut.of, rollout.arms_of(rollout.with_current_state(found)))
        return cls(**vars(found), proposal=found.proposal_id, state=found.state, main=main, branch=branch)


class RolloutList(BaseModel):
    items: list[RolloutOut]
    next: str | None


@routes.get("/branches", Target.REF)
def list_branches(ref: Ref, caller: Caller, query: Query[BranchListParameters]) -> BranchList:
    """Newest first. A confined token gets only its own branch."""
    branches = lifecycle.list_branches(ref.store, by=caller, name=query.name)
    page = newest_first(branches, query.cursor, query.limit)
    return BranchList(items=list(map(BranchItem.of, page.items)), next=page.next)


@routes.post("/branches", Target.STORE)
def create_branch(
    store: Store, caller: Caller, payload: BranchIn, idempotency_key: IdempotencyKey = None
) -> BranchItem:
    """Start one from a version of the main line. For agents and owners."""
    start = ViewRequest(payload.data_version, None if payload.at is None else parse_moment(payload.at), tag=payload.tag)
    return BranchItem.of(
        lifecycle.create_branch(store, payload.name, start, by=caller, idempotency_key=idempotency_key)
    )


@routes.delete("/branches/{path:name}", Target.STORE)
def delete_branch(store: Store, caller: Caller, name: str) -> DeletedBranch:
    """For owners, and for whoever created it."""
    on_branch = resolve_ref(store, name, by=caller)
    spared = lifecycle.delete_branch(on_branch, by=caller)
    return DeletedBranch(**vars(BranchItem.of(lifecycle.require_branch(on_branch))), spared=spared)


@routes.post("/syncs", Target.REF, response=WRITTEN)
def sync_with_main(ref: Ref, caller: Caller, payload: SyncIn) -> Status[Written]:
    """Take the main line's later changes into a branch, as one batch. 202 if they conflict with its own."""
    return written(sync_branch(resolve_ref(ref.store, payload.branch, by=caller), by=caller))


@routes.get("/rollouts", Target.STORE)
def list_rollouts(store: Store, caller: Caller, query: Query[NumberedListParameters]) -> RolloutList:
    """Newest first, each with the outcomes of its two sides."""
    rollouts = rollout.list_rollouts(store, by=caller)
    page = newest_first(rollouts, query.cursor, query.limit)
    return RolloutList(items=list(map(RolloutOut.of, page.items)), next=page.next)


@routes.post("/proposals/{proposal_id}/rollout", Target.REF)
def roll_out_proposal(ref: Ref, caller: Caller, proposal_id: int, payload: ShareIn) -> RolloutOut:
    """Route a share of new tasks to an approved branch, or change that share. For owners."""
    proposal = find_proposal(ref.store, proposal_id, by=caller)
    return RolloutOut.of(rollout.set_share(proposal, payload.share, by=caller))


@routes.post("/proposals/{proposal_id}/rollout/withdraw", Target.REF)
def withdraw_rollout(ref: Ref, caller: Caller, proposal_id: int, payload: ReasonIn) -> RolloutOut:
    """Route no more tasks to it. Merging or rejecting the proposal ends its rollout too."""
    proposal = find_proposal(ref.store, proposal_id, by=caller)
    return RolloutOut.of(rollout.withdraw(proposal, by=caller, reason=payload.reason_without_plan()))
