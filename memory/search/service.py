"""The indexer: background threads that follow the ledger. They are no part of the write path."""

import threading
from collections.abc import Callable

from memory.access.advisory import LockSpace, try_to_lead
from memory.ledger.background import Worker
from memory.ledger.models import Store
from memory.ledger.stores import all_stores
from memory.search.embedder import embedder
from memory.search.indexing import index_some
from memory.search.vectors import embed_some

_LOAD_RETRY_SECONDS = 60


class IndexerService:
    def __init__(self) -> None:
        self._stopping = threading.Event()
        self._workers = [Worker("The word index", lambda: self._work_off(index_some), self._stopping)]
        if embedder.enabled:
            self._workers.append(Worker("Embedding", self._embed, self._stopping))

    def start(self) -> None:
        for worker in self._workers:
            worker.start()
        if embedder.enabled:
            # Never joined: a download must not hold up the exit, and it resumes at the next start.
            Worker("Loading the model", embedder.load, self._stopping, pause=_LOAD_RETRY_SECONDS).start()

    def stop(self) -> None:
        self._stopping.set()
        for worker in self._workers:
            worker.join()

    def _embed(self) -> None:
        if embedder.unavailable is None and try_to_lead(LockSpace.EMBEDDING):
            self._work_off(embed_some)

    def _work_off(self, some: Callable[[Store], bool]) -> None:
        """The stores take turns, so that one's backlog does not starve another."""
        busy = True
        while busy and not self._stopping.is_set():
            busy = sum(some(store) for store in all_stores()) > 0
