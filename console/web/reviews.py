"""Writes that took the merge path: their list, and the page that resolves one."""

from dataclasses import dataclass
from typing import get_args

from django.db.models import Count, Min
from django.http import HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext as _

from console.web.diffs import FileDiff, text_diff
from console.web.pages import FORM_ERRORS, PAGE_SIZE, StorePage, chosen, whole_number
from console.web.screens import screen
from memory.access.roles import Permission
from memory.ledger.models import OPEN
from memory.ledger.pages import page_of
from memory.merging import proposals
from memory.merging.models import Proposal, ProposedChange, State
from memory.merging.proposals import Plan, Resolution
from memory.merging.weighing import Weighed
from memory.text.typed import apply_typing

_LISTED, _FILES_SHOWN = PAGE_SIZE // 2, PAGE_SIZE


@screen("reviews", timeless=True)
def reviews(page: StorePage) -> HttpResponse:
    state = page.choice("state", State.values)
    found = proposals.visible_proposals(page.store, page.caller).filter(
        state=state, id__lt=page.number("after") or OPEN
    )
    found = found.annotate(files=Count("changes"), first_path=Min("changes__path"))
    return page.render("reviews.html", state=state, proposals=page_of(found[: _LISTED + 1], _LISTED, lambda p: p.id))


@dataclass(frozen=True)
class _Row:
    change: ProposedChange
    item: Weighed
    head_diff: FileDiff
    candidate_diff: FileDiff
    take: str
    text: str


@screen("reviews", timeless=True)
def proposal(page: StorePage, proposal_id: int) -> HttpResponse:
    found, error = proposals.find_proposal(page.store, proposal_id, by=page.caller), None
    if page.posted:
        page.caller.require(Permission.REVIEW)
    if page.posted and found.state == State.OPEN:
        try:
            return _decide(page, found)
        except FORM_ERRORS as refusal:
            error, found = refusal, proposals.find_proposal(page.store, proposal_id, by=page.caller)
    if found.state != State.OPEN:
        return _decided(page, found)
    plan = proposals.plan_proposal(page.store, found, by=page.caller)
    items = sorted(plan.items, key=lambda pair: (not pair[1].clash, not pair[1].diverged))
    return page.render(
        "resolve.html",
        error=error,
        proposal=found,
        plan=plan,
        rows=[_row(page, *pair) for pair in items[:_FILES_SHOWN]],
        unseen=len(items[_FILES_SHOWN:]),
        unseen_conflicts=sum(bool(item.clash) for _, item in items[_FILES_SHOWN:]),
        reason=page.request.POST.get("reason", ""),
    )


def _row(page: StorePage, change: ProposedChange, item: Weighed) -> _Row:
    form, base = page.request.POST, item.candidate.base or b""
    take, text = form.get(f"take-{change.id}", ""), _typed(page, change, item)
    seen = whole_number(form, f"head-{change.id}")
    if page.posted and seen != (item.head.id if item.head else None):
        # What was chosen against another head has to be chosen again, and typing must not undo the newer change.
        typed = proposals.carried_over(page.store, item, seen, text, by=page.caller) if take == "text" else None
        take, text = "", typed or item.editable
    diffs = text_diff(base, item.current or b""), text_diff(base, item.candidate.text or b"")
    return _Row(change, item, *diffs, take or ("" if item.clash else "merged"), text)


def _typed(page: StorePage, change: ProposedChange, item: Weighed) -> str:
    return apply_typing(item.editable, page.request.POST.get(f"text-{change.id}", item.editable))


def _resolutions(page: StorePage, plan: Plan) -> dict[str, Resolution]:
    form, takes = page.request.POST, get_args(proposals.Take)
    resolutions = {}
    for change, item in plan.items:
        if take := chosen(form, f"take-{change.id}", takes) or (item.clash and chosen(form, "rest", takes)):
            resolutions[change.path] = Resolution(take, _typed(page, change, item).encode() if take == "text" else b"")
    return resolutions


def _decide(page: StorePage, found: Proposal) -> HttpResponse:
    form, reason = page.request.POST, page.request.POST.get("reason", "")
    if "reject" in form:
        proposals.reject(found, by=page.caller, reason=reason)
    else:
        resolutions = _resolutions(page, proposals.plan_proposal(page.store, found, by=page.caller))
        proposals.resolve(
            page.store, found, resolutions, by=page.caller, reason=reason, fingerprint=form.get("plan", "")
        )
    if found.data_version:
        return page.done(_("Proposal {number} is merged.").format(number=found.id), found.data_version)
    return HttpResponseRedirect(page.link("proposal", found.id))


def _decided(page: StorePage, found: Proposal) -> HttpResponse:
    start = page.number("after") or 0
    changes = proposals.changes_of(found)
    rows = [
        (change, text_diff(candidate.base or b"", candidate.text or b""))
        for change in changes[start : start + _LISTED]
        for candidate in [proposals.candidate_of(change)]
    ]
    more = start + _LISTED < len(changes)
    return page.render(
        "proposal.html", status=409 if page.posted else 200, proposal=found, rows=rows, next=more and start + _LISTED
    )
