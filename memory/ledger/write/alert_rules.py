"""The rules that raise alerts. They run in the transaction of the batch that they examine."""

from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from memory.access import audit
from memory.access.audit import Action
from memory.access.roles import PASTVIEW
from memory.db.locks import LockSpace, lock_until_commit
from memory.ledger.models import OPEN, Alert, AlertKind, Revision, Store
from memory.ledger.write.staging import RevisionRows
from memory.text.format.history_block import Op

# Deletes are a mass delete if they are many, or a few that make up half of the store.
MANY_DELETES, FEW_DELETES = 10, 3
# A slow clean-up arrives as many batches, and is still one event.
WINDOW_MS = 60_000
# Losing most of a shorter text is ordinary editing.
SHORTEST_LOST_BYTES = 200
# Restores and merged proposals raise no alerts, because someone has previewed them.
WATCHED_ACTIONS = (Action.WRITE, Action.OUTSIDE_EDIT)


def raise_alerts(store: Store, batch_rows: list[RevisionRows], version: int, protected: list[Revision]) -> None:
    """Raise an alert for each kind of damage in a batch. `protected` are its outside edits of protected memories."""
    changes = [(rows.base, rows.revision) for rows in batch_rows if rows.base]
    still_deleted = [(old, new) for old, new in changes if old.deleted and new.deleted]
    flagged = {
        AlertKind.PROTECTED_EDIT: protected,
        AlertKind.TEXT_LOSS: [new for old, new in changes if _lost_most(old, new)],
        AlertKind.OVERWRITTEN: [new for _, new in changes if new.overwrote_version and not new.deleted],
        AlertKind.EDITED_WHILE_DELETED: [
            new for old, new in still_deleted if old.sha256 != new.sha256 and not new.overwrote_version
        ],
    }
    for kind, revisions in flagged.items():
        if revisions:
            new_alert(store, kind, version).revisions.add(*revisions)
    raise_returned_alert(store, [new for _, new in still_deleted if new.overwrote_version])
    if deletes := [new.id for old, new in changes if new.deleted and not old.deleted]:
        _count_deletes(store, deletes, version)


def new_alert(store: Store, kind: AlertKind, version: int | None = None, *, reference: int | None = None) -> Alert:
    # The lock makes a store's alerts commit in the order of their ids, which notices use as a cursor.
    lock_until_commit(LockSpace.AUDIT, store.id)
    alert = Alert.objects.create(store=store, kind=kind, data_version=version, reference=reference)
    audit.note(Action.ALERT_RAISE, PASTVIEW, store.id, alert=alert.id, kind=kind)
    return alert


def raise_returned_alert(store: Store, heads: list[Revision]) -> None:
    """Raise an alert for deleted memories whose file was replaced by an older copy. Call it in a transaction."""
    if not heads:
        return
    lock_until_commit(LockSpace.AUDIT, store.id)
    kind = AlertKind.RETURNED_WHILE_DELETED
    alerts = Alert.objects.filter(store=store, kind=kind, closed_at=None)
    # A sync tool may put the same copy back each time that Pastview marks the file deleted again.
    reported = set(alerts.filter(revisions__in=heads).values_list("revisions", flat=True))
    if heads := [head for head in heads if head.id not in reported]:
        version = max(head.data_version for head in heads)
        recent = alerts.filter(raised_at__gte=timezone.now() - timedelta(milliseconds=WINDOW_MS)).last()
        alert = recent or new_alert(store, kind)
        alert.data_version = max(alert.data_version or 0, version)
        alert.save()
        alert.revisions.add(*heads)


@transaction.atomic
def raise_root_alert(store: Store) -> None:
    """Raise the alert that the store's directory is missing, unless it is already open."""
    lock_until_commit(LockSpace.AUDIT, store.id)
    if not Alert.objects.filter(store=store, kind=AlertKind.ROOT_MISSING, closed_at=None).exists():
        new_alert(store, AlertKind.ROOT_MISSING)


def _lost_most(old: Revision, new: Revision) -> bool:
    live = not old.deleted and not new.deleted
    return live and old.size >= SHORTEST_LOST_BYTES and 2 * new.size < old.size


def _count_deletes(store: Store, deletes: list[int], version: int) -> None:
    """Add the deletes to a recent mass-delete alert, or raise one if the last minute's deletes are enough."""
    since, kind = version - WINDOW_MS, AlertKind.MASS_DELETE
    alert = Alert.objects.filter(store=store, kind=kind, closed_at=None, data_version__gte=since).last()
    if alert is None:
        heads = Revision.objects.filter(branch_id=store.main_branch_id, path_until=OPEN)
        recent = heads.filter(op=Op.DELETE, data_version__gte=since, batch__action__in=WATCHED_ACTIONS)
        deletes = list(recent.exclude(alerts__store=store).values_list("id", flat=True))
        if len(deletes) < FEW_DELETES:
            return
        if len(deletes) < MANY_DELETES and heads.exclude(op=Op.DELETE)[: len(deletes) + 1].count() > len(deletes):
            return
        alert = new_alert(store, kind)
    alert.data_version = version
    alert.save()
    alert.revisions.add(*deletes)
