"""Finds, converts and closes proposals."""

from collections.abc import Collection, Sequence
from typing import Any

from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.dispatch import Signal
from django.utils import timezone

from memory.access import audit
from memory.access.roles import PASTVIEW, Caller, Permission
from memory.core.errors import Conflict, NotFound
from memory.ledger.models import Revision, Store
from memory.ledger.write.provenance import Origin
from memory.merging.inputs import MergeInput
from memory.merging.models import Decider, Decision, Proposal, ProposedChange, State

proposal_closed = Signal()
"""Sent with the `proposal`, in the transaction that merges or rejects it."""


def visible_proposals(store: Store, by: Caller) -> QuerySet[Proposal]:
    """Return the proposals that the caller may see, newest first.

    A token with a prefix sees those whose paths are all under it. A token for a branch sees those that involve it.
    """
    by.require(Permission.READ)
    proposals = Proposal.objects.filter(store=store).select_related("target", "source").order_by("-id")
    if by != PASTVIEW:
        # The proposal of a preview branch is decided only by publishing or withdrawing its release candidate.
        proposals = proposals.exclude(source__managed=True)
    if by.branch_id:
        proposals = proposals.filter(Q(target_id=by.branch_id) | Q(source_id=by.branch_id))
    if not by.visibility.restricted:
        return proposals
    inside = by.visibility.q() & by.visibility.q("to") & (Q(head=None) | by.visibility.q("head__path"))
    outside = ProposedChange.objects.filter(~inside, proposal=OuterRef("id"))
    # The record of an automatic merge lists only the diverged changes, but has the whole batch's message.
    written_inside = by.visibility.q() & (Q(former_path="") | by.visibility.q("former_path"))
    written = Revision.objects.filter(~written_inside, branch=OuterRef("target"), data_version=OuterRef("data_version"))
    return proposals.filter(~Exists(outside), ~Exists(written), source=None)


def count_open(store: Store, by: Caller) -> int:
    return visible_proposals(store, by).filter(state=State.OPEN).count()


def count_open_by_store(callers: list[tuple[Store, Caller]]) -> dict[int, int]:
    """Return `count_open` by store id. A store without an open proposal is left out, and needs no query of its own."""
    opened = Proposal.objects.filter(store__in=[store for store, _ in callers], state=State.OPEN)
    waiting = set(opened.values_list("store", flat=True).distinct())
    return {store.id: count_open(store, by) for store, by in callers if store.id in waiting}


def find_proposal(store: Store, proposal_id: int, *, by: Caller) -> Proposal:
    proposal = visible_proposals(store, by).filter(id=proposal_id).first()
    if proposal is None:
        raise NotFound("There is no proposal {number}.", number=proposal_id)
    proposal.store = store
    return proposal


def changes_of(proposal: Proposal) -> list[ProposedChange]:
    return list(proposal.changes.select_related("head").order_by("path"))


def as_change(proposal: Proposal, proposed: MergeInput, **more: Any) -> ProposedChange:
    origin = proposed.origin.stored() if proposed.origin else {}
    values = {name: value for name, value in vars(proposed).items() if name != "base_lost"}
    return ProposedChange(proposal=proposal, **values | {"origin": origin}, **more)


def merge_input_of(change: ProposedChange) -> MergeInput:
    base, text = (None if stored is None else bytes(stored) for stored in (change.base, change.text))
    origin = Origin(**change.origin) if change.origin else None
    return MergeInput(change.path, change.to, change.memory_id, change.src_version, base, text, origin)


def sources_of(changes: Sequence[ProposedChange], *, by: Caller) -> dict[int, Revision]:
    """Return a dict from id to revision, of the visible revisions that the changes declare as their sources."""
    ids = {key for change in changes for key in change.origin.get("revisions", [])}
    return Revision.objects.filter(by.visibility.q()).in_bulk(ids)


def require_open(proposal: Proposal) -> None:
    if proposal.state != State.OPEN:
        raise Conflict("Proposal {number} was already decided.", number=proposal.id)


def close(
    proposal: Proposal, state: State, changes: Sequence[ProposedChange], by: Caller, reason: str, version: int | None
) -> None:
    """Mark the proposal as merged or rejected, and save the decisions in `changes`. Call it in a transaction."""
    require_open(Proposal.objects.select_for_update().get(id=proposal.id))
    proposal.state, proposal.data_version, proposal.decided_at = state, version, timezone.now()
    proposal.decider, proposal.reason = by.actor.name, reason
    proposal.save(update_fields=["state", "data_version", "decided_at", "decider", "reason", "merged_result"])
    if proposal.source_id:
        # The changes that come from a branch are computed while the proposal is open, and have no rows yet.
        ProposedChange.objects.bulk_create(changes, batch_size=50)
    else:
        ProposedChange.objects.bulk_update(changes, ["head", "decision", "decided_by", "reason"], batch_size=500)
    action = audit.Action.PROPOSAL_MERGE if state == State.MERGED else audit.Action.PROPOSAL_REJECT
    audit_proposal(action, proposal, changes, by)
    proposal_closed.send(sender=Proposal, proposal=proposal)


def audit_proposal(action: audit.Action, proposal: Proposal, changes: Sequence[ProposedChange], by: Caller) -> None:
    """Write a proposal's audit entry. The model's reasons are left out, since they may quote a memory."""
    decisions = [{"path": c.path, "decision": c.decision, "decided_by": c.decided_by} for c in changes]
    message = proposal.reason or proposal.message
    audit.note(action, by, proposal.store_id, proposal=proposal.id, message=message, changes=decisions)


def find_proposed_texts(revisions: Collection[int], **signal: object) -> dict[int, bytes]:
    """Return the proposed text by revision id, for the revisions whose merge conflict a person resolved.

    Blame compares the two texts, to credit the reviewer with the lines typed during the review.
    """
    resolved = ProposedChange.objects.filter(decision=Decision.MERGED, decided_by=Decider.PERSON, erased=False)
    in_batch = resolved.filter(
        proposal__store=OuterRef("branch__store"), proposal__data_version=OuterRef("data_version")
    )
    of_revision = in_batch.filter(Q(memory=OuterRef("memory")) | Q(to=OuterRef("path")))
    merged = Revision.objects.filter(Exists(of_revision), id__in=revisions)
    return {key: bytes(text or b"") for key, text in merged.values_list("id", Subquery(of_revision.values("text")[:1]))}
