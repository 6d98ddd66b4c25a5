"""Noticing that a store's directory is gone, so that an unmounted volume is not taken for a mass delete."""

from django.utils import timezone

from memory.errors import Unavailable
from memory.ledger.models import Alert, AlertKind, Store, TrackedFile


def root_fault(store: Store) -> str | None:
    """Why the directory can't be trusted now, or None."""
    identity = store.directory.identity()
    if identity is None:
        return f"The directory {store.root} is missing. No deletes are recorded for it."
    if identity != store.root_identity:
        store.refresh_from_db(fields=["root_identity"])
    if identity != store.root_identity:
        paths = TrackedFile.objects.filter(store=store).exclude(sha256="").values_list("path", flat=True)
        if 2 * sum(store.directory.status(path) is not None for path in paths) < len(paths):
            return f"{store.root} is now another directory, which lacks the store's files. No deletes are recorded."
    return None


def require_root(store: Store) -> None:
    if store.directory.identity() != store.root_identity:
        if fault := root_fault(store):
            Alert.objects.get_or_create(store=store, kind=AlertKind.ROOT_MISSING, closed_at=None)
            raise Unavailable(fault)
        adopt_root(store)


def adopt_root(store: Store) -> None:
    store.root_identity = store.directory.identity() or store.root_identity
    store.save(update_fields=["root_identity"])
    close_root_alert(store)


def close_root_alert(store: Store) -> None:
    Alert.objects.filter(store=store, kind=AlertKind.ROOT_MISSING, closed_at=None).update(closed_at=timezone.now())
