"""The indexer: background threads that follow the ledger. They are no part of the write path."""

import threading
from collections.abc import Callable
from contextlib import suppress

from django.db import connection

from memory.core.errors import Unavailable
from memory.db.locks import Job, LockSpace, try_acquire_leadership
from memory.jobs.runner import Worker
from memory.ledger.models import OPEN, Store
from memory.ledger.stores import all_stores
from memory.search.embedding.embedder import embedder
from memory.search.embedding.encoders import EncoderFailed
from memory.search.embedding.hnsw import keep_indexes
from memory.search.embedding.vectors import embed_some
from memory.search.index.erase import follow_pruning
from memory.search.index.indexer import (
    MANY_REVISIONS,
    branches_behind,
    catch_up,
    count_unindexed,
    index_some,
    reread_texts,
)

_DOWNLOAD_RETRY_SECONDS, _ENDPOINT_RETRY_SECONDS, _UPKEEP_SECONDS = 60, 3, 15
_GREETING_SECONDS, _CLEANING_SECONDS, _STOP_SECONDS = 3, 60, 5


def keep_model_loaded(stopping: threading.Event) -> None:
    """For every process that searches or embeds. It is never joined: a download must not hold up the exit."""
    tried = threading.Event()

    def load() -> None:
        try:
            embedder.load()
        except EncoderFailed as reason:
            raise Unavailable(f"Search uses words only, because {reason}.") from reason
        finally:
            tried.set()

    if embedder.enabled:
        pause = _DOWNLOAD_RETRY_SECONDS if embedder.is_local else _ENDPOINT_RETRY_SECONDS
        Worker("Search by meaning", load, stopping, pause).start()
        if not embedder.is_local:
            # So that the first status already knows whether the endpoint has the model of the stored vectors.
            tried.wait(_GREETING_SECONDS)


def _leads_with_a_model(space: LockSpace) -> bool:
    if embedder.unavailable:
        # That gives up the lead, since another process's model may work.
        connection.close()
    return not embedder.unavailable and try_acquire_leadership(space)


class IndexerService:
    def __init__(self, index_elsewhere: Callable[[Store], bool]) -> None:
        """A large backlog goes to `index_elsewhere`, which says False if it can't take it.

        Indexing words is pure Python, and in this process it would make every request wait for the interpreter.
        """
        self._index_elsewhere = index_elsewhere
        self._stopping = threading.Event()
        self._words = Worker("The word index", lambda: self._work_off(self._index), self._stopping, leads=Job.WORDS)

    def start(self) -> None:
        self._words.start()
        Worker("Cleaning the index", self._clean, self._stopping, _CLEANING_SECONDS, leads=Job.CLEANING).start()
        if not embedder.enabled:
            return
        # These are never joined: an endpoint or an index build must not hold up the exit.
        Worker("Embedding", self._embed, self._stopping).start()
        Worker("The vector index", self._keep_indexes, self._stopping, _UPKEEP_SECONDS).start()

    def stop(self) -> None:
        self._stopping.set()
        # It may be waiting for a rebuild's lock. Its step is one transaction, which can be abandoned.
        self._words.join(_STOP_SECONDS)

    def _index(self, store: Store) -> bool:
        backlog = count_unindexed(store.main, most=MANY_REVISIONS)
        if not backlog:
            for branch in branches_behind(store):
                catch_up(branch, OPEN)
        if not backlog or (backlog == MANY_REVISIONS and self._index_elsewhere(store)):
            return False
        index_some(store.main)
        # Otherwise pause, so that a run of writes is indexed together and not each beside the next.
        return backlog == MANY_REVISIONS

    def _clean(self) -> None:
        for store in all_stores():
            reread_texts(store)
            follow_pruning(store)

    def _embed(self) -> None:
        if _leads_with_a_model(LockSpace.EMBEDDING):
            # The thread that loads the model reports it.
            with suppress(EncoderFailed):
                self._work_off(embed_some)

    def _keep_indexes(self) -> None:
        if _leads_with_a_model(LockSpace.VECTOR_INDEXES):
            with suppress(EncoderFailed):
                keep_indexes(embedder.model())

    def _work_off(self, some: Callable[[Store], bool]) -> None:
        """The stores take turns, so that one's backlog does not starve another."""
        busy = True
        while busy and not self._stopping.is_set():
            busy = sum(some(store) for store in all_stores()) > 0
