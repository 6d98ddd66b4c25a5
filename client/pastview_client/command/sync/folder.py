"""Reads the synced folder, and finds what has changed in it."""

import fnmatch
import os
import re
import stat
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pathspec import GitIgnoreSpec

from pastview_client.command.sync.state import State, Tracked, digest
from pastview_client.command.sync.system import has_writer

# Some volumes keep times in steps of two seconds, so a younger file can change again without getting a new stamp.
_SETTLED_SECONDS = 2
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


def cause_of(error: OSError) -> str:
    return error.strerror or str(error)


@dataclass
class Changes:
    """How the folder differs from the files' bases."""

    edited: dict[str, float] = field(default_factory=dict)
    """The times of the new and changed files, by path."""
    gone: list[str] = field(default_factory=list)
    problems: dict[str, str] = field(default_factory=dict)
    restamped: list[Tracked] = field(default_factory=list)
    unsettled: bool = False
    """A file was left out because it is being written."""


def find_changes(root: Path, state: State) -> Changes:
    """Compare the folder with the state. This renews the stamps in `state.files`, and lists those files."""
    changes = Changes()
    listed = dict(_walk(root, state, changes.problems))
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
    file, stamp = state.file(path), f"{status.st_ino} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    if file.stamp == stamp:
        return
    if status.st_size > (limit := state.link.rules["text_bytes"]):
        raise Unusable(f"it has {status.st_size:,} bytes, and the server's limit is {limit:,}")
    settled = time.time() - max(status.st_mtime, status.st_ctime) > _SETTLED_SECONDS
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


def _walk(root: Path, state: State, problems: dict[str, str]) -> Iterator[tuple[str, os.stat_result]]:
    """Yield the files that are memories by the store's rules, each with its metadata."""
    rules, prefix, folders = state.link.rules, state.link.prefix or "", [""]
    name_pattern = re.compile("|".join(map(fnmatch.translate, rules["patterns"])), re.IGNORECASE)
    excludes = GitIgnoreSpec.from_lines(rules["excludes"])
    while folders:
        folder = folders.pop()
        try:
            entries = list(os.scandir(root / folder))
        except OSError as error:
            problems[folder or "."] = cause_of(error)
            continue
        if folder and rules["skip_repositories"] and any(entry.name == ".git" for entry in entries):
            continue
        for entry in (entry for entry in entries if not entry.name.startswith(".")):
            path = folder + entry.name
            if entry.is_dir(follow_symlinks=False):
                folders += [] if excludes.match_file(f"{prefix}{path}/") else [f"{path}/"]
            elif not name_pattern.match(entry.name) or excludes.match_file(prefix + path):
                continue
            elif (printable := path.encode(errors="replace").decode()) != path:
                problems[printable] = "its name is not valid UTF-8"
            else:
                try:
                    yield path, os.lstat(entry.path)
                except FileNotFoundError:
                    continue
