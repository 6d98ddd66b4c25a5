"""Finds open proposals that were derived from a bad revision, and so would bring its lines back."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from memory.access.audit import Action
from memory.access.models import AuditEntry
from memory.access.roles import Caller
from memory.ledger.models import Derivation, Revision, Store
from memory.merging.models import Cause, Proposal, ProposedChange, State
from memory.merging.proposals.lifecycle import visible_proposals
from memory.rollback.taint import marked_as_bad


class RolledBackSource(NamedTuple):
    revision: Revision
    rollback_version: int


def tainted_proposals(store: Store, carriers: Collection[int], *, by: Caller) -> list[Proposal]:
    """Return the open proposals that were derived from one of these revisions, newest first."""
    waiting = list(visible_proposals(store, by).filter(state=State.OPEN).exclude(cause=Cause.SYNC))
    sources = _sources(waiting)
    return [proposal for proposal in waiting if not sources[proposal.id].isdisjoint(carriers)]


def rolled_back_sources(proposal: Proposal, *, by: Caller) -> list[RolledBackSource]:
    """Return the sources of an open proposal that a rollback marked as bad, unless that rollback was reverted."""
    sources = _sources([proposal])[proposal.id] if proposal.state == State.OPEN else set()
    rollbacks = marked_as_bad(proposal.store_id) if sources else {}
    if not (bad_sources := {version: bad & sources for version, bad in rollbacks.items() if bad & sources}):
        return []
    reverts = AuditEntry.objects.filter(chain=proposal.store_id, action=Action.REVERT)
    reverted = set(reverts.values_list("detail__facts__reverted_version", flat=True))
    versions = {key: version for version, ids in bad_sources.items() if version not in reverted for key in ids}
    revisions = Revision.objects.filter(by.visibility.q(), id__in=versions).order_by("path", "data_version")
    return [RolledBackSource(revision, versions[revision.id]) for revision in revisions]


def _sources(proposals: Iterable[Proposal]) -> dict[int, set[int]]:
    """Return a dict from proposal id to the ids of the revisions that its changes declare as their sources."""
    sources, with_rows, by_branch = defaultdict(set), [], {}
    for proposal in proposals:
        if proposal.source is None:
            with_rows.append(proposal.id)
        elif proposal.cause == Cause.BRANCH:
            by_branch[proposal.source.id] = proposal
    for key, origin in ProposedChange.objects.filter(proposal__in=with_rows).values_list("proposal", "origin"):
        sources[key].update(origin.get("revisions", ()))
    # A branch's revisions that were merged earlier are not part of its open proposal.
    already_merged = Derivation.objects.filter(kind=Derivation.Kind.CARRIED, revision__branch__parent=None).values(
        "source"
    )
    declared = Derivation.objects.filter(kind=Derivation.Kind.DECLARED, revision__branch__in=by_branch)
    for branch_id, source in declared.exclude(revision__in=already_merged).values_list("revision__branch", "source"):
        sources[by_branch[branch_id].id].add(source)
    return sources
