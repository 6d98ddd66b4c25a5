"""Detects that a Pastview with another database keeps history in the same directory.

The two would share no locks, and each would overwrite the other's history blocks. So every server marks its inline
stores' directories with a kernel lock, at a byte position that identifies its database. No file is written.
"""

import logging
import os
from contextlib import suppress
from typing import NamedTuple

from memory.core.messages import Message
from memory.disk import kernel
from memory.ledger.models import Mode, Store
from memory.stores import queries
from memory.text.encoding import sha256

logger = logging.getLogger(__name__)

SHARED = Message(
    "Another Pastview, with another database, also keeps history in this directory, and each overwrites the "
    "other’s history blocks. Stop one of them, or give both the same database."
)


def _position(store: Store, database: str) -> int:
    """Return the byte position of this database's mark, which is the same in all its processes."""
    # The lock folder has a random name. The database's identity differs even in a restored copy.
    return 1 + int(sha256(f"{store.lock_folder} {database}".encode())[:15], 16)


def _open_root(store: Store) -> int:
    return os.open(store.root, os.O_RDONLY | os.O_DIRECTORY)


def is_shared(store: Store) -> bool:
    """Return whether a running server with another database also uses this inline store's directory."""
    return store.inline and _has_other_marks(store, _position(store, queries.database_identity()))


def _has_other_marks(store: Store, position: int) -> bool:
    with suppress(OSError):
        root = _open_root(store)
        try:
            return kernel.is_marked_elsewhere(root, position)
        finally:
            os.close(root)
    return False


class _Mark(NamedTuple):
    directory: str | None
    position: int


class DirectoryMarks:
    """The marks that this process has put on directories. The kernel removes them when the process ends."""

    def __init__(self) -> None:
        self._descriptors: dict[_Mark, int] = {}
        self._reported: set[str] = set()

    def renew(self) -> int:
        """Mark the directories of the inline stores, log each that has become shared, and return how many there are."""
        stores = list(Store.objects.filter(mode=Mode.INLINE))
        database = queries.database_identity() if stores else ""
        wanted = {_Mark(store.directory.identity(), _position(store, database)): store for store in stores}
        for mark in self._descriptors.keys() - wanted.keys():
            os.close(self._descriptors.pop(mark))
        for mark in wanted.keys() - self._descriptors.keys():
            with suppress(OSError):
                self._descriptors[mark] = _open_root(wanted[mark])
                kernel.mark(self._descriptors[mark], mark.position)
        shared = {store.name for mark, store in wanted.items() if _has_other_marks(store, mark.position)}
        for name in sorted(shared - self._reported):
            logger.warning("%s", SHARED, extra={"fields": {"store": name}})
        self._reported = shared
        return len(stores)
