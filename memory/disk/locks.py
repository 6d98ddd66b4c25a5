"""Locks memory paths between processes. Each path has a lock file outside the store's directory."""

import fcntl
import os
import resource
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout

from memory.core import waiting
from memory.core.errors import LimitExceeded, Unavailable
from memory.text.encoding import sha256
from memory.text.paths import folded

# At filelock's default interval, waiting writers can starve.
POLL_SECONDS = 0.002
TIMEOUT_SECONDS = 120
_SPARE_DESCRIPTORS = 128
_WANTED_DESCRIPTORS = 65_536


@contextmanager
def lock_paths(folder: Path, paths: Iterable[str]) -> Iterator[None]:
    """Lock the paths for the duration of the block, in sorted order to avoid deadlock. `folder` has the lock files."""
    if not folder.is_dir():
        raise Unavailable("This process can't see the store's lock folder, {folder}, so it won't write.", folder=folder)
    keys = sorted({folded(path) for path in paths})
    allow_descriptors(len(keys))
    with ExitStack() as locks:
        for key in keys:
            file = f"{folder}/{sha256(key.encode())[:32]}.lock"
            if _has_flock(folder) and (descriptor := _lock_if_free(file)) is not None:
                locks.callback(_unlock, descriptor)
                continue
            lock = FileLock(file, poll_interval=POLL_SECONDS)
            try:
                waited = _acquire(lock)
            except Timeout as error:
                raise Unavailable("Another writer is still holding {key}. Try again later.", key=key) from error
            except OSError as error:
                raise Unavailable(
                    "A lock can't be taken in {folder}: {cause}.", folder=folder, cause=error.strerror
                ) from error
            locks.callback(lock.release)
            if waited:
                waiting.recheck_access()
        yield


@cache
def _has_flock(folder: Path) -> bool:
    return not lacks_flock(folder)


def _lock_if_free(file: str) -> int | None:
    """Take the lock that `FileLock` would, but much faster. Return the descriptor, or None on any failure."""
    with suppress(OSError):
        descriptor = os.open(file, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW | os.O_NONBLOCK, 0o666)
        if _try_flock(descriptor):
            return descriptor
        os.close(descriptor)
    return None


def _unlock(descriptor: int) -> None:
    # Closing is not enough if a child process has inherited the descriptor.
    try:
        fcntl.flock(descriptor, fcntl.LOCK_UN)
    finally:
        os.close(descriptor)


def _acquire(lock: BaseFileLock) -> bool:
    """Acquire the lock, and return whether it had to wait."""
    with suppress(Timeout):
        lock.acquire(blocking=False)
        return False
    with waiting.for_lock(lock.lock_file) as seconds:
        lock.acquire(TIMEOUT_SECONDS if seconds is None else seconds)
    return True


def lacks_flock(folder: Path) -> bool:
    """Return whether `flock` fails or has no effect on the folder's volume. False if it can't be tested there."""
    with suppress(OSError), tempfile.NamedTemporaryFile(dir=folder) as first, open(first.name, "rb+") as second:
        return not _try_flock(first.fileno()) or _try_flock(second.fileno())
    return False


def _try_flock(descriptor: int) -> bool:
    with suppress(OSError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


def allow_descriptors(count: int) -> None:
    """Raise this process's limit of open files so that it can open `count` more, or raise LimitExceeded."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY:
        return
    needed = count + _SPARE_DESCRIPTORS
    ceiling = max(_WANTED_DESCRIPTORS, needed) if hard == resource.RLIM_INFINITY else hard
    if needed > ceiling:
        raise LimitExceeded(
            "Locking {count:,} files needs more than the system's {ceiling:,} open files.", count=count, ceiling=ceiling
        )
    wanted = min(ceiling, max(_WANTED_DESCRIPTORS, needed))
    if soft < wanted:
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
