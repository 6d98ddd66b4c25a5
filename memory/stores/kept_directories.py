"""Creates the stores whose directory the server keeps, and writes such a directory again after a recovery."""

import secrets
from pathlib import Path
from typing import Any

from django.conf import settings

from memory.access.roles import Caller, Permission
from memory.core.errors import InvalidInput
from memory.ledger.models import Mode, Store
from memory.ledger.progress import Progress, no_progress
from memory.ledger.stores import add_store, check_store_name, configure_store, is_in_files_root, make_directory
from memory.ledger.worktree.root import root_fault
from memory.operations.base import execute
from memory.stores.importers.first_scan import first_scan
from memory.stores.lost_directory import RewriteDirectory


def add_kept_store(name: str | None, *, by: Caller, mode: Mode | None = None, **options: Any) -> Store:
    """Create an empty store that can be used at once, in a new directory under PASTVIEW_FILES_ROOT.

    `options` are further arguments of `add_store`.
    """
    by.require_whole_store(Permission.ADMINISTER)
    if not name:
        raise InvalidInput("A store without a directory of its own needs a name.", field="name")
    root = _new_directory(check_store_name(name))
    try:
        store = add_store(root, by=by, name=name, mode=mode or Mode.OBSERVE, root_is_kept=True, **options)
    except Exception:
        root.rmdir()
        raise
    first_scan(store)
    return store


def recover_kept_directory(store: Store, *, by: Caller, progress: Progress = no_progress) -> Store:
    """Write a recovered store's files into a new kept directory, unless this server already has them."""
    if is_in_files_root(Path(store.root)) and not root_fault(store):
        return store
    store = configure_store(store, by=by, root=_new_directory(store.name))
    first_scan(store)
    execute(RewriteDirectory(store), by=by, progress=progress)
    return store


def _new_directory(name: str) -> Path:
    # The random part keeps apart names that differ only in case, and the files that a removed store left behind.
    return make_directory(make_directory(Path(settings.FILES_ROOT)) / f"{name[:40]}-{secrets.token_hex(6)}")
