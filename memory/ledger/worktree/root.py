"""Notices that a store's directory is gone, so that an unmounted volume is not recorded as a mass delete."""

from memory.core.errors import NotFound, Unavailable
from memory.core.messages import Message
from memory.ledger.models import Alert, AlertKind, Store, TrackedFile
from memory.ledger.worktree import queries
from memory.ledger.write.alert_closing import close_alerts
from memory.ledger.write.alert_rules import raise_root_alert


def reload_location(store: Store) -> None:
    """Reload the store's root and file settings, which another process may have changed."""
    set_location(store, queries.location(store))


def set_location(store: Store, location: queries.Location | None) -> None:
    if location is None:
        raise NotFound("The store {name} was removed.", name=store.name)
    if location[0] != store.root:
        vars(store).pop("directory", None)
    store.root, store.root_identity, store.mode, store.encodings, store.max_block_bytes = location


def missing_paths(store: Store) -> list[str]:
    """Return the paths of the files that the ledger last saw on disk, and that are not there now."""
    tracked = TrackedFile.objects.filter(store=store).exclude(sha256="").order_by("path").values_list("path", flat=True)
    return [path for path in tracked if store.directory.status(path) is None and not store.directory.refusal(path)]


def root_fault(store: Store) -> str | None:
    """Return why the directory can't be trusted, or None. A replaced directory is trusted if it lacks no file."""
    if store.directory.identity() == store.root_identity:
        return None
    reload_location(store)
    identity = store.directory.identity()
    if identity is None:
        return Message("The directory {root} is missing. No deletes are recorded for it.", root=store.root)
    if identity != store.root_identity and missing_paths(store):
        return Message(
            "{root} is now another directory, which lacks files of the store. No deletes are recorded.", root=store.root
        )
    return None


def require_root(store: Store) -> None:
    """Raise an alert and `Unavailable` if the directory can't be trusted. Adopt a replacement that has every file."""
    if store.directory.identity() != store.root_identity:
        if fault := root_fault(store):
            raise_root_alert(store)
            raise Unavailable(fault)
        adopt_root(store)


def adopt_root(store: Store) -> None:
    """Accept the directory that is now at the store's root as the store's own, and close the alert."""
    store.root_identity = store.directory.identity() or store.root_identity
    store.save(update_fields=["root_identity"])
    close_root_alert(store)


def close_root_alert(store: Store) -> None:
    alerts = Alert.objects.filter(store=store, kind=AlertKind.ROOT_MISSING, closed_at=None)
    close_alerts(store, list(alerts.values_list("id", flat=True)))
