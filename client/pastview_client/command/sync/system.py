"""File operations that differ between systems."""

import ctypes
import errno
import os
import signal
import sys
from pathlib import Path

_CURRENT_FOLDER, _RENAME_EXCHANGE = -100, 2


def exchange(first: Path, second: Path) -> bool:
    """Swap two files in one atomic step. Return False if the system or the volume can't, or if one is missing."""
    if sys.platform != "linux" or not hasattr(library := ctypes.CDLL(None), "renameat2"):
        return False
    return bool(library.renameat2(_CURRENT_FOLDER, bytes(first), _CURRENT_FOLDER, bytes(second), _RENAME_EXCHANGE) == 0)


def place_if_free(source: Path, target: Path) -> bool:
    """Give the file `source` the name `target`, unless that exists. It may keep its old name too."""
    try:
        os.link(source, target)
    except FileExistsError:
        return False
    except OSError:
        # The volume has no hard links.
        if os.path.lexists(target):
            return False
        source.rename(target)
    return True


def has_writer(path: Path) -> bool:
    """Return whether a program has the file open for writing. Only Linux can tell. Windows won't move the file."""
    if sys.platform != "linux":
        return False
    import fcntl

    with open(path, "rb") as file:
        try:
            # If someone opens the file during the lease, the default signal would end this process.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except OSError as error:
            return error.errno == errno.EAGAIN
    return False


def flush_folder(folder: Path) -> None:
    """Make the renames in a folder survive a power cut. Windows has no such call."""
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
