"""Reads the synced folder, and finds what has changed in it."""

import os
import re
import stat
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from pathspec import GitIgnoreSpec

from pastview_client.command.sync.listing import SETTLED_SECONDS, cause_of, digest, stamp_of, walk
from pastview_client.command.sync.state import Link, State, Tracked
from pastview_client.command.sync.system import has_writer

_UNSAFE = re.compile(r"(^|/)(\.|/|$)|[\x00-\x1f\\]")
_UNSAFE_ON_WINDOWS = re.compile(r'[<>:"|?*]|[. ](/|$)|(^|/)(con|prn|aux|nul|com\d|lpt\d)(\.|/|$)', re.IGNORECASE)


class Unusable(OSError):
    """A path can't be synced on this machine."""


def locate(root: Path, path: str) -> Path:
    """Return the file for a path from the server. Raise Unusable unless it is a plain place inside the folder."""
    if _UNSAFE.search(path) or (sys.platform == "win32" and _UNSAFE_ON_WINDOWS.search(path)):
        raise Unusable("this system can't have a memory with such a name")
    file = root / path
    if any(part.is_symlink() for part in [file, *file.parents][: path.count("/") + 1]):
        raise Unusable("symbolic links are not followed")
    return file


def read(root: Path, path: str) -> bytes | None:
    """Return a file's bytes, or None if there is no such file."""
    file = locate(root, path)
    try:
        if not stat.S_ISREG(file.lstat().st_mode):
            raise Unusable("it is not a regular file")
        return file.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None


@dataclass
class Changes:
    """How the folder differs from the files' bases."""

    edited: dict[str, float] = field(default_factory=dict)
    """The times of the new and changed files, by path."""
    gone: list[str] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)
    restamped: list[Tracked] = field(default_factory=list)
    excluded: list[str] = field(default_factory=list)
    """The files and folders that the store's excludes left out."""
    unsettled: bool = False
    """A file was left out because it is being written."""


def find_changes(root: Path, state: State) -> Changes:
    """Compare the folder with the state. Unchanged files whose stamps this renews are listed in `restamped`."""
    changes = Changes()
    listed = _list_memories(root, state.link, changes)
    folded = {path.casefold() for path in listed}
    for path, file in state.files.items():
        if file.sha256 is None or path in listed:
            continue
        try:
            # Where case does not matter, a file that was renamed to another case still opens by its old name.
            if path.casefold() in folded:
                raise FileNotFoundError
            if stat.S_ISDIR((status := (root / path).lstat()).st_mode):
                raise FileNotFoundError
            listed[path] = status
        except (FileNotFoundError, NotADirectoryError):
            changes.gone.append(path)
        except OSError as error:
            changes.problems[path] = cause_of(error)
    for path, status in listed.items():
        try:
            _compare(root, state, path, status, changes)
        except OSError as error:
            changes.problems[path] = cause_of(error)
    return changes


def _compare(root: Path, state: State, path: str, status: os.stat_result, changes: Changes) -> None:
    file, stamp = state.file(path), stamp_of(status)
    if file.stamp == stamp:
        return
    if status.st_size > (limit := state.link.rules["text_bytes"]):
        raise Unusable(f"it has {status.st_size:,} bytes, and the server's limit is {limit:,}")
    settled = time.time() - max(status.st_mtime, status.st_ctime) > SETTLED_SECONDS
    if (text := read(root, path)) is None:
        changes.unsettled = True
    elif digest(text) == file.sha256:
        if settled:
            file.stamp = stamp
            changes.restamped.append(file)
    elif not settled and has_writer(root / path):
        changes.unsettled = True
    else:
        changes.edited[path] = status.st_mtime


def _list_memories(root: Path, link: Link, changes: Changes) -> dict[str, os.stat_result]:
    """Return the metadata, by path, of the files that are memories by the store's rules."""
    patterns, skip_repositories, excludes = link.rules["patterns"], link.rules["skip_repositories"], excludes_of(link)

    def is_excluded(path: str) -> bool:
        if excluded := excludes(path):
            changes.excluded.append(path)
        return excluded

    return dict(walk(str(root), patterns, is_excluded, changes.problems, skip_repositories=skip_repositories))


def excludes_of(link: Link) -> Callable[[str], bool]:
    """Return a function that says whether the store excludes a path of the folder."""
    # If RE2 is installed, it would be the default, and it fails on a file name that is not UTF-8.
    spec = GitIgnoreSpec.from_lines(link.rules["excludes"], backend="simple")
    return lambda path: spec.match_file((link.prefix or "") + path)
