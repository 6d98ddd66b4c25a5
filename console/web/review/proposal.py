"""The page of one proposal, open or decided."""

from dataclasses import dataclass, replace
from typing import Any

from django.http import HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext as _

from console.http.targets import Target
from console.web.common.context import StoreContext
from console.web.common.decorators import console_view
from console.web.history.diffs import text_diff
from console.web.review.branches import input_diff
from console.web.review.proposal_forms import FileReview, ReviewForm, act_on, needs_override, was_sent
from console.web.review.reviews import TrialForm
from memory.access.roles import Permission
from memory.experiments.lifecycle import ablations_of
from memory.merging.models import NoteKind, Proposal, ReviewNote, State
from memory.merging.proposals import decide, lifecycle, review
from memory.merging.proposals.plan import ProposalPlan
from memory.operations.base import preview
from memory.rollback.proposals import rolled_back_sources
from memory.tasks.lifecycle import visible_tasks
from memory.tasks.models import SESSION, Task
from memory.tasks.outcomes import rollout
from memory.text.diff.edits import split_lines
from memory.text.encoding import decode


@dataclass(frozen=True)
class _Comment:
    note: ReviewNote
    outdated: bool = False
    quoted: str = ""


@console_view(Target.STORE, "reviews")
def proposal(page: StoreContext, proposal_id: int) -> HttpResponse:
    proposal = lifecycle.find_proposal(page.store, proposal_id, by=page.caller)
    if page.posted:
        page.caller.require(Permission.COMMENT)
    if proposal.state != State.OPEN:
        return _decided_page(page, proposal)
    plan, posted = preview(decide.MergeProposal(proposal), by=page.caller), page.request.POST.dict()
    form = page.form(ReviewForm, data=posted or None)
    shown = page.paginate(sorted(plan.items, key=lambda pair: (not pair[1].conflict, not pair[1].diverged)))
    # A file that a newer change has pushed to another page stays on this one, so that its choice is not lost.
    sent = [(change, item) for change, item in plan.items if was_sent(change, posted)]
    by_path = {change.path: (change, item) for change, item in [*shown.items, *sent]}
    files = [FileReview(page, posted, change, item) for change, item in by_path.values()]
    if form.is_valid() and not any(file.form.errors for file in files):
        act_on(proposal, plan, form, files, page.caller)
        if form.failure:
            proposal = lifecycle.find_proposal(page.store, proposal_id, by=page.caller)
        elif proposal.data_version:
            merged = _("Proposal {number} is merged.").format(number=proposal.id)
            return replace(page, ref=proposal.ref).go_to_batch(merged, proposal.data_version)
        elif proposal.state != State.OPEN:
            return HttpResponseRedirect(page.link("proposal", proposal.id))
    if proposal.state != State.OPEN:
        return _decided_page(page, proposal)
    response = _open_page(page, proposal, plan, form, files, shown.next)
    if form.is_bound:
        # Back should leave the proposal, and not step through every mark and comment.
        response["HX-Push-Url"] = "false"
        if response.status_code == 200 and form.cleaned_data["plan"] == plan.fingerprint:
            # There is no message to read at the top, so the page keeps its scroll position.
            response["HX-Reswap"] = "innerHTML show:none"
    return response


def _open_page(
    page: StoreContext,
    proposal: Proposal,
    plan: ProposalPlan,
    form: ReviewForm,
    files: list[FileReview],
    next_page: str | None,
) -> HttpResponse:
    by, sent, notes = page.caller, form.sent_values(), list(proposal.notes.order_by("id"))
    shared = _approvals_and_rollouts(proposal, notes, plan)
    rolling = next((each for each, _main, _branch in shared["rollouts"] if each.ended_at is None), None)
    form.show(plan=plan.fingerprint, result=plan.result)
    if not form["percent"].data:
        form.show(percent=round(rolling.share * 100) if rolling else 10)
    for field in (field for each in page.forms for field in each if field.errors):
        # Without JavaScript, this is what brings an error far down the page into view.
        field.field.widget.attrs["autofocus"] = True
    has_choices = any(file.has_choice for file in files)
    paths, paths_shown = {change.path for change, _item in plan.items}, {file.change.path for file in files}
    return page.render(
        "review/resolve.html",
        **shared,
        session=_session_of(page, proposal),
        ablations=ablations_of(proposal, by=page.caller),
        plan=plan,
        form=form,
        changed=form.is_bound and sent.plan != plan.fingerprint,
        unsaved=has_choices or sent.reason or sent.comment or any(file.sent.comment for file in files),
        rows=[_row(page, proposal, file, notes) for file in files],
        next=next_page,
        first_page=not page.number("after"),
        later_files=len(paths - paths_shown),
        later_conflicts=len(set(plan.conflicts) - paths_shown),
        sources=lifecycle.sources_of([file.change for file in files], by=by),
        rolled_back=rolled_back_sources(proposal, by=by),
        comments=[
            _Comment(note, outdated=bool(note.path))
            for note in notes
            if note.kind == NoteKind.COMMENT and note.path not in paths
        ],
        # An approval that arrives meanwhile must not replace this reviewer's choices by a button that merges it all.
        approved=review.is_approved(proposal, plan) and not has_choices,
        is_author=review.is_author(proposal, by),
        overrides=needs_override(proposal, by),
        decides=decide.may_resolve(proposal, by),
        writable=review.within_folders(proposal, by),
        rejects=decide.may_reject(proposal, by),
        rolling=rolling,
        search_form=page.form(TrialForm, data=None, auto_id="trial_%s"),
    )


def _row(page: StoreContext, proposal: Proposal, file: FileReview, notes: list[ReviewNote]) -> dict[str, Any]:
    file.prepare_form(proposal, page.caller)
    proposed, encodings, comments, viewed = file.item.proposed, page.store.encodings, [], False
    lines = split_lines(decode(proposed.text or b"", encodings).text)
    for note in (note for note in notes if note.path == file.change.path):
        current = note.digest == file.digest
        if note.kind == NoteKind.COMMENT:
            comments.append(_Comment(note, not current, lines[note.line - 1] if current and note.line else ""))
        elif note.kind == NoteKind.VIEWED and note.author_reference == page.caller.actor.reference:
            viewed = viewed or current
    return {
        "file": file,
        "head_diff": text_diff(proposed.base or b"", file.item.current or b"", encodings),
        "candidate_diff": input_diff(proposed, encodings),
        "viewed": viewed,
        "comments": comments,
    }


def _decided_page(page: StoreContext, proposal: Proposal) -> HttpResponse:
    notes, changes = list(proposal.notes.order_by("id")), page.paginate(lifecycle.changes_of(proposal))
    return page.render(
        "review/proposal.html",
        status=409 if page.posted else 200,
        **_approvals_and_rollouts(proposal, notes, None),
        session=_session_of(page, proposal),
        ablations=ablations_of(proposal, by=page.caller),
        rows=[(change, input_diff(lifecycle.merge_input_of(change), page.store.encodings)) for change in changes.items],
        next=changes.next,
        comments=[_Comment(note) for note in notes if note.kind == NoteKind.COMMENT],
    )


def _session_of(page: StoreContext, proposal: Proposal) -> Task | None:
    if proposal.task_id is None:
        return None
    return visible_tasks(page.store.main, by=page.caller).filter(SESSION, id=proposal.task_id).first()


def _approvals_and_rollouts(proposal: Proposal, notes: list[ReviewNote], plan: ProposalPlan | None) -> dict[str, Any]:
    approvals = [(note, review.is_current(note, plan)) for note in notes if note.kind == NoteKind.APPROVAL]
    rollouts = [(rollout.with_current_state(row), *rollout.arms_of(row)) for row in proposal.rollouts.order_by("-id")]
    return {"proposal": proposal, "approvals": approvals, "rollouts": rollouts}
