"""Keeps a folder that was wiped or replaced from deleting its files everywhere."""

import shlex
from pathlib import Path

from pastview_client.command.sync.folder import Changes, read
from pastview_client.command.sync.listing import digest
from pastview_client.command.sync.state import State
from pastview_client.errors import PastviewError

_MANY_DELETES = 5


class Paused(PastviewError):
    """The folder is missing or has lost its files, and a person must say what that means."""


def guard_against_loss(root: Path, state: State, changes: Changes, *, confirmed: bool) -> None:
    """Raise Paused if the folder looks wiped or replaced, unless its deletes are `confirmed`."""
    link, files = state.link, state.files
    gone = changes.gone
    if gone:
        moved = {digest(read(root, path)) for path in changes.edited if not state.file(path).sha256}
        gone = [path for path in gone if files[path].sha256 not in moved]
    known, inode = sum(file.sha256 is not None for file in files.values()), root.stat().st_ino
    many = len(gone) == known or (len(gone) >= _MANY_DELETES and 2 * len(gone) > known)
    link.paused = bool(gone) and (link.paused or many or inode != link.inode) and not confirmed
    if link.paused:
        state.commit()
        raise Paused(
            f"Nothing was synced, because {root} has lost {len(gone):,} of its {known:,} files. "
            f"To download them again, run `pastview-client sync {shlex.quote(str(root))} --start-over`. "
            "To delete them everywhere, use --confirm-deletes instead."
        )
    link.inode = inode
