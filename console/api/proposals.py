"""Writes that took the merge path, and deciding those that wait for a person."""

from datetime import datetime
from typing import Literal

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import BaseModel, Field

from console.api.auth import enter
from console.api.outcomes import MergeItem
from console.api.schemas import Body, NumberedListParameters, answers, utf8
from memory.access.roles import Caller
from memory.errors import InvalidInput
from memory.ledger.models import OPEN, Store
from memory.ledger.pages import page_of
from memory.merging import proposals
from memory.merging.models import Proposal, ProposedChange, State
from memory.merging.weighing import Weighed
from memory.text.encoding import decode

router = Router()


class ProposalListParameters(NumberedListParameters):
    state: State | Literal["any"] = State.OPEN


class ProposalItem(BaseModel):
    id: int
    state: State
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


class ProposalList(BaseModel):
    items: list[ProposalItem]
    next: str | None


class ProposedChangeOut(MergeItem):
    op: Literal["put", "delete", "rename"]
    to: str
    src_version: int
    erased: bool = Field(description="Its texts were dropped with the history around them")
    base: str | None = Field(description="null if the writer saw no memory there")
    candidate: str | None = Field(description="null for a delete")
    head: str | None = Field(default=None, description="While it is open: today's text, or null if there is none")
    conflict: str | None = Field(default=None, description="While it is open: why this needs a resolution")
    merged: str | None = Field(default=None, description="While it is open: the merge, with markers at overlaps")


class ProposalOut(ProposalItem):
    changes: list[ProposedChangeOut]
    plan: str | None = Field(description="While it is open: names the heads that are shown, for `resolve`")


class ResolutionIn(Body):
    path: str
    take: proposals.Take
    text: str | None = Field(None, description="With take=text")


class RejectIn(Body):
    reason: str


class ResolveIn(RejectIn):
    plan: str = Field(description="As the proposal gave it; 409 if one of its memories has changed since")
    resolutions: list[ResolutionIn] = Field([], description="A change without a conflict needs none")


def _text(data: bytes | None) -> str | None:
    return None if data is None else decode(data).text


def _change(change: ProposedChange, item: Weighed | None = None) -> ProposedChangeOut:
    candidate = proposals.candidate_of(change)
    out = ProposedChangeOut(
        **vars(change) | {"op": candidate.op, "base": _text(candidate.base)}, candidate=_text(candidate.text)
    )
    if item:
        out.head, out.conflict = _text(item.current), item.clash
        out.merged = item.merge.marked if item.merge else _text(item.text)
    return out


def _described(store: Store, proposal: Proposal, caller: Caller) -> ProposalOut:
    plan = proposals.plan_proposal(store, proposal, by=caller) if proposal.state == State.OPEN else None
    changes = [_change(*item) for item in plan.items] if plan else list(map(_change, proposals.changes_of(proposal)))
    return ProposalOut(
        **vars(proposal), task=proposal.task_id, changes=changes, plan=plan.fingerprint if plan else None
    )


@router.get("/{store}/proposals", response=answers(ProposalList))
def list_proposals(request: HttpRequest, store: str, query: Query[ProposalListParameters]) -> ProposalList:
    """Newest first."""
    found = proposals.visible_proposals(*enter(request, store)).filter(id__lt=query.cursor or OPEN)
    found = found if query.state == "any" else found.filter(state=query.state)
    page = page_of(found[: query.limit + 1], query.limit, lambda proposal: proposal.id)
    return ProposalList(items=[ProposalItem(**vars(p), task=p.task_id) for p in page.items], next=page.next)


@router.get("/{store}/proposals/{proposal_id}", response=answers(ProposalOut))
def read_proposal(request: HttpRequest, store: str, proposal_id: int) -> ProposalOut:
    """Each change with its base, its candidate and, while it is open, today's head."""
    found, caller = enter(request, store)
    return _described(found, proposals.find_proposal(found, proposal_id, by=caller), caller)


@router.post("/{store}/proposals/{proposal_id}/resolve", response=answers(ProposalOut))
def resolve_proposal(request: HttpRequest, store: str, proposal_id: int, payload: ResolveIn) -> ProposalOut:
    """Write it as one batch. For reviewers and owners."""
    found, caller = enter(request, store)
    proposal, resolutions = proposals.find_proposal(found, proposal_id, by=caller), {}
    for given in payload.resolutions:
        if (given.take == "text") == (given.text is None) or given.path in resolutions:
            raise InvalidInput(f"Give one resolution for {given.path}, with a text if and only if it takes text.")
        resolutions[given.path] = proposals.Resolution(given.take, utf8(given.text or "", given.path))
    proposals.resolve(found, proposal, resolutions, by=caller, reason=payload.reason, fingerprint=payload.plan)
    return _described(found, proposal, caller)


@router.post("/{store}/proposals/{proposal_id}/reject", response=answers(ProposalOut))
def reject_proposal(request: HttpRequest, store: str, proposal_id: int, payload: RejectIn) -> ProposalOut:
    """Close it and write nothing. For reviewers and owners."""
    found, caller = enter(request, store)
    proposals.reject(
        proposal := proposals.find_proposal(found, proposal_id, by=caller), by=caller, reason=payload.reason
    )
    return _described(found, proposal, caller)
