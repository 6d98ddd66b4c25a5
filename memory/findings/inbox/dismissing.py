"""Dismisses the items of the inbox with a reason, and reopens findings."""

from django.db import transaction
from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from memory.access import audit
from memory.access.roles import Caller, Permission
from memory.core.errors import Conflict
from memory.db.locks import LockSpace, lock_until_commit
from memory.findings.inbox.listing import STATES
from memory.ledger.batch import check_reason
from memory.ledger.models import Alert, AlertKind, Store
from memory.operations.alerts import close_alert, within_folders

_LISTED_IN_THE_AUDIT_LOG = 20


def may_dismiss(item: Alert, by: Caller) -> bool:
    """Return whether the caller may dismiss or reopen the item, for which it must be able to write all its paths."""
    if not by.may(Permission.RESTORE) or item.kind == AlertKind.ROOT_MISSING:
        return False
    return all(map(by.writable.allows, _paths(item))) if item.is_finding else within_folders(item, by)


@transaction.atomic
def dismiss(item: Alert, *, by: Caller, reason: str) -> None:
    """Dismiss an alert, or a finding for as long as its line is unchanged. A finding needs a reason."""
    if not item.is_finding:
        return close_alert(item, by=by, reason=reason)
    _lock_finding(item, by)
    dismiss_all(item.store, Alert.items.filter(id=item.id), by=by, reason=reason)
    return None


@transaction.atomic
def dismiss_all(store: Store, items: QuerySet[Alert], *, by: Caller, reason: str) -> int:
    """Dismiss those of the open items that the caller may dismiss, and return how many they are."""
    by.require(Permission.RESTORE)
    check_reason(reason)
    lock_until_commit(LockSpace.FINDINGS, store.id)
    writable = by.writable.q("seen_in__path") & (Q(other_seen_in=None) | by.writable.q("other_seen_in__path"))
    findings = items.filter(writable if by.writable.restricted else Q(), closed_at=None).exclude(memory=None)
    summaries = _summaries(findings)
    count = findings.update(closed_at=timezone.now(), dismissed_by=by.actor.name, reason=reason)
    for facts in summaries:
        audit.note(audit.Action.FINDING_DISMISS, by, store.id, message=reason, **facts)
    for alert in items.filter(memory=None, closed_at=None):
        if may_dismiss(alert, by):
            close_alert(alert, by=by, reason=reason)
            count += 1
    return count


@transaction.atomic
def reopen(finding: Alert, *, by: Caller) -> None:
    """Undo the dismissal of a finding."""
    _lock_finding(finding, by)
    dismissed = Alert.findings.filter(STATES["dismissed"], id=finding.id)
    summaries = _summaries(dismissed)
    dismissed.update(closed_at=None, dismissed_by="", reason="")
    for facts in summaries:
        audit.note(audit.Action.FINDING_REOPEN, by, finding.store_id, **facts)


def _lock_finding(finding: Alert, by: Caller) -> None:
    """Take the findings lock and reload the finding. Raise if it has closed, or if the caller may not change it."""
    by.require(Permission.RESTORE)
    lock_until_commit(LockSpace.FINDINGS, finding.store_id)
    finding.refresh_from_db()
    for path in _paths(finding):
        by.require_writable(path)
    if finding.state == "closed":
        raise Conflict("Finding {number} has closed, because its cause is gone.", number=finding.id)


def _paths(finding: Alert) -> list[str]:
    return [revision.path for revision in (finding.seen_in, finding.other_seen_in) if revision]


def _summaries(findings: QuerySet[Alert]) -> list[dict[str, object]]:
    """Return the facts of one audit entry for each kind among the findings."""
    summaries: list[dict[str, object]] = []
    for kind, count in findings.order_by("kind").values_list("kind").annotate(count=Count("*")):
        first = findings.filter(kind=kind).order_by("id").values_list("id", "seen_in__path")[:_LISTED_IN_THE_AUDIT_LOG]
        ids, paths = [key for key, _ in first], sorted({path for _, path in first})
        summaries.append({"kind": kind, "count": count, "findings": ids, "paths": paths})
    return summaries
