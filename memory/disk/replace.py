"""Replaces a file that other programs may be writing without a lock.

The old file is not deleted but *displaced*: it keeps its inode under another name, so that anything a program still
writes to it can be recorded later. After a crash, the temporary names show how far the replacement got:

    NAME.new    our bytes, perhaps incomplete; the target is untouched
    NAME.old    our complete bytes just before the swap, and the displaced file after it
"""

import errno
import os
import secrets
import stat
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from memory.core.errors import InvalidInput
from memory.core.messages import Message
from memory.disk import kernel
from memory.disk.directory import Directory, FileContent, read_file, stamp_of

SWAP_PREFIX = ".pastview-"


class WriteDeferred(Exception):
    """The file can't be replaced safely now. Nothing was changed."""


def new_swap_name() -> str:
    return SWAP_PREFIX + secrets.token_hex(8)


def check_replaceable(current: FileContent) -> None:
    if not current.status.st_mode & 0o222:
        raise WriteDeferred(Message("the file is read-only"))
    if current.has_writer:
        raise WriteDeferred(Message("another program has the file open for writing"))


@dataclass(frozen=True)
class Replacement:
    """One replacement or removal of the file at `path`. Its temporary files are named after `name`."""

    directory: Directory
    spool: Path
    """The folder in which displaced files are kept, if it is on the store's volume."""
    path: str
    name: str

    @property
    def _new(self) -> str:
        return f"{self.name}.new"

    @property
    def _old(self) -> str:
        return f"{self.name}.old"

    def write(self, data: bytes, *, current: FileContent | None, like: os.stat_result | None) -> int:
        """Write `data` to the path, with the mode and owner of `like`, and return the new file's inode."""
        with self.directory.folder_of(self.path, create=True) as (folder, target):
            inode = self._write_temporary(folder, data, like)
            if current is None:
                self._create(folder, target)
            else:
                self._swap(folder, target, current)
            os.fsync(folder)
            if current:
                self._park(folder)
        return inode

    def remove(self) -> None:
        with self.directory.folder_of(self.path) as (folder, target):
            os.rename(target, self._old, src_dir_fd=folder, dst_dir_fd=folder)
            os.fsync(folder)
            self._park(folder)

    def _write_temporary(self, folder: int, data: bytes, like: os.stat_result | None) -> int:
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with open(os.open(self._new, flags, 0o600 if like else 0o666, dir_fd=folder), "wb") as file:
            descriptor = file.fileno()
            owner = like or os.fstat(folder)
            # Only root can change a file's owner, but any member of the group can set the group.
            with suppress(PermissionError):
                os.fchown(descriptor, owner.st_uid if os.geteuid() == 0 else -1, owner.st_gid)
            if like:
                os.fchmod(descriptor, stat.S_IMODE(like.st_mode))
            file.write(data)
            file.flush()
            os.fsync(descriptor)
            return os.fstat(descriptor).st_ino

    def _create(self, folder: int, target: str) -> None:
        if not kernel.rename_if_free(folder, self._new, target):
            os.link(self._new, target, src_dir_fd=folder, dst_dir_fd=folder)
            os.unlink(self._new, dir_fd=folder)

    def _swap(self, folder: int, target: str, current: FileContent) -> None:
        if stamp_of(os.stat(target, dir_fd=folder, follow_symlinks=False)) != stamp_of(current.status):
            raise WriteDeferred("another program is changing the file")
        os.rename(self._new, self._old, src_dir_fd=folder, dst_dir_fd=folder)
        if not kernel.exchange(folder, self._old, target):
            os.rename(self._old, self._new, src_dir_fd=folder, dst_dir_fd=folder)
            os.link(target, self._old, src_dir_fd=folder, dst_dir_fd=folder)
            os.rename(self._new, target, src_dir_fd=folder, dst_dir_fd=folder)

    def _park(self, folder: int) -> None:
        """Move the displaced file out of the user's folder, which may be copied, moved or removed."""
        for place in (self.spool, self.directory.root):
            try:
                os.rename(self._old, place / self._old, src_dir_fd=folder)
            except OSError as error:
                if error.errno != errno.ENOENT:
                    continue
            return

    def happened(self, *, new_sha256: str | None, new_size: int, had_file: bool) -> bool:
        """Return whether an interrupted replacement got as far as changing the file at the path."""
        if had_file:
            displaced = self.read_displaced()
            unused = self.directory.status(self._beside(self._new)) is not None
            return not unused and displaced is not None and displaced.sha256 != new_sha256
        file = self.directory.read(self.path)
        return file is not None and file.starts_with(new_size, new_sha256)

    def _beside(self, name: str) -> str:
        folder, slash, _ = self.path.rpartition("/")
        return folder + slash + name

    def read_displaced(self) -> FileContent | None:
        with suppress(FileNotFoundError):
            return read_file(None, str(self.spool / self._old), path=self.path)
        return self.directory.read(self._old) or self.directory.read(self._beside(self._old))

    def discard(self) -> None:
        """Delete the temporary and displaced files. The caller must have checked that they have nothing unrecorded."""
        for place in (self.spool, self.directory.root):
            if os.path.lexists(place / self._old):
                (place / self._old).unlink()
        with (
            suppress(FileNotFoundError, NotADirectoryError, InvalidInput),
            self.directory.folder_of(self.path) as (folder, _),
        ):
            # In this order, a crash between the two leaves files that `happened` interprets the same way.
            for name in (self._old, self._new):
                if self.directory.status(self._beside(name)):
                    os.unlink(name, dir_fd=folder)


def sync_folders(replacements: Iterable[Replacement]) -> None:
    """Sync each folder in which the replacements can have had files, as far as it still exists and allows that."""
    folders: set[Path] = set()
    for each in replacements:
        folders |= {each.spool, each.directory.root, (each.directory.root / each.path).parent}
    for folder in folders:
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
