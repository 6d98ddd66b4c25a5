"""Builds a store's keyword index with the current tokenizer, while the index of an earlier release serves."""

from django.db import transaction

from memory.db.locks import LockSpace, lock_until_commit
from memory.ledger.models import OPEN, Store
from memory.ledger.progress import Progress, no_progress
from memory.ledger.read.views import head_of
from memory.ledger.refs import branches_of
from memory.search.index import indexer, queries
from memory.search.index.indexer import MANY_REVISIONS
from memory.search.index.vector_rows import match_serving_index
from memory.search.models import FormerTokenizer, IndexCursor
from memory.text import versions
from memory.text.tokenizer import CURRENT


def stores_to_upgrade() -> list[int]:
    """Return the ids of the stores whose searches still use an earlier tokenizer."""
    return list(FormerTokenizer.objects.filter(served_until=OPEN).values_list("store_id", flat=True))


def is_upgrading(store: Store) -> bool:
    return FormerTokenizer.objects.filter(store=store, served_until=OPEN).exists()


def upgrade(store: Store, progress: Progress = no_progress) -> None:
    """Finish the store's new index, and let it serve. An interrupted upgrade goes on from where it was."""
    total = queries.count_unindexed(store.main, tokenizer=CURRENT.version)
    done = 0
    while is_upgrading(store):
        done = min(done + upgrade_some(store), total)
        progress(done, total)


def upgrade_some(store: Store) -> int:
    """Add some revisions to the new index, and return their number. Once it has all, let it serve."""
    # Between any two steps the old index gets the newest writes, for which searches may be waiting.
    indexer.catch_up(store.main, head_of(store.main))
    indexed = 0
    with transaction.atomic(durable=True):
        lock_until_commit(LockSpace.WORD_INDEX, store.id)
        if not is_upgrading(store):
            return 0
        # Main comes first, since a branch's index continues from it.
        for ref in [store.main, *map(store.ref, branches_of(store))]:
            indexed += indexer.take_steps(ref, CURRENT.version)
            # The limit keeps a store with many branches from making its searches wait for all of them.
            if indexed >= MANY_REVISIONS or queries.next_unindexed(ref, 1, 1, tokenizer=CURRENT.version):
                return indexed
        _switch(store)
    indexer.analyze_tables()
    return indexed


def _switch(store: Store) -> None:
    """Let the new index serve. It must have reached the old one on main and on every branch that is not deleted."""
    # If a task's search needs a deleted branch, the new index reads it from its start, and saves its field keys again.
    indexer.drop_index(store.branches.exclude(deleted_at=None))
    cursors = IndexCursor.objects.filter(branch_id=store.main_branch_id)
    cleaned = cursors.filter(tokenizer=queries.serving_tokenizer(store)).values_list("erasures", flat=True).first()
    cursors.filter(tokenizer=CURRENT.version).update(erasures=cleaned or 0)
    clock = Store.objects.values_list("clock", flat=True).get(id=store.id)
    FormerTokenizer.objects.filter(store=store, served_until=OPEN).update(served_until=max(clock, versions.now()))
    match_serving_index(store)
