"""Lists the memories in a folder. Hooks use this module, so it imports only what loads quickly."""

import fnmatch
import os
import re
from collections.abc import Callable, Iterator, Sequence

# Some volumes keep times in steps of two seconds, so a younger file can change again without getting a new stamp.
SETTLED_SECONDS = 2


def stamp_of(status: os.stat_result) -> str:
    """Return a string that changes whenever the file does."""
    return f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def digest(text: bytes | None) -> str | None:
    # A hook that finds no changed stamp does without this import.
    import hashlib

    return None if text is None else hashlib.sha256(text).hexdigest()


def cause_of(error: OSError) -> str:
    return error.strerror or str(error)


def walk(
    root: str,
    patterns: Sequence[str],
    is_excluded: Callable[[str], bool],
    problems: dict[str, str],
    *,
    skip_repositories: bool,
) -> Iterator[tuple[str, os.stat_result]]:
    """Yield the path and the metadata of each memory, and add what can't be listed to `problems`.

    `is_excluded` gets a file's path, or a folder's path with a slash at its end.
    """
    is_memory_name = re.compile("|".join(map(fnmatch.translate, patterns)), re.IGNORECASE).match
    folders = [""]
    while folders:
        folder = folders.pop()
        try:
            entries = list(os.scandir(os.path.join(root, folder)))
        except OSError as error:
            problems[folder or "."] = cause_of(error)
            continue
        if folder and skip_repositories and any(entry.name == ".git" for entry in entries):
            continue
        for entry in entries:
            path = folder + (name := entry.name)
            if name.startswith("."):
                continue
            if entry.is_dir(follow_symlinks=False):
                folders += [] if is_excluded(f"{path}/") else [f"{path}/"]
            elif not is_memory_name(name) or is_excluded(path):
                continue
            elif not path.isascii() and (printable := path.encode(errors="replace").decode()) != path:
                problems[printable] = "its name is not valid UTF-8"
            else:
                try:
                    yield path, os.lstat(entry.path)
                except FileNotFoundError:
                    continue
