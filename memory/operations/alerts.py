"""Lists and dismisses alerts. The ledger raises them, in `ledger/write/alert_rules.py`."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import Count, Exists, OuterRef, Prefetch, Q, QuerySet

from memory.access.roles import Caller, Permission
from memory.access.visibility import Visibility
from memory.core.errors import Conflict, NotFound
from memory.core.messages import Message
from memory.db.locks import LockSpace, lock_until_commit
from memory.db.pagination import Page, newest_first
from memory.ledger.batch import check_message
from memory.ledger.models import Alert, AlertKind, Revision, SkippedFile, Store
from memory.ledger.worktree.root import root_fault
from memory.ledger.write.alert_closing import close_alerts

_PATHS_SHOWN = 20
_NOT_RESTORABLE = (AlertKind.EDITED_WHILE_DELETED, AlertKind.ROOT_MISSING, AlertKind.CANARY_PAUSED)
_DETAILS = {
    AlertKind.MASS_DELETE: Message("{files} were deleted within a short time."),
    AlertKind.TEXT_LOSS: Message("{files} lost more than half of the text."),
    AlertKind.OVERWRITTEN: Message("{files} had a version overwritten by a writer that had not seen it."),
    AlertKind.PROTECTED_EDIT: Message(
        "{files} under protection changed on disk. Protection can't stop a program that opens the files."
    ),
    AlertKind.EDITED_WHILE_DELETED: Message(
        "{files} got an edit while marked deleted. It is recorded, but stays hidden."
    ),
    AlertKind.RETURNED_WHILE_DELETED: Message(
        "{files} came back on disk in a copy from before the delete. That alone does not undo a delete."
    ),
}
_UNRECORDED = Message(
    "A protected path contains something that Pastview can't record, such as a symbolic link or a file past the size "
    "limit. The store's status gives the reason. Move it away; the alert that follows can restore the memory."
)


@dataclass(frozen=True)
class AlertSummary:
    alert: Alert
    count: int
    revisions: list[Revision]
    """The first few revisions that the alert names, one for each memory."""
    detail: str
    unrecorded_paths: list[str]
    """The first few of the alert's paths that have no memory."""

    @property
    def paths(self) -> list[str]:
        return [*(revision.path for revision in self.revisions), *self.unrecorded_paths][:_PATHS_SHOWN]

    @property
    def restorable(self) -> bool:
        return self.alert.kind not in _NOT_RESTORABLE and not self.alert.unrecorded


def visible_alerts(store: Store, caller: Caller, *, closed: bool = False) -> QuerySet[Alert]:
    caller.require(Permission.READ)
    alerts = Alert.objects.filter(store=store) if closed else Alert.objects.filter(store=store, closed_at=None)
    if caller.branch_id:
        return alerts.none()
    return alerts.filter(about_paths(store, caller.visibility)) if caller.visibility.restricted else alerts


def about_paths(store: Store, visibility: Visibility) -> Q:
    """Match the alerts that name one of the visible paths, or are about the whole directory."""
    visible = Alert.objects.filter(visibility.q("revisions__path"), store=store)
    skipped = SkippedFile.objects.filter(visibility.q(), store=store).values("alert")
    return Q(kind=AlertKind.ROOT_MISSING) | Q(id__in=visible) | Q(id__in=skipped)


def list_alerts(
    store: Store,
    caller: Caller,
    *,
    closed: bool = False,
    among: Collection[int] | None = None,
    before: int | None = None,
    limit: int,
) -> Page[AlertSummary]:
    """Return a page of the open alerts that the caller may see, newest first. `closed` adds the closed ones."""
    shown = Revision.objects.filter(caller.visibility.q()).order_by("path", "data_version")
    count = Count("revisions__memory", filter=caller.visibility.q("revisions__path"), distinct=True)
    alerts = visible_alerts(store, caller, closed=closed).annotate(count=count)
    alerts = alerts if among is None else alerts.filter(id__in=among)
    alerts = alerts.prefetch_related(Prefetch("revisions", shown[:_PATHS_SHOWN], to_attr="shown"))
    page: Page[Any] = newest_first(alerts, before, limit)
    unrecorded = _paths_without_memory([alert for alert in page.items if alert.unrecorded], caller.visibility)
    summaries = [
        AlertSummary(
            alert,
            alert.count + len(unrecorded[alert.id]),
            list({revision.memory_id: revision for revision in alert.shown}.values()),
            _detail(store, alert, alert.count),
            unrecorded[alert.id][:_PATHS_SHOWN],
        )
        for alert in page.items
    ]
    return Page(summaries, page.next)


def _paths_without_memory(alerts: list[Alert], visibility: Visibility) -> defaultdict[int, list[str]]:
    """Return a dict from alert id to the paths of its skipped files that none of its revisions has."""
    named = Revision.objects.filter(alerts=OuterRef("alert"), path=OuterRef("path"))
    rows = SkippedFile.objects.filter(visibility.q(), ~Exists(named), alert__in=alerts)
    paths = defaultdict(list)
    for alert_id, path in rows.order_by("path").values_list("alert", "path"):
        paths[alert_id].append(path)
    return paths


def _detail(store: Store, alert: Alert, count: int) -> str:
    if alert.kind == AlertKind.ROOT_MISSING:
        return (alert.closed_at is None and root_fault(store)) or Message("The directory was missing for a while.")
    if alert.kind == AlertKind.CANARY_PAUSED:
        return Message(
            "The canary of candidate {number} found a problem, and takes no new tasks until an owner resumes it.",
            number=alert.reference,
        )
    if alert.unrecorded:
        return _UNRECORDED
    files = Message("1 file") if count == 1 else Message("{count:,} files", count=count)
    return Message(_DETAILS[AlertKind(alert.kind)], files=files)


def find_alert(store: Store, caller: Caller, alert_id: int) -> Alert:
    alert = visible_alerts(store, caller, closed=True).filter(id=alert_id).first()
    if alert is None:
        raise NotFound("There is no alert {alert_id}.", alert_id=alert_id)
    return alert


def require_restorable(alert: Alert) -> None:
    if alert.unrecorded:
        raise Conflict(_UNRECORDED)
    if alert.kind in _NOT_RESTORABLE:
        raise Conflict("An alert of the kind {kind} has no version to go back to.", kind=alert.kind)


def within_folders(alert: Alert, by: Caller) -> bool:
    """Return whether the caller may write all the alert's paths. An alert without any is about the whole store."""
    if not by.writable.restricted:
        return True
    named = (alert.revisions, alert.skipped_files)
    return any(rows.exists() for rows in named) and not any(rows.exclude(by.writable.q()).exists() for rows in named)


@transaction.atomic
def close_alert(alert: Alert, *, by: Caller, restored_version: int | None = None, reason: str = "") -> None:
    """Close an alert, either by dismissing it or because of the restore at `restored_version`.

    A caller who can't write all the alert's paths may not dismiss it, and its restore leaves the alert open.
    """
    by.require(Permission.RESTORE)
    if alert.kind == AlertKind.ROOT_MISSING:
        raise Conflict("This alert ends when the directory is back, is written again, or its loss is confirmed.")
    # A commit takes the audit lock before it extends an alert, so take the locks in the same order.
    lock_until_commit(LockSpace.AUDIT, alert.store_id)
    if not within_folders(alert, by):
        if restored_version is None:
            by.require_whole_store(Permission.MANAGE)
    else:
        if restored_version is None:
            still_open = Alert.objects.filter(id=alert.id, closed_at=None)
            still_open.update(dismissed_by=by.actor.name, reason=check_message(reason))
        close_alerts(alert.store, [alert.id], by.actor, by.source, restored_version, reason)
