"""Looking through every file of a directory, memories or not. Links are not followed."""

import os
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from pathlib import Path

from memory.disk.replace import SWAP_PREFIX
from memory.text.encoding import printable

_CHUNK_BYTES, _OVERLAP_BYTES = 8 * 1024 * 1024, 64 * 1024


def files_holding(root: Path, holds: Callable[[bytes], bool], *, other_than: Container[str]) -> Iterator[str]:
    """By name or by content. A repository's objects are compressed, so its folder is named unread."""
    for folder, folders, names in os.walk(root):
        place = os.path.relpath(folder, root)
        if ".git" in folders:
            folders.remove(".git")
            yield printable(os.path.normpath(f"{place}/.git")) + "/"
        for name in names:
            path = os.path.normpath(f"{place}/{name}")
            if (
                path not in other_than
                and not name.startswith(SWAP_PREFIX)
                and (holds(os.fsencode(path)) or _reads_true(root / path, holds))
            ):
                yield printable(path)


def remove_empty_folders(root: Path, holds: Callable[[bytes], bool]) -> None:
    """Those whose path holds it. Moving their last file away leaves them behind."""
    for folder, _, _ in os.walk(root, topdown=False):
        place = Path(folder).relative_to(root)
        if place.parts and ".git" not in place.parts and holds(os.fsencode(place)):
            with suppress(OSError):
                os.rmdir(folder)


def _reads_true(file: Path, holds: Callable[[bytes], bool]) -> bool:
    """One that can't be read may hold anything."""
    if file.is_symlink() or not file.is_file():
        return False
    try:
        with open(os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as stream:
            tail = b""
            while chunk := stream.read(_CHUNK_BYTES):
                if holds(tail + chunk):
                    return True
                tail = chunk[-_OVERLAP_BYTES:]
    except OSError:
        return True
    return False
