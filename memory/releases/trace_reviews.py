"""Tracks whether a trace's records have been written (`StoredTrace.written`) when they go through review."""

from collections.abc import Iterable
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from memory.merging.models import Decision, Proposal, ProposedChange, State
from memory.merging.submit import WriteOutcome
from memory.records.record import Record
from memory.releases.models import StoredTrace
from memory.text.format.fields import read_document


def waiting_proposal(traces: QuerySet[StoredTrace]) -> Proposal | None:
    """Return the newest open proposal that contains records of these traces."""
    return Proposal.objects.filter(id__in=traces.values("proposal"), state=State.OPEN).order_by("id").last()


@transaction.atomic
def note_outcome(traces: QuerySet[StoredTrace], outcome: WriteOutcome) -> None:
    """Mark the traces as written, except those whose records are waiting in the outcome's proposal."""
    if not (outcome.proposal and outcome.needs_review):
        traces.update(written=True)
        return
    # Lock the proposal: a reviewer may be deciding it already, and would otherwise find no trace to update.
    proposal = Proposal.objects.select_for_update().get(id=outcome.proposal.id)
    waiting = _trace_ids(proposal.changes.all())
    traces.exclude(name__in=waiting).update(written=True)
    traces.filter(name__in=waiting).update(proposal=proposal)
    follow_proposal(proposal)


def follow_proposal(proposal: Proposal, **signal: Any) -> None:
    """Set `written` on each trace of which the merged proposal accepted at least one record."""
    waiting = StoredTrace.objects.filter(proposal=proposal)
    if proposal.state == State.MERGED and waiting.exists():
        waiting.filter(name__in=_trace_ids(proposal.changes.exclude(decision=Decision.KEPT_HEAD))).update(written=True)


def _trace_ids(changes: Iterable[ProposedChange]) -> set[str]:
    records = (Record(read_document(bytes(change.text or b"")).fields) for change in changes)
    return {str(record.provenance.get("trace")) for record in records}
