"""Keeps the list of files that Pastview skips, and raises an alert when a protected file is skipped."""

from collections.abc import Collection, Iterable, Mapping

from django.db import transaction

from memory.db import bulk
from memory.ledger.models import OPEN, Alert, AlertKind, Revision, SkippedFile, Store
from memory.ledger.read.content import readable_texts
from memory.ledger.worktree import queries
from memory.ledger.write.alert_closing import close_alerts
from memory.ledger.write.alert_rules import new_alert
from memory.text.format.history_block import Op


def report_skipped(store: Store, examined: Iterable[str], reasons: Mapping[str, str]) -> None:
    """List the paths in `reasons` as skipped, and take the other `examined` paths off the list.

    A protected path that is new to the list raises an alert. That alert closes when its paths are off the list,
    since the file is then either as it was, or its change is recorded and has an alert of its own.
    """
    with transaction.atomic(savepoint=False):
        alert_ids = queries.delete_skipped(store, {*examined, *reasons})
        former_alerts = {alert_id for path, alert_id in alert_ids.items() if alert_id and path not in reasons}
        if protected := protected_among(store, reasons.keys() - alert_ids.keys()):
            alert = new_alert(store, AlertKind.PROTECTED_EDIT)
            alert.revisions.add(*filter(None, protected.values()))
            alert_ids |= dict.fromkeys(protected, alert.id)
        bulk.insert(
            [
                SkippedFile(store=store, path=path, detail=detail, alert_id=alert_ids.get(path))
                for path, detail in reasons.items()
            ]
        )
        if former_alerts:
            finished = Alert.objects.filter(id__in=former_alerts, skipped_files=None)
            close_alerts(store, list(finished.values_list("id", flat=True)))


def protected_among(store: Store, paths: Collection[str]) -> dict[str, Revision | None]:
    """Return the paths that are under protection, each with the live memory that the ledger has there."""
    if not paths or not store.protection:
        return {}
    live = Revision.objects.filter(branch_id=store.main_branch_id, path_until=OPEN).exclude(op=Op.DELETE)
    heads = {head.path: head for head in live.filter(path__in=paths)}
    texts = readable_texts(heads.values()) if store.protected_types else {}
    protected = {}
    for path in paths:
        head = heads.get(path)
        covered = store.protection.covers([path], [texts.get(head.id) if head else None])
        # The memories in a skipped folder are each reported by themselves.
        if covered and not (path.endswith("/") and live.filter(path__startswith=path).exists()):
            protected[path] = head
    return protected
