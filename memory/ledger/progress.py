"""Reports the progress of long work in files in the store's lock folder, which every server and command can read."""

import json
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TypeVar

from memory.ledger.models import Store

PUBLISH_SECONDS = 1.0
# A progress file that is older than this was left by a process that died.
_SILENCE_SECONDS = 60

Item = TypeVar("Item")
Progress = Callable[[int, int], None]
"""A callback that gets the number of files done and the total."""


class Work(StrEnum):
    SCAN = "scan"
    UPGRADE = "upgrade"
    REWRITE = "rewrite"
    VERIFY = "verify"
    FORGET = "forget"
    PRUNE = "prune"
    EXPORT = "export"


@dataclass(frozen=True)
class WorkInProgress:
    work: Work
    done: int
    total: int


def no_progress(done: int, total: int) -> None:
    pass


def in_chunks(items: Sequence[Item], size: int, progress: Progress = no_progress) -> Iterator[list[Item]]:
    """Yield the items in lists of up to `size`, and report the progress after each list has been handled."""
    for start in range(0, len(items), size):
        yield list(items[start : start + size])
        progress(min(start + size, len(items)), len(items))


@contextmanager
def published(store: Store, work: Work, progress: Progress = no_progress) -> Iterator[Progress]:
    """Yield a callback that passes progress on, and shares it with other processes once the work takes a while."""
    file = _folder(store) / secrets.token_hex(8)
    due = time.monotonic() + PUBLISH_SECONDS

    def report(done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + PUBLISH_SECONDS
            with suppress(OSError):
                file.parent.mkdir(exist_ok=True)
                file.write_text(json.dumps([work, done, total]))
        progress(done, total)

    try:
        yield report
    finally:
        with suppress(OSError):
            file.unlink()
            file.parent.rmdir()


def work_in_progress(store: Store) -> list[WorkInProgress]:
    """Return the long work that any process is doing on the store now."""
    running = []
    for file in sorted(_folder(store).glob("*")):
        # The file may be gone, or half written.
        with suppress(OSError, ValueError):
            if time.time() - file.stat().st_mtime > _SILENCE_SECONDS:
                file.unlink()
            else:
                work, done, total = json.loads(file.read_text())
                running.append(WorkInProgress(Work(work), done, total))
    return running


def _folder(store: Store) -> Path:
    return Path(store.lock_folder) / "progress"
