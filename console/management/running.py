"""What `serve` and `watch` share: the watcher, and stopping cleanly."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from console.management.base import progress_lines, say
from memory.ledger.stores import all_stores
from memory.watcher.service import WatcherService


def stop_on_signals() -> threading.Event:
    """Set by SIGTERM or Ctrl-C. A second signal ends the process at once, which loses nothing either."""
    stopping = threading.Event()

    def stop(number: int, frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        stopping.set()

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, stop)
    return stopping


@contextmanager
def running_watcher() -> Iterator[WatcherService]:
    for store in all_stores():
        say(f"Watching {store.root} as the store {store.name} ({store.mode} mode).")
    watcher = WatcherService(lambda store: progress_lines(f"Scanning {store.name}"))
    watcher.start()
    try:
        yield watcher
    finally:
        watcher.stop()


def wait_until_caught_up(watcher: WatcherService, stopping: threading.Event) -> bool:
    while not watcher.caught_up:
        if stopping.wait(0.02):
            return False
    return True
