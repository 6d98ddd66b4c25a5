"""Searches every file of a directory, memory or not, for a phrase that is being forgotten. It follows no links."""

import os
from collections.abc import Callable, Container, Iterator
from contextlib import suppress
from pathlib import Path

from memory.disk.replace import SWAP_PREFIX
from memory.text.encoding import printable

_CHUNK_BYTES, _OVERLAP_BYTES = 8 * 1024 * 1024, 64 * 1024


def files_containing(root: Path, matches: Callable[[bytes], bool], *, other_than: Container[str]) -> Iterator[str]:
    """Yield each file not in `other_than` whose path or content `matches`, and each .git folder, unsearched."""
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
                and (matches(os.fsencode(path)) or _content_matches(root / path, matches))
            ):
                yield printable(path)


def remove_empty_folders(root: Path, matches: Callable[[bytes], bool]) -> None:
    """Remove the empty folders whose path `matches`. They remain when their last file is moved away."""
    for folder, _, _ in os.walk(root, topdown=False):
        place = Path(folder).relative_to(root)
        if place.parts and ".git" not in place.parts and matches(os.fsencode(place)):
            with suppress(OSError):
                os.rmdir(folder)


def _content_matches(file: Path, matches: Callable[[bytes], bool]) -> bool:
    """Return whether the file's content `matches`. An unreadable file counts, since it may contain anything."""
    if file.is_symlink() or not file.is_file():
        return False
    try:
        with open(os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as stream:
            tail = b""
            while chunk := stream.read(_CHUNK_BYTES):
                if matches(tail + chunk):
                    return True
                tail = chunk[-_OVERLAP_BYTES:]
    except OSError:
        return True
    return False
