"""Turns audit entries into webhook events. An event names paths, and contains no memory text and no message."""

from datetime import datetime
from typing import Any, NamedTuple

from django.db.models import QuerySet

from memory.access.audit import Action
from memory.access.audit_log import facts_of, paths_of
from memory.access.models import AuditEntry
from memory.ledger.models import Alert, Batch, Revision
from memory.merging.models import Cause, Proposal
from memory.webhooks.models import Topic, Webhook

MOST_PATHS = 1000
_OF_A_RELEASE = [Action.RELEASE, Action.RELEASE_ROLLBACK]
_ACTIONS = {
    Topic.ALERTS: [Action.ALERT_RAISE, Action.ALERT_CLOSE],
    Topic.REVIEWS: [
        *(action for action in Action if action.startswith("proposal.")),
        Action.CANDIDATE_PROPOSE,
        Action.CANDIDATE_APPROVE,
        Action.CANDIDATE_STAGE,
        Action.CANDIDATE_REJECT,
        *_OF_A_RELEASE,
    ],
    Topic.CHANGES: [
        Action.WRITE,
        Action.RESTORE,
        Action.REVERT,
        Action.MERGE,
        Action.ROLLBACK,
        Action.REDACT,
        Action.UPGRADE,
        Action.SYNC,
        Action.MIGRATE,
        *_OF_A_RELEASE,
    ],
}
_FACTS = ("alert", "proposal", "candidate", "stage", "status")


class WebhookEvent(NamedTuple):
    id: str
    """The same in every attempt to send the event."""
    type: str
    time: datetime
    data: dict[str, Any]


class Pending(NamedTuple):
    """An event that is due, and the values that its webhook's columns get after the attempt to send it."""

    event: WebhookEvent
    if_sent: dict[str, Any]
    if_failed: dict[str, Any]


def waiting_entries(webhook: Webhook) -> QuerySet[AuditEntry]:
    """Return the audit entries that the webhook subscribes to and has not been sent, oldest first."""
    actions = {action for topic in webhook.topics for action in _ACTIONS.get(Topic(topic), ())}
    entries = AuditEntry.objects.filter(chain=webhook.store_id or 0, sequence__gt=webhook.sequence, action__in=actions)
    return entries.select_related("detail").order_by("sequence")


def count_waiting(webhook: Webhook) -> int:
    return waiting_entries(webhook).count()


def event_of(entry: AuditEntry, webhook: Webhook) -> WebhookEvent | None:
    """Build the entry's event, or return None if it is about a release candidate's preview branch.

    The event is built when it is sent, so it contains nothing that has been forgotten meanwhile.
    """
    assert webhook.store, "A webhook of all stores has no topic whose events are audit entries."
    facts = facts_of(entry) or {}
    data = {"store": webhook.store.name, "sequence": entry.sequence, "actor": facts.get("actor_name")}
    data |= {name: facts[name] for name in _FACTS if name in facts}
    paths = paths_of(facts)
    batches = Batch.objects.filter(branch__store=webhook.store_id, data_version=entry.data_version or 0)
    if batch := batches.select_related("branch").first():
        if batch.branch.managed:
            return None
        revisions = list(batch.revisions.order_by("path")[: MOST_PATHS + 1])
        paths = [path for revision in revisions for path in (revision.path, revision.former_path) if path]
        changes = list(map(_change, revisions[:MOST_PATHS]))
        data |= {"data_version": batch.data_version, "branch": batch.branch.name, "changes": changes}
    elif alert := Alert.objects.filter(id=facts.get("alert", 0)).first():
        paths = list(alert.revisions.order_by("path").values_list("path", flat=True).distinct()[: MOST_PATHS + 1])
        paths += alert.skipped_files.order_by("path").values_list("path", flat=True)[: MOST_PATHS + 1]
        data |= {"kind": alert.kind, "data_version": alert.data_version}
    elif proposal := Proposal.objects.filter(id=facts.get("proposal", 0)).select_related("target", "source").first():
        if proposal.source and proposal.source.managed:
            return None
        # An open proposal of a branch has no `ProposedChange` rows yet.
        on_branch = Revision.objects.filter(branch=proposal.source_id if proposal.cause == Cause.BRANCH else 0)
        rows = proposal.changes if proposal.changes.exists() else on_branch
        paths = list(rows.order_by("path").values_list("path", flat=True).distinct()[: MOST_PATHS + 1])
    paths = list(dict.fromkeys(paths))
    data |= {"paths": paths[:MOST_PATHS], "truncated": len(paths) > MOST_PATHS}
    return WebhookEvent(entry.hash[:32], entry.action, entry.at, data)


def _change(revision: Revision) -> dict[str, str | None]:
    return {"path": revision.path, "op": revision.op, "former_path": revision.former_path or None}
