"""Lists the memory files under a store's root."""

import os
from collections.abc import Container, Iterator
from dataclasses import dataclass, field

from memory.core.errors import PastviewError
from memory.disk.directory import Directory, stamp_of
from memory.disk.replace import SWAP_PREFIX
from memory.text.encoding import printable
from memory.text.paths import check_path


@dataclass
class DirectoryListing:
    stamps: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    """The invalid paths, and the folders that could not be listed, each with the reason."""
    temporaries: list[str] = field(default_factory=list)
    """The temporary files that Pastview itself made while replacing files."""


def walk(directory: Directory, known: Container[str] = ()) -> DirectoryListing:
    listing = DirectoryListing()
    listing.stamps.update(stamped_files(directory, known, listing))
    return listing


def stamped_files(directory: Directory, known: Container[str], listing: DirectoryListing) -> Iterator[tuple[str, str]]:
    """Yield (path, stamp) for each memory file, and add skipped paths and temporary files to `listing`.

    Paths in `known` are taken to be memories without being checked again.
    """
    for path, entry in _files(directory, listing):
        if path in known or _is_memory(directory, entry, path, listing):
            try:
                yield path, stamp_of(entry.stat(follow_symlinks=False))
            except OSError:
                yield path, "unreadable"


def memory_paths(directory: Directory, listing: DirectoryListing) -> Iterator[str]:
    """Yield the path of each memory file, and add skipped paths and temporary files to `listing`."""
    return (path for path, entry in _files(directory, listing) if _is_memory(directory, entry, path, listing))


def find_inodes(directory: Directory, inodes: Container[str]) -> set[str]:
    """Return the paths of the memory files that have one of these inode numbers."""
    unused = DirectoryListing()
    matching = ((path, entry) for path, entry in _files(directory, unused) if str(entry.inode()) in inodes)
    return {path for path, entry in matching if _is_memory(directory, entry, path, unused)}


def _files(directory: Directory, listing: DirectoryListing) -> Iterator[tuple[str, os.DirEntry[str]]]:
    prefixes = [""]
    while prefixes:
        prefix = prefixes.pop()
        try:
            with os.scandir(f"{directory.root}/{prefix}") as entries:
                for entry in entries:
                    path = prefix + entry.name
                    if not entry.is_dir(follow_symlinks=False):
                        yield path, entry
                    elif directory.selection.enters(path) and not directory.skips_repository(path):
                        prefixes.append(f"{path}/")
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            listing.skipped[printable(prefix)] = f"The folder can't be listed: {error.strerror}."


def _is_memory(directory: Directory, entry: os.DirEntry[str], path: str, listing: DirectoryListing) -> bool:
    if entry.name.startswith(SWAP_PREFIX):
        listing.temporaries.append(path)
    if entry.is_symlink() and os.path.isdir(entry.path) and directory.selection.enters(path):
        listing.skipped[printable(f"{path}/")] = "The folder is a symbolic link, and links are not followed."
        return False
    if not directory.selection.accepts_name(entry.name) or directory.selection.refusal(path):
        return False
    try:
        check_path(path)
    except PastviewError as error:
        listing.skipped[printable(path)] = error.detail
        return False
    return True
