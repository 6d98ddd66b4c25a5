"""Routes for branches, and for rolling a branch out to a share of the tasks."""

from datetime import datetime
from typing import Any, Self

from ninja import Query, Status
from pydantic import Field

from console.api.outcomes import WRITTEN, IdempotencyKey, Written, written
from console.api.paging import PageOut, RowListParameters
from console.api.review.attribution import RateOut
from console.api.review.proposals import ReasonIn
from console.api.routing import Routes
from console.api.schemas import Body, Out, Version
from console.http.targets import Target
from memory.access.roles import Caller
from memory.branches import lifecycle
from memory.branches.exchange import sync_branch
from memory.ledger.models import Branch, Ref, Store
from memory.ledger.read.views import ViewRequest
from memory.ledger.ref_lookup import resolve_ref
from memory.merging.proposals.lifecycle import find_proposal
from memory.tasks.models import Rollout
from memory.tasks.outcomes import rollout
from memory.text.times import parse_moment

routes = Routes()


class BranchIn(Body):
    name: str
    data_version: Version | None = Field(None, description="The version of main to start from. Default: the head.")
    at: str | None = None
    tag: str | None = None


class SyncIn(Body):
    branch: str


class BranchListParameters(RowListParameters):
    name: str = Field("", description="A part of the name")


class BranchItem(Out):
    name: str
    data_version: int = Field(description="The version of main that it started from. This never changes.")
    head: int
    synced_version: int = Field(description="It contains main's changes up to this version")
    actor: str = Field(description="Who created it")
    created_at: datetime

    @classmethod
    def of(cls, branch: Branch, **fields: Any) -> Self:
        return cls.from_object(branch, data_version=branch.fork, actor=branch.creator, **fields)


class BranchList(PageOut[BranchItem]):
    pass


class DeletedBranch(BranchItem):
    spared: int = Field(description="The number of its revisions that are kept for tasks or legal holds")


class ShareIn(Body):
    share: float = Field(description="The share of new tasks, from 0 to 1")


class RolloutOut(Out):
    id: int
    proposal: int
    state: str = Field(description="`running`, `paused` (its approval is outdated), `merged` or `withdrawn`")
    share: float
    started_at: datetime
    ended_at: datetime | None
    main: RateOut
    branch: RateOut

    @classmethod
    def of(cls, stored: Rollout) -> "RolloutOut":
        main, branch = map(RateOut.of, rollout.arms_of(rollout.with_current_state(stored)))
        return cls.from_object(stored, proposal=stored.proposal_id, main=main, branch=branch)


class RolloutList(PageOut[RolloutOut]):
    pass


@routes.get("/branches", Target.REF)
def list_branches(ref: Ref, caller: Caller, query: Query[BranchListParameters]) -> BranchList:
    """List the branches, newest first. A token that is tied to a branch gets only that one."""
    branches = lifecycle.list_branches(ref.store, by=caller, name=query.name)
    return BranchList.of(query.newest_first(branches), BranchItem.of)


@routes.post("/branches", Target.STORE)
def create_branch(
    store: Store, caller: Caller, payload: BranchIn, idempotency_key: IdempotencyKey = None
) -> BranchItem:
    """Start a branch from a version of main. For agents and owners."""
    start = ViewRequest(payload.data_version, None if payload.at is None else parse_moment(payload.at), tag=payload.tag)
    branch = lifecycle.create_branch(store, payload.name, start, by=caller, idempotency_key=idempotency_key)
    return BranchItem.of(branch)


@routes.delete("/branches/{path:name}", Target.STORE)
def delete_branch(store: Store, caller: Caller, name: str) -> DeletedBranch:
    """Delete a branch that has no open proposal, erase its texts and revoke its tokens.

    For owners of the whole store, and for the branch's creator if their token is unrestricted too.
    """
    on_branch = resolve_ref(store, name, by=caller)
    spared = lifecycle.delete_branch(on_branch, by=caller)
    return DeletedBranch.of(lifecycle.require_branch(on_branch), spared=spared)


@routes.post("/syncs", Target.REF, response=WRITTEN)
def sync_with_main(ref: Ref, caller: Caller, payload: SyncIn) -> Status[Written]:
    """Merge main's newer changes into a branch, as one batch. Answers 202 with a proposal if they conflict.

    For agents and owners whose token has no prefix.
    """
    return written(sync_branch(resolve_ref(ref.store, payload.branch, by=caller), by=caller))


@routes.get("/rollouts", Target.STORE)
def list_rollouts(store: Store, caller: Caller, query: Query[RowListParameters]) -> RolloutList:
    """List the whole store's rollouts, newest first, each with the outcomes of its tasks on main and on the branch."""
    return RolloutList.of(query.newest_first(rollout.list_rollouts(store, by=caller)), RolloutOut.of)


@routes.post("/proposals/{proposal_id}/rollout", Target.REF)
def roll_out_proposal(ref: Ref, caller: Caller, proposal_id: int, payload: ShareIn) -> RolloutOut:
    """Route a share of new tasks to an approved proposal's branch, or change that share.

    For owners of the whole store.
    """
    proposal = find_proposal(ref.store, proposal_id, by=caller)
    return RolloutOut.of(rollout.set_share(proposal, payload.share, by=caller))


@routes.post("/proposals/{proposal_id}/rollout/withdraw", Target.REF)
def withdraw_rollout(ref: Ref, caller: Caller, proposal_id: int, payload: ReasonIn) -> RolloutOut:
    """Stop routing tasks to a proposal's branch. The proposal stays open. For owners of the whole store."""
    proposal = find_proposal(ref.store, proposal_id, by=caller)
    return RolloutOut.of(rollout.withdraw(proposal, by=caller, reason=payload.reason_without_plan()))
