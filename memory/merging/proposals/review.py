"""Comments, viewed marks and approvals, and who may approve."""

from django.db import transaction
from django.db.models import Q
from django.utils import timezone

from memory.access import audit
from memory.access.models import Grant, Token
from memory.access.roles import ActorKind, Caller, Permission, Role
from memory.core.errors import Conflict, Forbidden, InvalidInput, StaleHead
from memory.ledger.authors import Author, author_of
from memory.ledger.batch import check_message
from memory.ledger.models import Batch
from memory.merging.models import Cause, NoteKind, Proposal, ReviewNote
from memory.merging.proposals.lifecycle import require_open
from memory.merging.proposals.plan import ProposalPlan, plan_proposal, text_digest
from memory.merging.three_way import MergeResult
from memory.text.diff.edits import split_lines
from memory.text.encoding import decode

_REVIEWING = (Role.REVIEWER, Role.OWNER)


def _note(proposal: Proposal, kind: NoteKind, by: Caller, **values: object) -> ReviewNote:
    return ReviewNote.objects.create(
        proposal=proposal, kind=kind, author=by.actor.name, author_reference=by.actor.reference, **values
    )


def _item(plan: ProposalPlan, path: str) -> MergeResult:
    for change, item in plan.items:
        if change.path == path:
            return item
    raise InvalidInput("The proposal has no change to {path}.", path=path)


def comment(proposal: Proposal, text: str, *, by: Caller, path: str = "", line: int | None = None) -> ReviewNote:
    """On the whole proposal, on one file, or on one line of its candidate."""
    by.require(Permission.COMMENT)
    require_open(proposal)
    if not check_message(text).strip():
        raise InvalidInput("The comment is empty.")
    item = _item(plan_proposal(proposal, by=by), path) if path or line is not None else None
    if item and line is not None and not 0 < line <= len(split_lines(decode(item.proposed.text or b"").text)):
        raise InvalidInput("The proposed text of {path} has no line {line}.", path=path, line=line)
    with transaction.atomic():
        audit.note(audit.Action.PROPOSAL_COMMENT, by, proposal.store_id, proposal=proposal.id, path=path)
        return _note(
            proposal, NoteKind.COMMENT, by, path=path, line=line, text=text, digest=text_digest(item) if item else ""
        )


def mark_viewed(proposal: Proposal, path: str, digest: str | None, *, by: Caller) -> None:
    """`digest` is that of the text which was shown, so an edit clears the mark. None takes it away."""
    by.require(Permission.REVIEW)
    _item(plan_proposal(proposal, by=by), path)
    proposal.notes.filter(kind=NoteKind.VIEWED, path=path, author_reference=by.actor.reference).delete()
    if digest is not None:
        _note(proposal, NoteKind.VIEWED, by, path=path, digest=check_message(digest)[:64])


def is_author(proposal: Proposal, by: Caller) -> bool:
    """Whoever opened it, or wrote to its branch or resolved a conflict there since that was last merged."""
    if proposal.cause == Cause.BRANCH and proposal.source:
        written = Batch.objects.filter(branch=proposal.source, data_version__gt=_last_merge(proposal)).exclude(
            action=audit.Action.SYNC
        )
        if written.exclude(action=audit.Action.REDACT).filter(actor=by.actor.name, actor_kind=by.actor.kind).exists():
            return True
        syncs = Proposal.objects.filter(target=proposal.source, cause=Cause.SYNC, decider=by.actor.name)
        if syncs.filter(data_version__gt=_last_merge(proposal)).exclude(changes=None).exists():
            return True
    return proposal.author_reference == by.actor.reference


def credit(proposal: Proposal, result: str, approving: Caller | None) -> Author:
    """Return who wrote what a merge brings, and who approved that result.

    The author of a branch is its one writer. If it has several, it is whoever offered it.
    """
    approvals = proposal.notes.filter(kind=NoteKind.APPROVAL, digest=result).order_by("id")
    names = [*approvals.values_list("author", flat=True), *([approving.actor.name] if approving else [])]
    author = Author(proposal.author, proposal.author_reference.partition(":")[0])
    if proposal.source:
        batches = Batch.objects.filter(branch=proposal.source, data_version__gt=_last_merge(proposal))
        writers = set(map(author_of, batches.exclude(action__in=[audit.Action.SYNC, audit.Action.REDACT])))
        author = writers.pop() if len(writers) == 1 else author
    return author._replace(approved_by=", ".join(dict.fromkeys(names)))


def _last_merge(proposal: Proposal) -> int:
    merged = Proposal.objects.filter(source=proposal.source, state="merged").exclude(data_version=None)
    return merged.order_by("id").values_list("data_version", flat=True).last() or 0


def is_sole_owner(proposal: Proposal, by: Caller) -> bool:
    """No other user could review. For a token, no other token could either."""
    here = (Q(store_id=proposal.store_id) | Q(store_id=None)) & Q(role__in=_REVIEWING)
    users, tokens = Grant.objects.filter(here), Token.objects.filter(here, revoked_at=None, prefix="", branch_id=None)
    if by.actor.kind == ActorKind.USER:
        return by.role == Role.OWNER and not users.exclude(user_id=by.actor.id or 0).exists()
    others = tokens.exclude(id=by.actor.id or 0).exclude(expires_at__lte=timezone.now())
    return by.role == Role.OWNER and not users.exists() and not others.exists()


def require_approver(proposal: Proposal, by: Caller, override: bool) -> bool:
    """Returns whether it takes an override."""
    by.require(Permission.REVIEW)
    by.require_ref(proposal.target_id)
    if not is_author(proposal, by):
        return False
    if not is_sole_owner(proposal, by):
        raise Forbidden("Authors can't approve their own proposal. Another reviewer or owner has to.")
    if not override:
        raise Forbidden("Authors can't approve their own proposal. As the sole owner you may override that.")
    return True


def note_approval(proposal: Proposal, digest: str, *, by: Caller, overrides: bool) -> ReviewNote:
    action = audit.Action.PROPOSAL_OVERRIDE if overrides else audit.Action.PROPOSAL_APPROVE
    audit.note(action, by, proposal.store_id, proposal=proposal.id, result=digest)
    return _note(proposal, NoteKind.APPROVAL, by, digest=digest, override=overrides)


def approve(proposal: Proposal, result: str, *, by: Caller, override: bool = False) -> ReviewNote:
    """`result` is the hash of the merged result that the approver saw."""
    overrides = require_approver(proposal, by, override)
    require_open(proposal)
    plan = plan_proposal(proposal, by=by)
    if plan.conflicts:
        raise Conflict("{path} has a conflict, so there is no result to approve yet.", path=plan.conflicts[0])
    if plan.result != result:
        raise StaleHead("The result changed after your preview, so nothing was approved. Look at it again.")
    with transaction.atomic():
        return note_approval(proposal, result, by=by, overrides=overrides)


def is_approved(proposal: Proposal, plan: ProposalPlan) -> bool:
    return plan.result is not None and proposal.notes.filter(kind=NoteKind.APPROVAL, digest=plan.result).exists()


def is_current(note: ReviewNote, plan: ProposalPlan | None) -> bool:
    """`plan` is None once the proposal is decided."""
    if note.kind == NoteKind.APPROVAL:
        return note.digest == (plan.result if plan else note.proposal.merged_result)
    if plan is None:
        return True
    return not note.path or any((c.path, text_digest(item)) == (note.path, note.digest) for c, item in plan.items)
