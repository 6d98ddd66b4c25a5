"""Reads files in a store's directory, never through a symbolic link and never from a pipe or a device."""

import errno
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from memory.core.errors import Conflict, InvalidInput, LimitExceeded, PastviewError, PathTaken
from memory.core.limits import LIMITS
from memory.core.messages import Message
from memory.disk import kernel
from memory.text.encoding import sha256
from memory.text.format.memory_file import MARKER
from memory.text.paths import PathSelection, folded, folders_of

_SECOND = 1_000_000_000
_FOLDER_FLAGS = os.O_RDONLY | os.O_DIRECTORY
# A history block has up to 100 percent-encoded diffs, so a file can be far larger than its text.
_FILE_TO_TEXT_RATIO = 512


def stamp_of(status: os.stat_result) -> str:
    """Return a string of the file's inode, size and times, which changes whenever the file is written."""
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


@dataclass(frozen=True)
class FileContent:
    """A file's bytes, and its state at the moment it was read."""

    data: bytes
    status: os.stat_result
    """Taken just before the read, so that a write during the read gives the file a different stamp."""
    read_at_ns: int
    has_writer: bool | None

    @cached_property
    def sha256(self) -> str:
        return sha256(self.data)

    def starts_with(self, size: int, digest: str | None) -> bool:
        return len(self.data) >= size and sha256(self.data[:size]) == digest

    @property
    def trusted_stamp(self) -> str:
        """The file's stamp, or an empty string if the file is so new that another write could leave the same stamp."""
        coarse_clock = self.status.st_ctime_ns % _SECOND == 0
        margin = 3 * _SECOND if coarse_clock else _SECOND // 10
        return stamp_of(self.status) if self.status.st_ctime_ns + margin < self.read_at_ns else ""


def require_size(path: str, text: bytes | None) -> None:
    if text and len(text) > LIMITS.text_bytes:
        raise oversized(path)


def oversized(path: str) -> LimitExceeded:
    return LimitExceeded(
        "The text of {path} is larger than the limit of {limit:,} bytes.",
        path=path,
        limit=LIMITS.text_bytes,
        field="text",
    )


def read_file(folder: int | None, name: str, *, path: str) -> FileContent:
    """Read the regular file `name` in the open `folder`, or raise if it is too large. `path` names it in errors."""
    _require_regular(os.stat(name, dir_fd=folder, follow_symlinks=False), path)
    with open(os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb") as file:
        read_at_ns, status = time.time_ns(), os.fstat(file.fileno())
        _require_regular(status, path)
        # Check before reading: if nobody is writing now, the read gets everything that earlier writers wrote.
        has_writer = kernel.has_writer(file.fileno())
        if status.st_size > LIMITS.text_bytes:
            too_large = status.st_size > LIMITS.text_bytes * _FILE_TO_TEXT_RATIO
            if too_large or MARKER not in file.read(LIMITS.text_bytes + 64):
                raise oversized(path)
            file.seek(0)
        return FileContent(file.read(), status, read_at_ns, has_writer)


def _require_regular(status: os.stat_result, path: str) -> None:
    if stat.S_ISDIR(status.st_mode):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
    if stat.S_ISLNK(status.st_mode):
        raise InvalidInput("{path} is a symbolic link, and links are not followed.", path=path)
    if not stat.S_ISREG(status.st_mode):
        raise InvalidInput("{path} is not a regular file.", path=path)


@dataclass(frozen=True)
class Directory:
    """A store's directory, with the rules for which of its files are memories."""

    root: Path
    selection: PathSelection
    skip_repositories: bool

    def identity(self) -> str | None:
        """Return a string that changes when the root folder is replaced or unmounted, or None if it is missing."""
        try:
            status = self.root.stat()
            return f"{status.st_ino}:{kernel.birth_time(self.root)}" if stat.S_ISDIR(status.st_mode) else None
        except OSError:
            return None

    def skips_repository(self, folder: str) -> bool:
        return self.skip_repositories and os.path.lexists(f"{self.root}/{folder}/.git")

    def refusal(self, path: str) -> str | None:
        """Return the reason why `path` is not a memory of this store, or None if it is one."""
        if any(map(self.skips_repository, folders_of(path))):
            return Message("it lies in a nested repository")
        return self.selection.refusal(path)

    def status(self, path: str) -> os.stat_result | None:
        try:
            return os.lstat(f"{self.root}/{path}")
        except OSError:
            return None

    @contextmanager
    def folder_of(self, path: str, *, create: bool = False) -> Iterator[tuple[int, str]]:
        """Open the folder that contains `path`, following no links, and yield its descriptor and the file's name."""
        *folders, name = path.split("/")
        descriptor = os.open(self.root, _FOLDER_FLAGS)
        try:
            for folder in folders:
                parent, descriptor = descriptor, _open_subfolder(descriptor, folder, path, create)
                os.close(parent)
            yield descriptor, name
        finally:
            os.close(descriptor)

    def read(self, path: str) -> FileContent | None:
        """Return the file's content, or None if there is no file. Raises if there is one that can't be read safely."""
        try:
            with self.folder_of(path) as (folder, name):
                content = read_file(folder, name, path=path)
        except (FileNotFoundError, NotADirectoryError, IsADirectoryError):
            return None
        except OSError as error:
            raise Conflict("{path} can't be read: {cause}.", path=path, cause=error.strerror) from error
        return None if self._other_spelling(path) else content

    def can_see_writers(self, path: str) -> bool:
        """Return whether the kernel can tell if another process is writing this file. True if it can't be opened."""
        with suppress(OSError, PastviewError), self.folder_of(path) as (folder, name):
            descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
            try:
                return kernel.has_writer(descriptor) is not None
            finally:
                os.close(descriptor)
        return True

    def obstacle_to_creating(self, path: str) -> PastviewError | None:
        """Return the error that explains why no file can be created at `path`, or None if one can."""
        for folder in folders_of(path):
            if (status := self.status(folder)) and not stat.S_ISDIR(status.st_mode):
                return PathTaken("{path} can't be created, because {folder} is a file.", path=path, folder=folder)
        if other := self._other_spelling(path):
            return PathTaken("This file system takes {path} and {other} for one name.", path=path, other=other)
        if (status := self.status(path)) and stat.S_ISDIR(status.st_mode):
            return PathTaken("{path} can't be created, because a folder has that name.", path=path)
        return None

    @cached_property
    def folds_names(self) -> bool:
        """Whether the file system ignores letter case in names. It is tested on an existing name in the root."""
        with suppress(OSError), os.scandir(self.root) as entries:
            for entry in entries:
                if entry.name.isascii() and entry.name.swapcase() != entry.name:
                    twin = self.status(entry.name.swapcase())
                    return twin is not None and entry.name.swapcase() not in os.listdir(self.root)
        return False

    def _other_spelling(self, path: str) -> str | None:
        """Return the spelling on disk, if the file system finds `path` under one that differs in case or form."""
        if not self.folds_names:
            return None
        for part in [*folders_of(path), path]:
            folder, slash, name = part.rpartition("/")
            if self.status(part) is None:
                break
            names = os.listdir(self.root / folder)
            if name not in names:
                return folder + slash + next((n for n in names if folded(n) == folded(name)), name)
        return None


def _open_subfolder(parent: int, name: str, path: str, create: bool) -> int:
    try:
        return os.open(name, _FOLDER_FLAGS | os.O_NOFOLLOW, dir_fd=parent)
    except FileNotFoundError:
        if not create:
            raise
    except OSError:
        if stat.S_ISLNK(os.stat(name, dir_fd=parent, follow_symlinks=False).st_mode):
            raise InvalidInput(
                "{path} passes through a symbolic link, and links are not followed.", path=path
            ) from None
        raise
    with suppress(FileExistsError):
        os.mkdir(name, dir_fd=parent)
        if os.geteuid() == 0:
            owner = os.fstat(parent)
            with suppress(PermissionError):
                os.chown(name, owner.st_uid, owner.st_gid, dir_fd=parent, follow_symlinks=False)
    os.fsync(parent)
    return _open_subfolder(parent, name, path, create=False)
