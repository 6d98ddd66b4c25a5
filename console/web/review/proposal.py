"""The page of one proposal, open or decided."""

from dataclasses import dataclass

from django.http import HttpResponse

from console.http.targets import Target
from console.web.common.context import FORM_ERRORS, PAGE_SIZE, StoreContext, whole_number
from console.web.common.decorators import console_view
from console.web.history.diffs import FileDiff, text_diff
from console.web.review.proposal_forms import act_on, form_key, typed_text
from memory.access.roles import Permission
from memory.merging.models import NoteKind, Proposal, ProposedChange, ReviewNote, State
from memory.merging.proposals import decide, lifecycle, review
from memory.merging.proposals.plan import ProposalPlan, text_digest
from memory.merging.three_way import MergeResult
from memory.operations.base import preview
from memory.rollback.proposals import rolled_back_sources
from memory.tasks import rollout
from memory.text.diff.edits import split_lines
from memory.text.encoding import decode

_FILES_SHOWN = PAGE_SIZE


@dataclass(frozen=True)
class _Comment:
    note: ReviewNote
    outdated: bool = False
    quoted: str = ""


@dataclass(frozen=True)
class _Row:
    key: str
    change: ProposedChange
    item: MergeResult
    head_diff: FileDiff
    candidate_diff: FileDiff
    take: str
    text: str
    digest: str
    viewed: bool
    comments: list[_Comment]


@console_view(Target.STORE, "reviews")
def proposal(page: StoreContext, proposal_id: int) -> HttpResponse:
    found, error = lifecycle.find_proposal(page.store, proposal_id, by=page.caller), None
    if page.posted:
        page.caller.require(Permission.COMMENT)
    if page.posted and found.state == State.OPEN:
        try:
            return act_on(page, found)
        except FORM_ERRORS as refusal:
            error, found = refusal, lifecycle.find_proposal(page.store, proposal_id, by=page.caller)
    rollouts = [
        (rollout.with_current_state(item), *rollout.arms_of(item)) for item in found.rollouts.order_by("-id")[:3]
    ]
    notes = list(found.notes.order_by("id"))
    if found.state != State.OPEN:
        return _decided(page, found, notes, rollouts=rollouts)
    plan, is_author = preview(decide.MergeProposal(found), by=page.caller), review.is_author(found, page.caller)
    items = sorted(plan.items, key=lambda pair: (not pair[1].conflict, not pair[1].diverged))
    approvals = [(note, review.is_current(note, plan)) for note in notes if note.kind == NoteKind.APPROVAL]
    overrides = is_author and not found.ref.branch and review.is_sole_owner(found, page.caller)
    return page.render(
        "review/resolve.html",
        error=error,
        proposal=found,
        plan=plan,
        rows=[_row(page, found, plan, notes, *pair) for pair in items[:_FILES_SHOWN]],
        sources=lifecycle.sources_of([change for change, _item in items[:_FILES_SHOWN]], by=page.caller),
        rolled_back=rolled_back_sources(found, by=page.caller),
        unseen=len(items[_FILES_SHOWN:]),
        unseen_conflicts=sum(bool(item.conflict) for _change, item in items[_FILES_SHOWN:]),
        comments=[
            _Comment(r, bool(r.path))
            for r in notes
            if r.kind == NoteKind.COMMENT and r.path not in {c.path for c, _item in items}
        ],
        approvals=approvals,
        approved=any(current for _note, current in approvals),
        is_author=is_author,
        overrides=overrides,
        decides=decide.may_resolve(found, page.caller),
        rejects=decide.may_reject(found, page.caller),
        rollouts=rollouts,
        rolling=next((item for item, *_arms in rollouts if item.ended_at is None), None),
        reason=page.request.POST.get("reason", ""),
    )


def _row(
    page: StoreContext,
    found: Proposal,
    plan: ProposalPlan,
    notes: list[ReviewNote],
    change: ProposedChange,
    item: MergeResult,
) -> _Row:
    form, base, key = page.request.POST, item.proposed.base or b"", form_key(change)
    take, text = form.get(f"take-{key}", ""), typed_text(page, change, item)
    seen = whole_number(form, f"head-{key}")
    if take and (seen, form.get(f"digest-{key}", "")) != (item.head.id if item.head else None, text_digest(item)):
        # What was chosen against other texts has to be chosen again, and typing must not undo a newer change.
        typed = decide.carried_over(found, item, seen, text, by=page.caller) if take == "text" else None
        take, text = "", typed or item.editable(page.store.encodings)
    here = [(note, note.digest == text_digest(item)) for note in notes if note.path == change.path]
    lines = split_lines(decode(item.proposed.text or b"", page.store.encodings).text)
    return _Row(
        key=key,
        change=change,
        item=item,
        head_diff=text_diff(base, item.current or b"", page.store.encodings),
        candidate_diff=text_diff(base, item.proposed.text or b"", page.store.encodings),
        take=take or ("" if item.conflict else "merged"),
        text=text,
        digest=text_digest(item),
        viewed=any(
            current and (r.kind, r.author_reference) == (NoteKind.VIEWED, page.caller.actor.reference)
            for r, current in here
        ),
        comments=[
            _Comment(r, not current, lines[r.line - 1] if current and r.line else "")
            for r, current in here
            if r.kind == NoteKind.COMMENT
        ],
    )


def _decided(page: StoreContext, found: Proposal, notes: list[ReviewNote], **context: object) -> HttpResponse:
    start, changes = page.number("after") or 0, lifecycle.changes_of(found)
    rows = [
        (change, text_diff(candidate.base or b"", candidate.text or b"", page.store.encodings))
        for change in changes[start : start + _FILES_SHOWN]
        for candidate in [lifecycle.merge_input_of(change)]
    ]
    context |= {
        "rows": rows,
        "next": start + _FILES_SHOWN if start + _FILES_SHOWN < len(changes) else None,
        "comments": [_Comment(note) for note in notes if note.kind == NoteKind.COMMENT],
        "approvals": [(r, review.is_current(r, None)) for r in notes if r.kind == NoteKind.APPROVAL],
    }
    return page.render(
        "review/proposal.html", fragment=None, error=None, status=409 if page.posted else 200, proposal=found, **context
    )
