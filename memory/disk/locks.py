"""One kernel lock per path. The lock files live outside the store and stay as long as it does."""

import resource
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from memory.errors import LimitExceeded, Unavailable
from memory.text.encoding import sha256
from memory.text.paths import folded

# At filelock's default interval, waiting writers can starve.
POLL_SECONDS = 0.002
TIMEOUT_SECONDS = 120
_SPARE_DESCRIPTORS = 128
_WANTED_DESCRIPTORS = 65_536


@contextmanager
def lock_paths(folder: Path, paths: Iterable[str]) -> Iterator[None]:
    if not folder.is_dir():
        raise Unavailable("This process can't see the store's lock folder, {folder}, so it won't write.", folder=folder)
    keys = sorted({folded(path) for path in paths})
    allow_descriptors(len(keys))
    with ExitStack() as held:
        for key in keys:
            lock = FileLock(folder / f"{sha256(key.encode())[:32]}.lock", TIMEOUT_SECONDS, poll_interval=POLL_SECONDS)
            try:
                held.enter_context(lock)
            except Timeout as error:
                raise Unavailable(
                    "Another writer has held {key} for {timeout_seconds} seconds.",
                    key=key,
                    timeout_seconds=TIMEOUT_SECONDS,
                ) from error
            except OSError as error:
                raise Unavailable(
                    "A lock can't be taken in {folder}: {cause}.", folder=folder, cause=error.strerror
                ) from error
        yield


def allow_descriptors(count: int) -> None:
    """Each held lock is an open descriptor."""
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
