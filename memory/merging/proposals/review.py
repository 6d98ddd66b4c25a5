"""Records comments, viewed marks and approvals, and decides who may approve."""

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from memory.access import audit
from memory.access.models import Grant, Token
from memory.access.roles import ActorKind, Caller, Permission, Role
from memory.core.errors import Conflict, Forbidden, InvalidInput, StaleHead
from memory.core.messages import Message
from memory.ledger.authors import Author, author_of
from memory.ledger.batch import check_message
from memory.ledger.models import Batch
from memory.merging.models import Cause, NoteKind, Proposal, ReviewNote, State
from memory.merging.proposals.lifecycle import require_open
from memory.merging.proposals.plan import ProposalPlan, plan_proposal, text_digest
from memory.merging.three_way import MergeResult
from memory.text.diff.edits import split_lines
from memory.text.encoding import decode

_REVIEWING = (Role.REVIEWER, Role.OWNER)


def _add_note(proposal: Proposal, kind: NoteKind, by: Caller, **values: object) -> ReviewNote:
    return ReviewNote.objects.create(
        proposal=proposal, kind=kind, author=by.actor.name, author_reference=by.actor.reference, **values
    )


def _file_at(plan: ProposalPlan, path: str) -> MergeResult:
    for change, item in plan.items:
        if change.path == path:
            return item
    raise InvalidInput("The proposal has no change to {path}.", path=path)


def comment(proposal: Proposal, text: str, *, by: Caller, path: str = "", line: int | None = None) -> ReviewNote:
    """Add a comment on the whole proposal, on the file at `path`, or on one line of that file's proposed text."""
    by.require(Permission.COMMENT)
    require_open(proposal)
    if not check_message(text).strip():
        raise InvalidInput("The comment is empty.")
    item = _file_at(plan_proposal(proposal, by=by), path) if path or line is not None else None
    if item and line is not None and not 0 < line <= len(split_lines(decode(item.proposed.text or b"").text)):
        raise InvalidInput("The proposed text of {path} has no line {line}.", path=path, line=line)
    digest = text_digest(item) if item else ""
    with transaction.atomic():
        audit.note(audit.Action.PROPOSAL_COMMENT, by, proposal.store_id, proposal=proposal.id, path=path)
        return _add_note(proposal, NoteKind.COMMENT, by, path=path, line=line, text=text, digest=digest)


def mark_viewed(proposal: Proposal, path: str, digest: str | None, *, by: Caller) -> None:
    """Mark a file as viewed for as long as its proposed text has this `digest`, or remove the mark if it is None."""
    by.require(Permission.REVIEW)
    _file_at(plan_proposal(proposal, by=by), path)
    proposal.notes.filter(kind=NoteKind.VIEWED, path=path, author_reference=by.actor.reference).delete()
    if digest is not None:
        _add_note(proposal, NoteKind.VIEWED, by, path=path, digest=check_message(digest)[:64])


def is_author(proposal: Proposal, by: Caller) -> bool:
    """Return whether the caller opened the proposal, or changed its branch since the branch was last merged.

    Resolving a conflict in a sync counts as changing the branch.
    """
    if proposal.cause == Cause.BRANCH and proposal.source:
        if _unmerged_writes(proposal).filter(actor=by.actor.name, actor_kind=by.actor.kind).exists():
            return True
        syncs = Proposal.objects.filter(target=proposal.source, cause=Cause.SYNC, decider=by.actor.name)
        if syncs.filter(data_version__gt=_last_merge(proposal)).exclude(changes=None).exists():
            return True
    return proposal.author_reference == by.actor.reference


def credit(proposal: Proposal, result: str, approving: Caller | None) -> Author:
    """Return the author and the approvers to record on a merge's batch.

    The author is the branch's writer if it has only one, and otherwise whoever opened the proposal.
    """
    approvals = proposal.notes.filter(kind=NoteKind.APPROVAL, digest=result).order_by("id")
    names = [*approvals.values_list("author", flat=True), *([approving.actor.name] if approving else [])]
    author = Author(proposal.author, proposal.author_reference.partition(":")[0])
    if proposal.source:
        writers = set(map(author_of, _unmerged_writes(proposal)))
        author = writers.pop() if len(writers) == 1 else author
    return author._replace(approved_by=", ".join(dict.fromkeys(names)))


def _unmerged_writes(proposal: Proposal) -> QuerySet[Batch]:
    batches = Batch.objects.filter(branch=proposal.source, data_version__gt=_last_merge(proposal))
    return batches.exclude(action__in=[audit.Action.SYNC, audit.Action.REDACT])


def _last_merge(proposal: Proposal) -> int:
    """Return the version at which the proposal's branch was last merged, or 0."""
    merged = Proposal.objects.filter(source=proposal.source, state=State.MERGED).exclude(data_version=None)
    return merged.order_by("id").values_list("data_version", flat=True).last() or 0


def is_sole_owner(proposal: Proposal, by: Caller) -> bool:
    """Return whether the caller is an owner and no other user can review (nor, if it is a token, another token)."""
    can_review = (Q(store_id=proposal.store_id) | Q(store_id=None)) & Q(role__in=_REVIEWING)
    can_review &= Q(read_prefixes=[], write_prefixes=[])
    users, tokens = (
        Grant.objects.filter(can_review),
        Token.objects.filter(can_review, revoked_at=None, prefix="", branch_id=None),
    )
    if by.actor.kind == ActorKind.USER:
        return by.role == Role.OWNER and not users.exclude(user_id=by.actor.id or 0).exists()
    others = tokens.exclude(id=by.actor.id or 0).exclude(expires_at__lte=timezone.now())
    return by.role == Role.OWNER and not users.exists() and not others.exists()


def within_folders(proposal: Proposal, by: Caller) -> bool:
    """Return whether the caller may write every path that the proposal names. A branch counts as the whole store."""
    if not by.writable.restricted:
        return True
    return not (proposal.source_id or proposal.changes.exclude(by.writable.q() & by.writable.q("to")).exists())


def require_within_folders(proposal: Proposal, plan: ProposalPlan, by: Caller) -> None:
    """Raise Forbidden unless the caller may write every path that a merge could change."""
    if proposal.source_id:
        by.require_all_folders(Message("decide a proposal about a whole branch"))
    for path in sorted(plan.paths):
        by.require_writable(path)


def require_approver(proposal: Proposal, by: Caller, override: bool) -> bool:
    """Raise Forbidden unless the caller may approve. Return whether a sole owner is approving their own proposal."""
    by.require(Permission.REVIEW)
    by.require_ref(proposal.target_id)
    if not is_author(proposal, by):
        return False
    if not is_sole_owner(proposal, by):
        raise Forbidden("Authors can't approve their own proposal. Another reviewer or owner has to.")
    if not override:
        raise Forbidden("Authors can't approve their own proposal. As the sole owner you may override that.")
    return True


def record_approval(proposal: Proposal, digest: str, *, by: Caller, overrides: bool) -> ReviewNote:
    action = audit.Action.PROPOSAL_OVERRIDE if overrides else audit.Action.PROPOSAL_APPROVE
    audit.note(action, by, proposal.store_id, proposal=proposal.id, result=digest)
    return _add_note(proposal, NoteKind.APPROVAL, by, digest=digest, override=overrides)


def approve(proposal: Proposal, result: str, *, by: Caller, override: bool = False) -> ReviewNote:
    """Approve the proposal, if `result` is still the hash of what a merge would write."""
    overrides = require_approver(proposal, by, override)
    require_open(proposal)
    plan = plan_proposal(proposal, by=by)
    require_within_folders(proposal, plan, by)
    if plan.conflicts:
        raise Conflict("{path} has a conflict, so there is no result to approve yet.", path=plan.conflicts[0])
    if plan.result != result:
        raise StaleHead("The result changed after your preview, so nothing was approved. Look at it again.")
    with transaction.atomic():
        return record_approval(proposal, result, by=by, overrides=overrides)


def is_approved(proposal: Proposal, plan: ProposalPlan) -> bool:
    return plan.result is not None and proposal.notes.filter(kind=NoteKind.APPROVAL, digest=plan.result).exists()


def is_current(note: ReviewNote, plan: ProposalPlan | None) -> bool:
    """Return whether the text that a note is about is unchanged. Pass no `plan` for a proposal that is closed."""
    if note.kind == NoteKind.APPROVAL:
        return note.digest == (plan.result if plan else note.proposal.merged_result)
    if plan is None:
        return True
    return not note.path or any((c.path, text_digest(item)) == (note.path, note.digest) for c, item in plan.items)
