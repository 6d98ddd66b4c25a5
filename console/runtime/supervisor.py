"""The three parts of a server, as `serve` and `watch` run them, and stopping cleanly."""

import logging
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from django.conf import settings
from django.db import connection

from console.database.embedded import embedded_server
from console.database.presence import Part, announce, key_mark, web_keys
from console.management.base import progress_lines, say
from console.runtime.indexing import IndexProcess
from memory.jobs.runner import Worker
from memory.ledger.stores import all_stores
from memory.ledger.write.idempotency import remove_expired_keys
from memory.releases.answer_cache import remove_expired_answers
from memory.releases.jobs import start_release_workers
from memory.search.jobs import IndexerService
from memory.stores.sharing import DirectoryMarks
from memory.watcher.service import WatcherService
from memory.webhooks.delivery import start_delivering

logger = logging.getLogger(__name__)

_MARK_SECONDS, _EXPIRY_SECONDS = 1, 3600


def start_upkeep(parts: Iterable[Part], stopping: threading.Event) -> None:
    """Start the threads that every long-running process has, whatever its parts."""
    announce(parts, stopping)
    Worker("Marking the directories", DirectoryMarks().renew, stopping, _MARK_SECONDS).start()
    if not settings.DATABASE_URL:
        Worker("Restarting the database", embedded_server(settings.HOME).restart_if_stopping, stopping).start()


@contextmanager
def running_watcher() -> Iterator[WatcherService]:
    for store in all_stores():
        say(f"Watching {store.root} as the store {store.name} ({store.mode} mode).")
    watcher = WatcherService(lambda store: progress_lines(f"Scanning {store.name}", in_background=True))
    watcher.start()
    try:
        yield watcher
    finally:
        watcher.stop()


@contextmanager
def running_worker(stopping: threading.Event) -> Iterator[None]:
    index_process = IndexProcess()
    indexer = IndexerService(index_process.take)
    indexer.start()
    start_release_workers(stopping)
    start_delivering(stopping)
    Worker("Removing expired records", _remove_expired_records, stopping, _EXPIRY_SECONDS).start()
    try:
        yield
    finally:
        index_process.stop()
        indexer.stop()


def _remove_expired_records() -> None:
    remove_expired_keys()
    remove_expired_answers()
    # It would otherwise lie idle for an hour.
    connection.close()


def unscanned_stores() -> list[str]:
    """Those that wait for another process's watcher. One whose directory is missing holds nothing up."""
    return [store.name for store in all_stores().filter(first_scan_version=None) if store.directory.identity()]


def wait_until(condition: Callable[[], bool], stopping: threading.Event) -> bool:
    """False if the process is to stop first."""
    while not condition():
        if stopping.wait(0.05):
            return False
    return True


def warn_of_another_key() -> None:
    if web_keys() - {key_mark()}:
        logger.warning("Another server has another secret key, so logins won't hold on both. Set PASTVIEW_SECRET_KEY.")
