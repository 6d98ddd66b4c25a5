"""The watcher service: one thread a store, each leading through an advisory lock."""

import threading
from collections.abc import Callable
from functools import partial

from memory.db.locks import LockSpace, try_acquire_leadership
from memory.jobs.runner import Worker
from memory.ledger.models import Store
from memory.ledger.progress import Progress, no_progress
from memory.ledger.stores import all_stores
from memory.watcher.session import WatchSession


class WatcherService:
    def __init__(self, progress_for: Callable[[Store], Progress] = lambda store: no_progress) -> None:
        self._progress_for = progress_for
        self._stopping = threading.Event()
        self._workers: dict[int, Worker] = {}
        self._behind: set[int] = set()
        self._supervisor = Worker("The watcher", self._adopt_stores, self._stopping)

    def start(self) -> None:
        self._adopt_stores()
        self._supervisor.start()

    def stop(self) -> None:
        self._stopping.set()
        self._supervisor.join()
        for worker in self._workers.values():
            worker.stopping.set()
        for store_id, worker in self._workers.items():
            # A first scan is one transaction that writes no file, so it can be abandoned.
            worker.join(2 if store_id in self._behind else None)

    @property
    def caught_up(self) -> bool:
        """Whether each store has been scanned since the start, or can't be."""
        return not self._behind

    def _adopt_stores(self) -> None:
        names = dict(Store.objects.values_list("id", "name"))
        for store_id in self._workers.keys() - names.keys():
            self._workers.pop(store_id).stopping.set()
            self._behind.discard(store_id)
        for store_id in names.keys() - self._workers.keys():
            stopping = threading.Event()
            self._behind.add(store_id)
            self._workers[store_id] = Worker(
                f"Watching {names[store_id]}", partial(self._watch, store_id, stopping), stopping
            )
            self._workers[store_id].start()

    def _watch(self, store_id: int, stopping: threading.Event) -> None:
        caught_up = partial(self._behind.discard, store_id)
        try:
            store = all_stores().filter(id=store_id).first()
            if store and try_acquire_leadership(LockSpace.WATCHER, store_id):
                WatchSession(store, stopping).run(self._progress_for(store), caught_up)
            elif store is None or store.first_scan_version is not None:
                caught_up()
        except Exception:
            caught_up()
            raise
