"""Wraps Linux system calls that POSIX lacks. Each function says what it does where the call is not supported."""

import ctypes
import errno
import fcntl
import os
import signal
import struct
import sys
from contextlib import suppress
from pathlib import Path

_libc = ctypes.CDLL(None, use_errno=True)
_RENAME_NOREPLACE, _RENAME_EXCHANGE = 1, 2
_AT_FDCWD, _STATX_BTIME, _STATX_SIZE, _STATX_BTIME_OFFSET = -100, 0x800, 256, 80
_FLOCK = struct.Struct("hhqqi4x")


def exchange(folder: int, first: str, second: str) -> bool:
    """Swap two files in a folder atomically. Return False if the system or the volume does not support that."""
    return _renameat2(folder, first, second, _RENAME_EXCHANGE)


def rename_if_free(folder: int, source: str, target: str) -> bool:
    """Rename a file, or raise FileExistsError if `target` exists. Return False if that is not supported here."""
    return _renameat2(folder, source, target, _RENAME_NOREPLACE)


def _renameat2(folder: int, source: str, target: str, flag: int) -> bool:
    if not hasattr(_libc, "renameat2"):
        return False
    if _libc.renameat2(folder, os.fsencode(source), folder, os.fsencode(target), flag) == 0:
        return True
    number = ctypes.get_errno()
    if number in (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP):
        return False
    raise OSError(number, os.strerror(number))


def has_writer(descriptor: int) -> bool | None:
    """Return whether any process has the file open for writing, or None if the system can't tell."""
    if not hasattr(fcntl, "F_SETLEASE"):
        return None
    try:
        # A broken lease sends SIGIO, which kills by default. SIGURG is ignored by default.
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return True if error.errno == errno.EAGAIN else None
    fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_UNLCK)
    return False


def mark(descriptor: int, position: int) -> None:
    """Take a shared lock on one byte until the descriptor is closed. Do nothing if that is not supported."""
    _lock_range(descriptor, "F_OFD_SETLK", fcntl.F_RDLCK, position, 1)


def is_marked_elsewhere(descriptor: int, position: int) -> bool:
    """Return whether anyone has locked a byte other than `position`, which must be above 0. False if unsupported."""
    # A length of zero means "to the end".
    ranges = [(0, position), (position + 1, 0)]
    return any(_lock_range(descriptor, "F_OFD_GETLK", fcntl.F_WRLCK, *span) != fcntl.F_UNLCK for span in ranges)


def _lock_range(descriptor: int, command: str, kind: int, start: int, length: int) -> int:
    """Run an fcntl command on a byte range, and return the lock type in its result. F_UNLCK if it is unsupported."""
    if sys.platform == "linux":
        with suppress(OSError):
            request = _FLOCK.pack(kind, os.SEEK_SET, start, length, 0)
            return int(_FLOCK.unpack(fcntl.fcntl(descriptor, getattr(fcntl, command), request))[0])
    return fcntl.F_UNLCK


def birth_time(path: Path) -> str:
    """Return the folder's creation time, or an empty string if it is unknown. It reveals a reused inode."""
    if not hasattr(_libc, "statx"):
        return str(getattr(path.stat(), "st_birthtime", ""))
    result = ctypes.create_string_buffer(_STATX_SIZE)
    failed = _libc.statx(_AT_FDCWD, os.fsencode(path), 0, _STATX_BTIME, result)
    if failed or not struct.unpack_from("I", result)[0] & _STATX_BTIME:
        return ""
    return "{}.{}".format(*struct.unpack_from("qI", result, _STATX_BTIME_OFFSET))
