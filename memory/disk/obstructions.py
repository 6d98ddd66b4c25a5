"""Finds what prevents creating a file: a folder with its name, or a file where one of its folders should be."""

import os
import stat
from contextlib import suppress

from memory.core.errors import PastviewError
from memory.disk.directory import Directory
from memory.text.paths import folders_of


def is_folder(directory: Directory, path: str) -> bool:
    status = directory.status(path)
    return status is not None and stat.S_ISDIR(status.st_mode)


def files_in_the_way(directory: Directory, path: str) -> list[str]:
    """Return the files that must be removed before a file can be created at `path`. A link counts as a file."""
    for folder in folders_of(path):
        if not is_folder(directory, folder):
            return [folder] if directory.status(folder) else []
    files: list[str] = []
    folders = [path] if is_folder(directory, path) else []
    while folders:
        folder = folders.pop()
        try:
            with os.scandir(directory.root / folder) as entries:
                for entry in entries:
                    (folders if entry.is_dir(follow_symlinks=False) else files).append(f"{folder}/{entry.name}")
        except OSError:
            # It can't be emptied, so it is in the way itself.
            files.append(f"{folder}/")
    return sorted(files)


def remove_empty_folder(directory: Directory, path: str) -> None:
    """Remove the folder at `path`, if there is one and it contains nothing but empty folders."""
    if is_folder(directory, path):
        with suppress(OSError, PastviewError), directory.folder_of(path) as (parent, name):
            for _, folders, _, descriptor in os.fwalk(name, topdown=False, dir_fd=parent):
                for folder in folders:
                    os.rmdir(folder, dir_fd=descriptor)
            os.rmdir(name, dir_fd=parent)
