"""Proposals: finding them, reviewing them, and deciding them."""

from datetime import datetime
from typing import Literal

from django.db.models import Q
from ninja import Query
from pydantic import BaseModel, Field

from console.api.history.provenance import RevisionRef
from console.api.memories.search import SearchOut
from console.api.outcomes import MergeItem
from console.api.routing import Routes
from console.api.schemas import Body, NumberedListParameters, utf8
from console.http.targets import Target
from memory.access.roles import Caller
from memory.access.visibility import Visibility
from memory.branches.exchange import propose_branch
from memory.branches.search_preview import search_before_and_after
from memory.core.errors import InvalidInput
from memory.db.pagination import newest_first
from memory.ledger.batch import check_reason
from memory.ledger.models import Ref
from memory.ledger.ref_lookup import resolve_ref
from memory.merging.models import Cause, NoteKind, Proposal, ProposedChange, ReviewNote, State
from memory.merging.proposals import decide, lifecycle, review
from memory.merging.proposals.plan import ProposalPlan
from memory.merging.three_way import MergeResult
from memory.operations.base import execute, preview
from memory.rollback.proposals import rolled_back_sources
from memory.search.query.search import SearchMode
from memory.text.encoding import decode

routes = Routes()


class ProposalListParameters(NumberedListParameters):
    branch: str | None = Field(None, description="Only those that come from this branch or go to it")
    state: State | Literal["any"] = State.OPEN


class ProposalItem(BaseModel):
    id: int
    state: State
    cause: Cause
    source: str | None = Field(description="The line whose changes it offers")
    target: str = Field(description="The line that it is to be written to")
    held: bool = Field(description="It needed a person. Otherwise it is the record of an automatic merge.")
    message: str
    author: str
    task: int | None
    created_at: datetime
    model: str = Field(description="The language model, if one was asked")
    decided_at: datetime | None
    decider: str = Field(description="The person who decided it")
    reason: str
    data_version: int | None = Field(description="Of the batch that came of it")

    @classmethod
    def of(cls, proposal: Proposal) -> "ProposalItem":
        source = proposal.source.name if proposal.source else None
        return cls(**vars(proposal), task=proposal.task_id, source=source, target=proposal.target.name)


class ProposalList(BaseModel):
    items: list[ProposalItem]
    next: str | None


class StatedOrigin(BaseModel):
    source: dict[str, str]
    confidence: float | None
    tags: list[str]
    derived_from: list[str]


class ProposedChangeOut(MergeItem):
    op: Literal["put", "delete", "rename"]
    to: str
    src_version: int
    erased: bool = Field(description="Its texts were pruned or forgotten")
    base: str | None = Field(description="null if the writer saw no memory there")
    candidate: str | None = Field(description="null for a delete")
    provenance: StatedOrigin | None
    head: str | None = Field(default=None, description="While it is open: today's text, or null if there is none")
    conflict: str | None = Field(default=None, description="While it is open: why this needs a resolution")
    merged: str | None = Field(default=None, description="While it is open: the merge, with markers at overlaps")


class RemarkOut(BaseModel):
    id: int
    author: str
    created_at: datetime
    text: str
    path: str
    line: int | None
    override: bool
    outdated: bool = Field(description="What it was about has changed since. Such an approval has lapsed.")

    @classmethod
    def of(cls, note: ReviewNote, plan: ProposalPlan | None = None) -> "RemarkOut":
        return cls(**vars(note), outdated=not review.is_current(note, plan))


class ProposalOut(ProposalItem):
    changes: list[ProposedChangeOut]
    comments: list[RemarkOut]
    approvals: list[RemarkOut]
    approved: bool
    rolled_back_sources: list[RevisionRef] = Field(
        description="While it is open: what it was derived from, and a rollback has taken out as bad"
    )
    plan: str | None = Field(description="While it is open: names all that is shown, for `merge` and `resolve`")
    result: str | None = Field(
        description="While it is open and has no conflict: the merged result's hash, for `approve`"
    )


class ProposalIn(Body):
    branch: str
    message: str


class ResolutionIn(Body):
    path: str
    take: decide.Take
    text: str | None = Field(None, description="With take=text")


class ReasonIn(Body):
    reason: str
    plan: str | None = Field(None, description="Only to merge a proposal: its `plan`. 409 if that has changed since.")

    def reason_without_plan(self) -> str:
        """Return the reason, for a route that has no preview and must not ignore a `plan`."""
        if self.plan is not None:
            raise InvalidInput("This route has no preview, so it takes no plan.")
        return self.reason


class Overriding(Body):
    override: bool = Field(False, description="Lets a sole owner approve their own. This is audited.")


class ResolveIn(ReasonIn, Overriding):
    plan: str = Field(description="As the proposal gave it; 409 if one of its memories has changed since")
    resolutions: list[ResolutionIn] = Field([], description="A change without a conflict needs none")


class ApprovalIn(Overriding):
    result: str = Field(description="As the proposal gave it; 409 if the merged result has changed since")


class CommentIn(Body):
    text: str
    path: str = ""
    line: int | None = Field(None, description="In the candidate's text")


class TrialParameters(BaseModel):
    q: str
    mode: SearchMode = SearchMode.HYBRID
    limit: int = Field(10, ge=1, le=1000)


class TrialOut(BaseModel):
    before: SearchOut
    after: SearchOut


def _text(data: bytes | None, encodings: list[str]) -> str | None:
    return None if data is None else decode(data, encodings).text


def _change(
    change: ProposedChange,
    item: MergeResult | None,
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
    texts = {"base": _text(candidate.base, encodings), "candidate": _text(candidate.text, encodings)}
    out = ProposedChangeOut(**vars(change) | texts, op=candidate.op, provenance=stated)
    if item:
        out.head, out.conflict = _text(item.current, encodings), item.conflict
        out.merged = item.merge.marked if item.merge else _text(item.text, encodings)
    return out


def _described(proposal: Proposal, caller: Caller) -> ProposalOut:
    plan = preview(decide.MergeProposal(proposal), by=caller) if proposal.state == State.OPEN else None
    items = plan.items if plan else [(change, None) for change in lifecycle.changes_of(proposal)]
    sources = {key: r.path for key, r in lifecycle.sources_of([change for change, _ in items], by=caller).items()}
    notes = list(proposal.notes.order_by("id"))
    comments, approvals = (
        [RemarkOut.of(r, plan) for r in notes if r.kind == kind] for kind in (NoteKind.COMMENT, NoteKind.APPROVAL)
    )
    return ProposalOut(
        **vars(ProposalItem.of(proposal)),
        changes=[_change(change, item, sources, caller.visibility, proposal.store.encodings) for change, item in items],
        comments=comments,
        approvals=approvals,
        approved=any(not approval.outdated for approval in approvals),
        rolled_back_sources=[RevisionRef.of(source.revision) for source in rolled_back_sources(proposal, by=caller)],
        plan=plan.fingerprint if plan else None,
        result=plan.result if plan else None,
    )


@routes.get("/proposals", Target.REF)
def list_proposals(ref: Ref, caller: Caller, query: Query[ProposalListParameters]) -> ProposalList:
    """Newest first."""
    found = lifecycle.visible_proposals(ref.store, caller)
    found = found.filter(Q(target=ref.branch) | Q(source=ref.branch)) if ref.branch else found
    found = found if query.state == "any" else found.filter(state=query.state)
    page = newest_first(found, query.cursor, query.limit)
    return ProposalList(items=list(map(ProposalItem.of, page.items)), next=page.next)


@routes.post("/proposals", Target.REF)
def create_proposal(ref: Ref, caller: Caller, payload: ProposalIn) -> ProposalOut:
    """Offer a branch for merging. For agents and owners."""
    on_branch = resolve_ref(ref.store, payload.branch, by=caller)
    proposal = propose_branch(on_branch, by=caller, message=check_reason(payload.message))
    return _described(lifecycle.find_proposal(ref.store, proposal.id, by=caller), caller)


@routes.get("/proposals/{proposal_id}", Target.REF)
def get_proposal(ref: Ref, caller: Caller, proposal_id: int) -> ProposalOut:
    """Each change with its base, its candidate and, while it is open, today's head."""
    return _described(lifecycle.find_proposal(ref.store, proposal_id, by=caller), caller)


@routes.get("/proposals/{proposal_id}/search", Target.REF)
def search_proposal(ref: Ref, caller: Caller, proposal_id: int, query: Query[TrialParameters]) -> TrialOut:
    """What a search finds today, and what it would find after the merge."""
    proposal = lifecycle.find_proposal(ref.store, proposal_id, by=caller)
    before, after = search_before_and_after(proposal, query.q, by=caller, mode=query.mode, limit=query.limit)
    return TrialOut(before=SearchOut.of(before), after=SearchOut.of(after))


@routes.post("/proposals/{proposal_id}/comments", Target.REF)
def comment_on_proposal(ref: Ref, caller: Caller, proposal_id: int, payload: CommentIn) -> RemarkOut:
    """On the whole of it, on a file, or on a line. For reviewers, agents and owners."""
    proposal = lifecycle.find_proposal(ref.store, proposal_id, by=caller)
    return RemarkOut.of(review.comment(proposal, payload.text, by=caller, path=payload.path, line=payload.line))


@routes.post("/proposals/{proposal_id}/approve", Target.REF)
def approve_proposal(ref: Ref, caller: Caller, proposal_id: int, payload: ApprovalIn) -> RemarkOut:
    """It holds while the merged result stays the same. For reviewers and owners who are not among its authors."""
    proposal = lifecycle.find_proposal(ref.store, proposal_id, by=caller)
    approval = review.approve(proposal, payload.result, by=caller, override=payload.override)
    return RemarkOut(**vars(approval), outdated=False)


@routes.post("/proposals/{proposal_id}/merge", Target.REF)
def merge_proposal(ref: Ref, caller: Caller, proposal_id: int, payload: ReasonIn) -> ProposalOut:
    """Write an approved proposal as one batch."""
    proposal = lifecycle.find_proposal(ref.store, proposal_id, by=caller)
    execute(decide.MergeProposal(proposal), by=caller, reason=payload.reason, expected_plan=payload.plan)
    return _described(proposal, caller)


@routes.post("/proposals/{proposal_id}/resolve", Target.REF)
def resolve_proposal(ref: Ref, caller: Caller, proposal_id: int, payload: ResolveIn) -> ProposalOut:
    """Settle its conflicts, approve it and merge it, all in one."""
    proposal, resolutions = lifecycle.find_proposal(ref.store, proposal_id, by=caller), {}
    for given in payload.resolutions:
        if (given.take == "text") == (given.text is None) or given.path in resolutions:
            raise InvalidInput(f"Give one resolution for {given.path}, with a text if and only if it takes text.")
        resolutions[given.path] = decide.ReviewerChoice(given.take, utf8(given.text or "", given.path))
    operation = decide.MergeProposal(proposal, resolutions, payload.override)
    execute(operation, by=caller, reason=payload.reason, expected_plan=payload.plan)
    return _described(proposal, caller)


@routes.post("/proposals/{proposal_id}/reject", Target.REF)
def reject_proposal(ref: Ref, caller: Caller, proposal_id: int, payload: ReasonIn) -> ProposalOut:
    """Close it and write nothing. For reviewers and owners, and for its author."""
    proposal = lifecycle.find_proposal(ref.store, proposal_id, by=caller)
    decide.reject(proposal, by=caller, reason=payload.reason_without_plan())
    return _described(proposal, caller)
