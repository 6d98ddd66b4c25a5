"""Finding proposals, and a person's decision on one."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from memory.access.audit import Action
from memory.access.roles import Caller, Permission
from memory.disk.directory import oversized
from memory.errors import Conflict, InvalidInput, NotFound, StaleHead
from memory.ledger import reads
from memory.ledger.commit import Authorship
from memory.ledger.models import Erasure, Store
from memory.ledger.texts import live_text
from memory.ledger.views import open_view
from memory.ledger.writes import check_reason, commit_requested
from memory.limits import LIMITS
from memory.merging.candidates import Candidate
from memory.merging.models import Decider, Decision, Proposal, ProposedChange, State
from memory.merging.submitting import note_proposal
from memory.merging.weighing import Weighed, heads_in, holding_heads, weigh_all
from memory.text.document_merge import merge_documents
from memory.text.encoding import decode, sha256
from memory.text.merge import count_markers

Take = Literal["merged", "head", "candidate", "text"]


class Resolution(NamedTuple):
    take: Take
    text: bytes = b""


@dataclass(frozen=True)
class Plan:
    """An open proposal beside today's head."""

    items: list[tuple[ProposedChange, Weighed]]

    @property
    def fingerprint(self) -> str:
        heads = [
            [w.head and w.head.id, w.clash, w.vacated and w.vacated.base and w.vacated.base.id] for _, w in self.items
        ]
        return sha256(json.dumps(heads).encode())


def visible_proposals(store: Store, by: Caller) -> QuerySet[Proposal]:
    """Newest first. A confined token sees those that lie wholly in its folder."""
    by.require(Permission.READ)
    found = Proposal.objects.filter(store=store).order_by("-id")
    inside = Q(path__startswith=by.scope, to__startswith=by.scope) & (Q(head=None) | Q(head__path__startswith=by.scope))
    return found.exclude(Exists(ProposedChange.objects.filter(~inside, proposal=OuterRef("id")))) if by.scope else found


def count_open(store: Store, by: Caller) -> int:
    return visible_proposals(store, by).filter(state=State.OPEN).count()


def find_proposal(store: Store, proposal_id: int, *, by: Caller) -> Proposal:
    proposal = visible_proposals(store, by).filter(id=proposal_id).first()
    if proposal is None:
        raise NotFound("There is no proposal {number}.", number=proposal_id)
    return proposal


def changes_of(proposal: Proposal) -> list[ProposedChange]:
    return list(proposal.changes.select_related("head").order_by("path"))


def candidate_of(change: ProposedChange) -> Candidate:
    base, text = (None if stored is None else bytes(stored) for stored in (change.base, change.text))
    return Candidate(change.path, change.to, change.memory_id, change.src_version, base, text)


def _scope(proposal: Proposal, by: Caller) -> str:
    """A merge follows a moved memory only where both its author and its reviewer reach."""
    return max(proposal.scope, by.scope, key=len)


def plan_proposal(store: Store, proposal: Proposal, *, by: Caller) -> Plan:
    changes = changes_of(proposal)
    candidates = list(map(candidate_of, changes))
    with open_view(store, by) as view:
        heads = heads_in(view, candidates)
    return Plan(list(zip(changes, weigh_all(candidates, heads, _scope(proposal, by)), strict=True)))


def carried_over(store: Store, item: Weighed, seen_head: int | None, typed: str, *, by: Caller) -> str:
    """A text that a person typed against an earlier head, with what has changed there since."""
    with open_view(store, by) as view:
        seen = live_text(reads.revision_by_id(view, seen_head)) if seen_head else b""
    return merge_documents(decode(seen).text, decode(item.current or b"").text, typed).marked


def resolve(
    store: Store,
    proposal: Proposal,
    resolutions: Mapping[str, Resolution],
    *,
    by: Caller,
    reason: str,
    fingerprint: str,
) -> int:
    """Write it as one batch. A path without a resolution takes its three-way merge, and must have no clash."""
    by.require(Permission.REVIEW)
    check_reason(reason)
    _require_open(proposal)
    changes = changes_of(proposal)
    if unknown := resolutions.keys() - {change.path for change in changes}:
        raise InvalidInput("The proposal has no change to {path}.", path=min(unknown))
    candidates = list(map(candidate_of, changes))
    with holding_heads(store, [path for c in candidates for path in (c.path, c.to)], candidates) as (slots, heads):
        plan = Plan(list(zip(changes, weigh_all(candidates, heads, _scope(proposal, by)), strict=True)))
        if plan.fingerprint != fingerprint:
            raise StaleHead("These memories changed after your preview, so nothing was written. Look at them again.")
        steps = []
        for change, item in plan.items:
            change.decision, text = _decide(item, resolutions.get(change.path, Resolution("merged")))
            change.head, change.decided_by, change.reason = item.head, Decider.PERSON, ""
            steps += [] if change.decision == Decision.KEPT_HEAD else item.steps_to(text)

        def close(version: int) -> None:
            ProposedChange.objects.bulk_update(changes, ["head", "decision", "decided_by", "reason"], batch_size=500)
            _close(proposal, State.MERGED, by, reason, version if steps else None)
            note_proposal(Action.PROPOSAL_MERGE, proposal, changes, by)

        facts = {"proposal": proposal.id, "author": proposal.author}
        authorship = Authorship(Action.MERGE, by.actor, by.source, reason, facts)
        return commit_requested(store, slots, steps, authorship, also=close)


def _decide(item: Weighed, resolution: Resolution) -> tuple[Decision, bytes | None]:
    path = item.candidate.path
    if resolution.take == "head" or (resolution.take == "merged" and item.idle):
        return Decision.KEPT_HEAD, None
    if resolution.take == "candidate":
        return Decision.APPLIED, item.candidate.text
    if resolution.take == "merged":
        if item.clash:
            raise Conflict("{path} has a conflict. Choose the head, the candidate or a text for it.", path=path)
        return Decision.MERGED if item.diverged else Decision.APPLIED, item.text
    if len(resolution.text) > LIMITS.text_bytes:
        raise oversized(path)
    markers = [
        count_markers(decode(text).text) for text in (resolution.text, item.head_text, item.candidate.text or b"")
    ]
    if markers[0] > max(markers[1:]):
        raise InvalidInput("The text for {path} still has conflict markers, such as <<<<<<<.", path=path)
    return Decision.MERGED, resolution.text


@transaction.atomic
def reject(proposal: Proposal, *, by: Caller, reason: str) -> None:
    """Its texts stay, to be looked at."""
    by.require(Permission.REVIEW)
    _close(proposal, State.REJECTED, by, check_reason(reason), None)
    proposal.changes.update(decision=Decision.KEPT_HEAD, decided_by=Decider.PERSON, reason="")
    note_proposal(Action.PROPOSAL_REJECT, proposal, list(proposal.changes.defer("base", "text")), by)


def _require_open(proposal: Proposal) -> None:
    if proposal.state != State.OPEN:
        raise Conflict("Proposal {number} was already decided.", number=proposal.id)


def _close(proposal: Proposal, state: State, by: Caller, reason: str, version: int | None) -> None:
    _require_open(Proposal.objects.select_for_update().get(id=proposal.id))
    proposal.state, proposal.data_version, proposal.decided_at = state, version, timezone.now()
    proposal.decider, proposal.reason = by.actor.name, reason
    proposal.save()


def follow_pruning(store: Store, **signal: Any) -> None:
    """A decided proposal's texts go when the text that they were weighed against does."""
    decided = ProposedChange.objects.filter(proposal__store=store, erased=False).exclude(proposal__state=State.OPEN)
    decided.filter(head__erasure=Erasure.PRUNED).update(base=None, text=None, erased=True)
