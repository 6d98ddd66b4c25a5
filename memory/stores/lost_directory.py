"""An owner's two answers to a directory that is gone: write it again, or confirm the loss."""

from pathlib import Path

from django.db import transaction

from memory.access import audit
from memory.access.roles import Caller, Permission, Source
from memory.core.errors import Conflict
from memory.ledger.models import Store, TrackedFile
from memory.ledger.progress import Progress, Work, no_progress, published
from memory.ledger.stores import make_directory, require_scanned
from memory.ledger.worktree.root import adopt_root, missing_paths, root_fault
from memory.ledger.worktree.scan import PATHS_AT_ONCE, scan, sync_paths, unfinished_paths


def rewrite_directory(store: Store, *, by: Caller, progress: Progress = no_progress) -> list[str]:
    """Write each missing file from the ledger. That makes no version, and touches no file that is there."""
    by.require_whole_store(Permission.MANAGE)
    require_scanned(store)
    missing = missing_paths(store)
    make_directory(Path(store.root))
    # Watchers hold off while the root is a stranger, so it is adopted only when no file is expected in it.
    with transaction.atomic():
        for start in range(0, len(missing), PATHS_AT_ONCE):
            rows = TrackedFile.objects.filter(store=store, path__in=missing[start : start + PATHS_AT_ONCE])
            rows.update(sha256="", size=0, inode="", stamp="", block_version=None, pending=True)
        adopt_root(store)
        audit.note(audit.Action.STORE_REWRITE, by, store.id, files=len(missing))
    with published(store, Work.REWRITE, progress) as report:
        sync_paths(store, unfinished_paths(store), Source.SCAN, report)
    return missing


def confirm_loss(store: Store, *, by: Caller) -> list[str]:
    """Take the directory as it is now, and record the missing files as deleted."""
    by.require_whole_store(Permission.MANAGE)
    if root_fault(store) is None:
        raise Conflict("The directory is in place, so there is nothing to confirm.")
    missing = missing_paths(store)
    make_directory(Path(store.root))
    with transaction.atomic():
        adopt_root(store)
        audit.note(audit.Action.STORE_CONFIRM_LOSS, by, store.id, files=len(missing))
    scan(store)
    return missing
