"""The jobs that keep the search index up to date. They follow the ledger, and add nothing to a write."""

from contextlib import suppress

from memory.core.errors import Unavailable
from memory.db.locks import JobKey, LockSpace
from memory.jobs.child import ChildProcess
from memory.jobs.each import in_each
from memory.jobs.registry import Part, job
from memory.jobs.runner import current_job
from memory.ledger.models import OPEN, Store
from memory.ledger.stores import stores_by_ids
from memory.search import queries
from memory.search.embedding.embedder import embedder
from memory.search.embedding.encoders import EncoderFailed
from memory.search.embedding.hnsw import keep_indexes
from memory.search.embedding.vectors import embed_some
from memory.search.index.erase import drop_erased
from memory.search.index.indexer import MANY_REVISIONS, branches_behind, catch_up, index_some, reread_texts
from memory.search.index.queries import count_unindexed
from memory.search.index.upgrade import stores_to_upgrade, upgrade_some
from memory.search.reranking.reranker import RerankerFailed, reranker

_DOWNLOAD_RETRY_SECONDS = 60
# A store has a burst of writes while each run finds this many new revisions in it.
_BURST_REVISIONS = 15
# During a burst, the job waits for a backlog of this size. A search still indexes at once what it needs.
_ENOUGH_REVISIONS = 300
_gathered: dict[int, int] = {}
"""By store id, the backlog that the last run found and left."""
# A process whose model fails gives up these jobs, since another process's model may work.
_WITH_A_MODEL = {"enabled": lambda: embedder.enabled, "can_run": lambda: not embedder.unavailable}
_index_process = ChildProcess("memory.search.index.process", niceness=10)
# The upgrade holds a lock for which searches wait, so a low priority would slow them down.
_upgrade_process = ChildProcess("memory.search.index.process", niceness=0)


@job("words", every=0.5, leader_lock=JobKey.WORDS, stop_timeout=5, on_stop=_index_process.stop)
def index_words() -> bool:
    """Index some new revisions of each store, so that one store's backlog does not starve the others."""
    return any(in_each(stores_by_ids(queries.stores_to_index()), _index_one_step))


def _index_one_step(store: Store) -> bool:
    """Index some of the store's new revisions. Return whether the next step should follow without a pause."""
    backlog = count_unindexed(store.main, most=MANY_REVISIONS)
    if not backlog:
        for branch in branches_behind(store):
            catch_up(branch, OPEN)
    if not backlog or (backlog == MANY_REVISIONS and _index_process.delegate("catch-up", str(store.id))):
        return False
    if _is_gathering(store, backlog):
        return False
    index_some(store.main)
    # After a small backlog, the pause lets a series of writes be indexed together.
    return backlog == MANY_REVISIONS


def _is_gathering(store: Store, backlog: int) -> bool:
    """Return whether to wait for more of a burst of writes. A large step costs far less for each revision."""
    grown = backlog - _gathered.pop(store.id, 0)
    if grown >= _BURST_REVISIONS and backlog < _ENOUGH_REVISIONS:
        _gathered[store.id] = backlog
    return store.id in _gathered


@job("reindexing", every=10, leader_lock=JobKey.REINDEXING, stop_timeout=5, on_stop=_upgrade_process.stop)
def upgrade_indexes() -> None:
    """Build the keyword indexes that an upgrade of the tokenizer has made necessary."""
    store_ids = stores_to_upgrade()
    if not store_ids:
        return
    # Starting a process counts as a successful run, which would hide that the steps keep failing.
    if current_job().status.get("failures") or not _upgrade_process.delegate("upgrade", *map(str, store_ids)):
        in_each(stores_by_ids(store_ids), upgrade_some)


@job("cleaning", every=60, leader_lock=JobKey.CLEANING, long_running=True)
def clean_index() -> None:
    """Finish what an interrupted pruning, forgetting or change of encodings left in the index."""
    in_each(stores_by_ids(queries.stores_to_clean()), _clean)


def _clean(store: Store) -> None:
    reread_texts(store)
    drop_erased(store)


@job("model", every=3, parts=[Part.WEB, Part.WORKER], enabled=lambda: embedder.enabled, long_running=True)
def load_model() -> None:
    """Load the embedding model, or check that the endpoint still serves the same one."""
    thread = current_job()
    if embedder.is_local and thread.status.get("failures") and thread.stopping.wait(_DOWNLOAD_RETRY_SECONDS):
        return
    try:
        embedder.load()
    except EncoderFailed as reason:
        raise Unavailable(f"Search uses words only, because {reason}.") from reason


@job("reranker", every=_DOWNLOAD_RETRY_SECONDS, parts=[Part.WEB], enabled=lambda: reranker.enabled, long_running=True)
def load_reranker() -> None:
    try:
        reranker.load()
    except RerankerFailed as reason:
        raise Unavailable(f"Searches are not reranked, because {reason}.") from reason


@job("embedding", every=0.5, leader_lock=LockSpace.EMBEDDING, long_running=True, **_WITH_A_MODEL)
def embed_passages() -> bool:
    """Embed a few passages of each store. If the model fails, the job `model` reports it."""
    with suppress(EncoderFailed):
        return sum(map(embed_some, stores_by_ids(queries.stores_to_embed(embedder.model().id)))) > 0
    return False


@job("vector-indexes", every=15, leader_lock=LockSpace.VECTOR_INDEXES, long_running=True, **_WITH_A_MODEL)
def update_vector_indexes() -> None:
    with suppress(EncoderFailed):
        keep_indexes(embedder.model())
