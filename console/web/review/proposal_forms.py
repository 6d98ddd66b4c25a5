"""What the forms of a proposal's page ask for."""

from dataclasses import replace
from typing import get_args

from django.http import HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext as _

from console.web.common.context import StoreContext, chosen, whole_number
from memory.core.errors import InvalidInput
from memory.merging.models import Proposal, ProposedChange
from memory.merging.proposals import decide, review
from memory.merging.proposals.decide import ReviewerChoice
from memory.merging.proposals.plan import ProposalPlan, plan_proposal
from memory.merging.three_way import MergeResult
from memory.operations.base import execute
from memory.tasks import rollout
from memory.text.encoding import sha256
from memory.text.textarea import apply_typing


def form_key(change: ProposedChange) -> str:
    return sha256(change.path.encode())[:16]


def typed_text(page: StoreContext, change: ProposedChange, item: MergeResult) -> str:
    editable = item.editable(page.store.encodings)
    return apply_typing(editable, page.request.POST.get(f"text-{form_key(change)}", editable))


def _resolutions(page: StoreContext, plan: ProposalPlan) -> dict[str, ReviewerChoice]:
    form, takes = page.request.POST, get_args(decide.Take)
    resolutions = {}
    for change, item in plan.items:
        if take := chosen(form, f"take-{form_key(change)}", takes) or (item.conflict and chosen(form, "rest", takes)):
            resolutions[change.path] = ReviewerChoice(
                take, typed_text(page, change, item).encode() if take == "text" else b""
            )
    return {path: resolution for path, resolution in resolutions.items() if resolution.take != "merged"}


def act_on(page: StoreContext, found: Proposal) -> HttpResponse:
    form, by = page.request.POST, page.caller
    reason, override = form.get("reason", ""), "override" in form
    match form.get("act", "resolve"):
        case "comment":
            review.comment(
                found, form.get("comment", ""), by=by, path=form.get("path", ""), line=whole_number(form, "line")
            )
        case "viewed" | "unviewed" as mark:
            review.mark_viewed(found, form.get("path", ""), form.get("digest", "") if mark == "viewed" else None, by=by)
        case "approve":
            if _resolutions(page, plan_proposal(found, by=by)):
                raise InvalidInput("An approval is of the proposal as it stands. To make these choices, merge it.")
            if not override and review.is_author(found, by) and review.is_sole_owner(found, by):
                raise InvalidInput("Authors can't approve their own proposal. As the sole owner you may override that.")
            review.approve(found, form.get("result", ""), by=by, override=override)
        case "share":
            rollout.set_share(found, (whole_number(form, "percent") or 0) / 100, by=by)
        case "withdraw":
            rollout.withdraw(found, by=by, reason=reason)
        case "reject":
            decide.reject(found, by=by, reason=reason)
        case "merge":
            execute(decide.MergeProposal(found), by=by, reason=reason, expected_plan=form.get("plan", ""))
        case _:
            resolutions = _resolutions(page, plan_proposal(found, by=by))
            operation = decide.MergeProposal(found, resolutions, override)
            execute(operation, by=by, reason=reason, expected_plan=form.get("plan", ""))
    if found.data_version:
        return replace(page, ref=found.ref).done(
            _("Proposal {number} is merged.").format(number=found.id), found.data_version
        )
    return HttpResponseRedirect(page.link("proposal", found.id))
