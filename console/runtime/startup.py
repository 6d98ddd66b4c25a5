"""The start-up steps that `serve` and `watch` share."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial

from console.management.base import progress_lines, say
from console.runtime.signals import stopping
from memory.jobs.registry import Part
from memory.jobs.runner import Runner
from memory.ledger.stores import all_stores
from memory.watcher.jobs import caught_up


@contextmanager
def running_early_jobs(parts: Collection[Part]) -> Iterator[Runner]:
    if Part.WATCHER in parts:
        for store in all_stores():
            say(f"Watching {store.root} as the store {store.name} ({store.mode} mode).")
    with Runner(parts, partial(progress_lines, in_background=True)).running_parts(early=True) as runner:
        yield runner


def wait_for_scans(runner: Runner) -> bool:
    """Wait until a watcher, in this process or another, has scanned the stores. Return False if told to stop first."""
    watches = Part.WATCHER in runner.parts
    if not watches and (names := _unscanned_stores()):
        say(f"Waiting for a watcher to scan {', '.join(names)}.")
    while not (caught_up(runner) if watches else not _unscanned_stores()):
        if stopping.wait(0.05):
            return False
    return True


def _unscanned_stores() -> list[str]:
    """Return the stores that await their first scan. One whose directory is missing is not worth waiting for."""
    return [store.name for store in all_stores().filter(first_scan_version=None) if store.directory.identity()]
