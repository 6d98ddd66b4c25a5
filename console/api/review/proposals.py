"""Routes that list, review and decide proposals."""

from datetime import datetime
from typing import Any, Literal, Self

from django.db.models import Q
from ninja import Query
from pydantic import BaseModel, Field

from console.api.history.provenance import RevisionRef
from console.api.memories.search import SearchOut
from console.api.outcomes import MergeItem
from console.api.paging import PageOut, RowListParameters
from console.api.review.experiments import ExperimentItem
from console.api.routing import Routes
from console.api.schemas import Body, Out, utf8
from console.http.targets import Target
from memory.access.roles import Caller
from memory.access.visibility import Visibility
from memory.branches.exchange import propose_branch
from memory.branches.search_preview import search_before_and_after
from memory.core.errors import InvalidInput
from memory.experiments.lifecycle import ablations_of
from memory.ledger.batch import check_reason
from memory.ledger.models import Ref
from memory.ledger.ref_lookup import resolve_ref
from memory.merging.models import Cause, NoteKind, Proposal, ProposedChange, ReviewNote, State
from memory.merging.proposals import decide, lifecycle, review
from memory.merging.proposals.plan import ProposalPlan
from memory.merging.three_way import MergeResult
from memory.operations.base import execute, preview
from memory.rollback.proposals import rolled_back_sources
from memory.search.query.modes import SearchMode
from memory.text.encoding import decode

routes = Routes()


class ProposalListParameters(RowListParameters):
    branch: str | None = Field(None, description="Only proposals that come from this branch or go to it")
    state: State | Literal["any"] = State.OPEN


class ProposalItem(Out):
    id: int
    state: State
    cause: Cause
    source: str | None = Field(description="The branch whose changes it proposes")
    target: str = Field(description="The branch that it is to be merged into")
    held: bool = Field(description="It needed a review. If false, it is the record of an automatic merge.")
    message: str
    author: str
    task: int | None
    created_at: datetime
    model: str = Field(description="The language model, if one was asked")
    decided_at: datetime | None
    decider: str = Field(description="The person who decided it")
    reason: str
    data_version: int | None = Field(description="The version of the batch that merged it")

    @classmethod
    def of(cls, proposal: Proposal, **fields: Any) -> Self:
        source = proposal.source.name if proposal.source else None
        return cls.from_object(proposal, task=proposal.task_id, source=source, target=proposal.target.name, **fields)


class ProposalList(PageOut[ProposalItem]):
    pass


class StatedOrigin(Out):
    source: dict[str, str]
    confidence: float | None
    tags: list[str]
    derived_from: list[str]


class ProposedChangeOut(MergeItem):
    op: Literal["put", "delete", "rename"]
    to: str
    src_version: int
    erased: bool = Field(description="Its texts were pruned or forgotten")
    base: str | None = Field(description="The text that the writer started from; null if there was none")
    candidate: str | None = Field(description="The proposed text; null for a delete")
    provenance: StatedOrigin | None
    head: str | None = Field(default=None, description="While open: the current text, or null if there is none")
    conflict: str | None = Field(default=None, description="While open: why this needs a resolution")
    merged: str | None = Field(default=None, description="While open: the merged text, with conflict markers")


class RemarkOut(Out):
    id: int
    author: str
    created_at: datetime
    text: str
    path: str
    line: int | None
    override: bool
    outdated: bool = Field(description="The text that it refers to has changed. An outdated approval does not count.")

    @classmethod
    def of(cls, note: ReviewNote, plan: ProposalPlan | None = None) -> "RemarkOut":
        return cls.from_object(note, outdated=not review.is_current(note, plan))


class ProposalOut(ProposalItem):
    changes: list[ProposedChangeOut]
    comments: list[RemarkOut]
    approvals: list[RemarkOut]
    approved: bool
    ablations: list[ExperimentItem] = Field(description="The 20 newest experiments that tested it")
    rolled_back_sources: list[RevisionRef] = Field(description="While open: its sources that were rolled back as bad")
    plan: str | None = Field(description="While open: the fingerprint of these changes, for `merge` and `resolve`")
    result: str | None = Field(description="While open and free of conflicts: the result's hash, for `approve`")


class ProposalIn(Body):
    branch: str
    message: str


class ResolutionIn(Body):
    path: str
    take: decide.Take
    text: str | None = Field(None, description="The text to write, if `take` is `text`")


class ReasonIn(Body):
    reason: str
    plan: str | None = Field(None, description="Only for `merge`: the proposal's `plan`; 409 if that has changed")

    def reason_without_plan(self) -> str:
        """Return the reason, for a route that has no preview and must not ignore a `plan`."""
        if self.plan is not None:
            raise InvalidInput("This route has no preview, so it takes no plan.")
        return self.reason


class Overriding(Body):
    override: bool = Field(False, description="Lets a sole owner approve their own proposal. This is audited.")


class ResolveIn(ReasonIn, Overriding):
    plan: str = Field(description="The proposal's `plan`; 409 if one of its memories has changed since")
    resolutions: list[ResolutionIn] = Field([], description="A change without a conflict needs none")


class ApprovalIn(Overriding):
    result: str = Field(description="The proposal's `result`; 409 if the merged result has changed since")


class CommentIn(Body):
    text: str
    path: str = ""
    line: int | None = Field(None, description="A line number in the proposed text")


class TrialParameters(BaseModel):
    q: str
    mode: SearchMode = SearchMode.HYBRID
    limit: int = Field(10, ge=1, le=1000)


class TrialOut(Out):
    before: SearchOut
    after: SearchOut


def _decode(data: bytes | None, encodings: list[str]) -> str | None:
    return None if data is None else decode(data, encodings).text


def _describe_change(
    change: ProposedChange,
    result: MergeResult | None,
    sources: dict[int, str],
    visibility: Visibility,
    encodings: list[str],
) -> ProposedChangeOut:
    candidate, stated = lifecycle.merge_input_of(change), None
    if origin := candidate.origin:
        paths = [sources[key] for key in origin.revisions if key in sources]
        paths += [path for path in origin.paths if visibility.allows(path)]
        stated = StatedOrigin(
            source=dict(origin.source), confidence=origin.confidence, tags=list(origin.tags), derived_from=paths
        )
    texts = {"base": _decode(candidate.base, encodings), "candidate": _decode(candidate.text, encodings)}
    out = ProposedChangeOut(**vars(change) | texts, op=candidate.op, provenance=stated)
    if result:
        out.head, out.conflict = _decode(result.current, encodings), result.conflict
        out.merged = result.merge.marked if result.merge else _decode(result.text, encodings)
    return out


def _describe(proposal: Proposal, caller: Caller) -> ProposalOut:
    plan = preview(decide.MergeProposal(proposal), by=caller) if proposal.state == State.OPEN else None
    items = plan.items if plan else [(change, None) for change in lifecycle.changes_of(proposal)]
    sources = {key: r.path for key, r in lifecycle.sources_of([change for change, _ in items], by=caller).items()}
    notes, encodings = list(proposal.notes.order_by("id")), proposal.store.encodings
    comments, approvals = (
        [RemarkOut.of(r, plan) for r in notes if r.kind == kind] for kind in (NoteKind.COMMENT, NoteKind.APPROVAL)
    )
    return ProposalOut.of(
        proposal,
        changes=[_describe_change(change, result, sources, caller.visibility, encodings) for change, result in items],
        comments=comments,
        approvals=approvals,
        approved=any(not approval.outdated for approval in approvals),
        ablations=[ExperimentItem.of(*each) for each in ablations_of(proposal, by=caller)],
        rolled_back_sources=[RevisionRef.from_object(bad.revision) for bad in rolled_back_sources(proposal, by=caller)],
        plan=plan.fingerprint if plan else None,
        result=plan.result if plan else None,
    )


@routes.get("/proposals", Target.REF)
def list_proposals(ref: Ref, caller: Caller, query: Query[ProposalListParameters]) -> ProposalList:
    """List the proposals, newest first. By default, only the open ones."""
    proposals = lifecycle.visible_proposals(ref.store, caller)
    proposals = proposals.filter(Q(target=ref.branch) | Q(source=ref.branch)) if ref.branch else proposals
    proposals = proposals if query.state == "any" else proposals.filter(state=query.state)
    return ProposalList.of(query.newest_first(proposals), ProposalItem.of)


@routes.post("/proposals", Target.REF)
def create_proposal(ref: Ref, caller: Caller, payload: ProposalIn) -> ProposalOut:
    """Propose to merge a branch into main, or return its open proposal. For agents and owners without a prefix."""
    on_branch = resolve_ref(ref.store, payload.branch, by=caller)
    proposal = propose_branch(on_branch, by=caller, message=check_reason(payload.message))
    return _describe(lifecycle.find_proposal(ref.store, proposal.id, by=caller), caller)


@routes.get("/proposals/{proposal_id}", Target.REF)
def get_proposal(ref: Ref, caller: Caller, proposal_id: int) -> ProposalOut:
    """Return a proposal with each change's base and proposed text and, while it is open, the current text."""
    return _describe(lifecycle.find_proposal(ref.store, proposal_id, by=caller), caller)


@routes.get("/proposals/{proposal_id}/search", Target.REF)
def search_proposal(ref: Ref, caller: Caller, proposal_id: int, query: Query[TrialParameters]) -> TrialOut:
    """Return what a search finds now, and what it would find after the proposal is merged."""
    proposal = lifecycle.find_proposal(ref.store, proposal_id, by=caller)
    before, after = search_before_and_after(proposal, query.q, by=caller, mode=query.mode, limit=query.limit)
    return TrialOut(before=SearchOut.of_results(before), after=SearchOut.of_results(after))


@routes.post("/proposals/{proposal_id}/comments", Target.REF)
def comment_on_proposal(ref: Ref, caller: Caller, proposal_id: int, payload: CommentIn) -> RemarkOut:
    """Comment on an open proposal, on one of its files, or on one line. For reviewers, agents and owners."""
    proposal = lifecycle.find_proposal(ref.store, proposal_id, by=caller)
    return RemarkOut.of(review.comment(proposal, payload.text, by=caller, path=payload.path, line=payload.line))


@routes.post("/proposals/{proposal_id}/approve", Target.REF)
def approve_proposal(ref: Ref, caller: Caller, proposal_id: int, payload: ApprovalIn) -> RemarkOut:
    """Approve a proposal that has no conflicts. The approval lapses if the merged result changes.

    For reviewers and owners who are not among its authors. A sole owner may approve their own with `override`.
    """
    proposal = lifecycle.find_proposal(ref.store, proposal_id, by=caller)
    approval = review.approve(proposal, payload.result, by=caller, override=payload.override)
    return RemarkOut.from_object(approval, outdated=False)


@routes.post("/proposals/{proposal_id}/merge", Target.REF)
def merge_proposal(ref: Ref, caller: Caller, proposal_id: int, payload: ReasonIn) -> ProposalOut:
    """Write an approved proposal's changes as one batch. For reviewers, agents and owners."""
    proposal = lifecycle.find_proposal(ref.store, proposal_id, by=caller)
    execute(decide.MergeProposal(proposal), by=caller, reason=payload.reason, expected_plan=payload.plan)
    return _describe(proposal, caller)


@routes.post("/proposals/{proposal_id}/resolve", Target.REF)
def resolve_proposal(ref: Ref, caller: Caller, proposal_id: int, payload: ResolveIn) -> ProposalOut:
    """Resolve a proposal's conflicts, approve it and merge it, in one step.

    For whoever may approve it. A merge into a branch needs no approval, so agents may resolve that too.
    """
    proposal, resolutions = lifecycle.find_proposal(ref.store, proposal_id, by=caller), {}
    for given in payload.resolutions:
        if (given.take == "text") == (given.text is None) or given.path in resolutions:
            raise InvalidInput(f"Give one resolution for {given.path}, with a text if and only if it takes text.")
        resolutions[given.path] = decide.ReviewerChoice(given.take, utf8(given.text or "", given.path))
    operation = decide.MergeProposal(proposal, resolutions, payload.override)
    execute(operation, by=caller, reason=payload.reason, expected_plan=payload.plan)
    return _describe(proposal, caller)


@routes.post("/proposals/{proposal_id}/reject", Target.REF)
def reject_proposal(ref: Ref, caller: Caller, proposal_id: int, payload: ReasonIn) -> ProposalOut:
    """Close a proposal without merging it. For reviewers, owners and whoever opened it."""
    proposal = lifecycle.find_proposal(ref.store, proposal_id, by=caller)
    decide.reject(proposal, by=caller, reason=payload.reason_without_plan())
    return _describe(proposal, caller)
