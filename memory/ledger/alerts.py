"""Reading alerts, dismissing them, and finding the restore that answers each."""

from dataclasses import dataclass

from django.db import transaction
from django.db.models import Count, Exists, Min, OuterRef, Prefetch, Q, QuerySet
from django.utils import timezone

from memory.access import audit
from memory.access.advisory import LockSpace, lock_until_commit
from memory.access.roles import Caller, Permission
from memory.errors import Conflict, NotFound
from memory.ledger.mirror.root import root_fault
from memory.ledger.models import OPEN, Alert, AlertKind, Revision, Store
from memory.ledger.pages import Page, page_of
from memory.ledger.restore_plan import Target
from memory.sentences import Sentence
from memory.text.block import Op

_PATHS_SHOWN = 20
_RESTORABLE = (AlertKind.MASS_DELETE, AlertKind.TEXT_LOSS, AlertKind.OVERWRITTEN, AlertKind.PROTECTED_EDIT)
_DETAILS = {
    AlertKind.MASS_DELETE: Sentence("{files} were deleted within a short time."),
    AlertKind.TEXT_LOSS: Sentence("{files} lost more than half of the text."),
    AlertKind.OVERWRITTEN: Sentence("{files} had a version overwritten by a writer that had not seen it."),
    AlertKind.PROTECTED_EDIT: Sentence(
        "{files} under protection changed on disk. Protection can't stop a program that opens the files."
    ),
    AlertKind.EDITED_WHILE_DELETED: Sentence(
        "{files} got an edit while marked deleted. It is recorded, but stays hidden."
    ),
}


@dataclass(frozen=True)
class AlertSummary:
    alert: Alert
    count: int
    revisions: list[Revision]
    """The first few."""
    detail: str

    @property
    def restorable(self) -> bool:
        return self.alert.kind in _RESTORABLE


def visible_alerts(store: Store, caller: Caller, *, closed: bool = False) -> QuerySet[Alert]:
    caller.require(Permission.READ)
    found = Alert.objects.filter(store=store) if closed else Alert.objects.filter(store=store, closed_at=None)
    if caller.line_id:
        return found.none()
    if caller.scope:
        in_scope = Alert.objects.filter(store=store, revisions__path__startswith=caller.scope)
        found = found.filter(Q(kind=AlertKind.ROOT_MISSING) | Q(id__in=in_scope))
    return found


def list_alerts(
    store: Store, caller: Caller, *, closed: bool = False, before: int | None = None, limit: int
) -> Page[AlertSummary]:
    """Newest first."""
    found = visible_alerts(store, caller, closed=closed).filter(id__lt=before or OPEN).order_by("-id")
    shown = Revision.objects.filter(path__startswith=caller.scope).order_by("path", "data_version")
    counted = found.annotate(
        count=Count("revisions__memory", filter=Q(revisions__path__startswith=caller.scope), distinct=True)
    )
    alerts = counted.prefetch_related(Prefetch("revisions", shown[:_PATHS_SHOWN], to_attr="shown"))[: limit + 1]
    summaries = (
        AlertSummary(alert, alert.count, _once_each(alert.shown), _detail(store, alert, alert.count))
        for alert in alerts
    )
    return page_of(summaries, limit, lambda summary: summary.alert.id)


def _once_each(revisions: list[Revision]) -> list[Revision]:
    return list({revision.memory_id: revision for revision in revisions}.values())


def _detail(store: Store, alert: Alert, count: int) -> str:
    if alert.kind == AlertKind.ROOT_MISSING:
        return (alert.closed_at is None and root_fault(store)) or Sentence("The directory was missing for a while.")
    files = Sentence("1 file") if count == 1 else Sentence("{count:,} files", count=count)
    return Sentence(_DETAILS[AlertKind(alert.kind)], files=files)


def find_alert(store: Store, caller: Caller, alert_id: int) -> Alert:
    alert = visible_alerts(store, caller, closed=True).filter(id=alert_id).first()
    if alert is None:
        raise NotFound("There is no alert {alert_id}.", alert_id=alert_id)
    return alert


def restore_target(alert: Alert) -> Target:
    """Its memories, each as it was just before the change that raised it."""
    if alert.kind not in _RESTORABLE:
        raise Conflict("An alert of the kind {kind} has no version to go back to.", kind=alert.kind)
    revisions = alert.revisions.all()
    first = revisions.aggregate(first=Min("data_version"))["first"]
    if alert.kind == AlertKind.MASS_DELETE:
        # Each goes back to its last live text, and one that is live again stays as it is.
        chains = Revision.objects.filter(line__in=revisions.values("line"), memory__in=revisions.values("memory"))
        live = Revision.objects.filter(line=OuterRef("line"), memory=OuterRef("memory")).exclude(op=Op.DELETE)
        revisions = chains.filter(~Exists(live.filter(data_version__gte=OuterRef("data_version"))))
    return Target(first - 1, undo=revisions)


@transaction.atomic
def close_alert(alert: Alert, *, by: Caller, restored_version: int | None = None) -> None:
    by.require(Permission.RESTORE)
    if alert.kind == AlertKind.ROOT_MISSING:
        raise Conflict("This alert ends when the directory is back, is written again, or its loss is confirmed.")
    # A commit that extends this alert holds the audit lock first, so this must too.
    lock_until_commit(LockSpace.AUDIT, alert.store_id)
    if by.scope and alert.revisions.exclude(path__startswith=by.scope).exists():
        if restored_version is None:
            by.require_whole_store(Permission.MANAGE)
    elif Alert.objects.filter(id=alert.id, closed_at=None).update(closed_at=timezone.now()):
        audit.note(audit.Action.ALERT_CLOSE, by, alert.store_id, alert=alert.id, restored_by=restored_version)
