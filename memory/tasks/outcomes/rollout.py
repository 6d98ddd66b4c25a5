"""Runs a rollout, which routes a share of new tasks to an approved branch and the rest to main."""

import secrets
from typing import Any

from django.db import IntegrityError, transaction
from django.db.models import QuerySet
from django.dispatch import Signal
from django.utils import timezone

from memory.access import audit
from memory.access.roles import PASTVIEW, Caller, Permission
from memory.branches.exchange import sync_branch
from memory.core.errors import Conflict, InvalidInput, NotFound, PastviewError
from memory.core.messages import Message
from memory.db.locks import LockTimeout
from memory.ledger.batch import check_reason
from memory.ledger.models import Branch, Ref, Store
from memory.ledger.read.views import head_of
from memory.merging.models import Cause, NoteKind, Proposal, State
from memory.merging.proposals.lifecycle import find_proposal, require_open
from memory.merging.proposals.plan import plan_proposal
from memory.merging.proposals.review import is_approved
from memory.tasks.models import Rollout, Task
from memory.tasks.outcomes.rates import Rate, rates_by
from memory.text.encoding import sha256

about_to_route = Signal()
"""Sent with the `store`, before a task is routed by a release's canary."""


def list_rollouts(store: Store, *, by: Caller) -> QuerySet[Rollout]:
    by.require_whole_store(Permission.READ, Message("list rollouts, which cover the whole store"))
    rollouts = Rollout.objects.filter(store=store).select_related("proposal__source").order_by("-id")
    return rollouts if by.may(Permission.READ_CANDIDATES) else rollouts.filter(proposal__source__managed=False)


def set_share(proposal: Proposal, share: float, *, by: Caller) -> Rollout:
    """Start a rollout, or change its share. A sticky key that gets the branch keeps it when the share rises."""
    by.require_whole_store(Permission.MANAGE)
    require_open(proposal)
    if not 0 <= share <= 1:
        raise InvalidInput("The share must be from 0 to 1.")
    if proposal.cause != Cause.BRANCH or not _may_be_served(proposal):
        raise Conflict("Only a branch whose present result is approved can be rolled out.")
    try:
        with transaction.atomic():
            audit.note(audit.Action.ROLLOUT_SET, by, proposal.store_id, proposal=proposal.id, share=share)
            require_open(Proposal.objects.get(id=proposal.id))
            lookup = {"store_id": proposal.store_id, "proposal": proposal, "ended_at": None}
            new = {"share": share, "actor": by.actor.name}
            return Rollout.objects.update_or_create(**lookup, defaults={"share": share}, create_defaults=new)[0]
    except IntegrityError:
        raise Conflict("Another rollout is running in this store. Merge or withdraw it first.") from None


@transaction.atomic
def withdraw(proposal: Proposal, *, by: Caller, reason: str) -> Rollout:
    """End a rollout, so that all new tasks read main. The proposal stays open."""
    by.require_whole_store(Permission.MANAGE)
    audit.note(audit.Action.ROLLOUT_WITHDRAW, by, proposal.store_id, proposal=proposal.id, message=check_reason(reason))
    rollout = proposal.rollouts.filter(ended_at=None).first()
    if rollout is None:
        raise NotFound("Proposal {number} is not being rolled out.", number=proposal.id)
    rollout.ended_at, rollout.withdrawn = timezone.now(), True
    rollout.save(update_fields=["ended_at", "withdrawn"])
    return rollout


def end_with_proposal(proposal: Proposal, **signal: Any) -> None:
    proposal.rollouts.filter(ended_at=None).update(ended_at=timezone.now(), withdrawn=proposal.state != State.MERGED)


def with_current_state(rollout: Rollout) -> Rollout:
    """Return the rollout with `paused` recomputed. The stored value is updated only when a task starts."""
    if rollout.ended_at is None:
        rollout.paused = not _is_approved(rollout)
    return rollout


def _is_approved(rollout: Rollout) -> bool:
    return _may_be_served(find_proposal(rollout.proposal.store, rollout.proposal_id, by=PASTVIEW))


def _may_be_served(proposal: Proposal) -> bool:
    """Return whether tasks may read the branch. A preview branch needs no approval beyond that of its release."""
    is_preview = bool(proposal.source and proposal.source.managed)
    return is_preview or is_approved(proposal, plan_proposal(proposal, by=PASTVIEW))


def arms_of(rollout: Rollout) -> tuple[Rate, Rate]:
    """Return the success rates of the rollout's tasks on main, and of those on the branch."""
    rates = rates_by(Task.objects.filter(rollout=rollout), "branch_id")
    return rates.get(rollout.proposal.target_id, Rate()), rates.get(rollout.proposal.source_id, Rate())


def route(ref: Ref, sticky_key: str) -> tuple[Ref, Rollout | None]:
    """Return the ref for a new task that names no branch or version, and the rollout that chose it, if any.

    A sticky key gets the same choice as long as the share stays the same. Without a key, the choice is random.
    """
    rollout = Rollout.objects.filter(store=ref.store, ended_at=None).select_related("proposal__source").first()
    if rollout is None or (branch := rollout.proposal.source) is None or not _prepare_to_route(ref, rollout, branch):
        return ref, None
    position = int(sha256(f"{rollout.id}:{sticky_key or secrets.token_hex()}".encode())[:8], 16) / 16**8
    return ref.store.ref(branch) if position < rollout.share else ref, rollout


def _prepare_to_route(ref: Ref, rollout: Rollout, branch: Branch) -> bool:
    """Return whether the rollout may route tasks. Sync its branch first, so that only the proposal sets it apart."""
    if branch.managed:
        try:
            about_to_route.send(sender=Rollout, store=ref.store)
        except LockTimeout:
            # The release is busy, as during a long forgetting. Tasks must still start, on main.
            return False
        rollout.refresh_from_db(fields=["share", "halted", "paused", "ended_at"])
        return not (rollout.halted or rollout.paused or rollout.ended_at)
    approvals = rollout.proposal.notes.filter(kind=NoteKind.APPROVAL).count()
    main_head = head_of(ref)
    if rollout.checked_heads != f"{main_head} {branch.head} {approvals}":
        try:
            if main_head > branch.synced_version:
                sync_branch(ref.store.ref(branch), by=PASTVIEW, propose_conflicts=False)
                branch.refresh_from_db()
            rollout.paused = not _is_approved(rollout)
        except PastviewError:
            # A failed sync must not stop tasks from starting on main.
            rollout.paused = True
        rollout.checked_heads = f"{main_head} {branch.head} {approvals}"
        rollout.save(update_fields=["paused", "checked_heads"])
    return not rollout.paused
