"""Removes from the index what the ledger has erased."""

from django.db import transaction
from django.db.models import F

from memory.db.locks import LockSpace, lock_until_commit
from memory.ledger.models import Erasure, Revision, Store
from memory.ledger.refs import branches_of
from memory.search.index import queries
from memory.search.index.indexer import catch_up, drop_index, drop_index_of_tokenizer, drop_unused_passages, rebuild
from memory.search.index.postings import drop_events
from memory.search.models import FieldKeys, IndexCursor
from memory.text.tokenizer import TOKENIZERS


def drop_erased(store: Store) -> None:
    """Remove erased texts and forgotten paths from the index, if there are any that it has not removed yet."""
    _drop_forgotten_paths(store)
    cursor = IndexCursor.objects.filter(branch_id=store.main_branch_id, tokenizer=queries.serving_tokenizer(store))
    cleaned = cursor.values_list("erasures", flat=True).first()
    erasures = Revision.objects.filter(branch__store=store).exclude(erasure=Erasure.KEPT).count()
    if erasures == (cleaned or 0):
        return
    # Catch up first: a passage counts as current, and is kept, until the revision that replaced it is indexed.
    for branch in store.branches.filter(deleted_at=None).exclude(head=F("fork_version")):
        catch_up(store.ref(branch), branch.head)
    _drop_rows(store, erasures)


@transaction.atomic
def _drop_forgotten_paths(store: Store) -> None:
    """Rebuild the index if one of its labels has a path that forgetting has rewritten."""
    lock_until_commit(LockSpace.WORD_INDEX, store.id)
    # A posting log can't be corrected in the middle.
    if queries.has_outdated_labels(store):
        rebuild(store)
        drop_unused_passages(store)


@transaction.atomic
def _drop_rows(store: Store, erasures: int) -> None:
    """Delete the passages, postings, vectors and field hashes that only erased revisions contained."""
    lock_until_commit(LockSpace.WORD_INDEX, store.id)
    tokenizer = TOKENIZERS[queries.serving_tokenizer(store)]
    drop_index(store.branches.exclude(deleted_at=None))
    # An index that does not serve can't be cleaned: it is behind, so some replaced passages still look current in it.
    for other in queries.other_indexes_with_erased_texts(store):
        drop_index_of_tokenizer(store, other)
    of_main = queries.delete_erased_occurrences(store.main_branch_id, tokenizer.version)
    drop_events(store.main_branch_id, tokenizer, [number for number, _, _ in of_main])
    for branch in branches_of(store).filter(indexcursor__tokenizer=tokenizer.version):
        inherited = [number for number, since, until in of_main if since <= branch.fork < until]
        own = [number for number, _, _ in queries.delete_erased_occurrences(branch.id, tokenizer.version)]
        drop_events(branch.id, tokenizer, [*inherited, *own])
    FieldKeys.objects.filter(branch__store=store).exclude(revision__erasure=Erasure.KEPT).delete()
    drop_unused_passages(store)
    IndexCursor.objects.update_or_create(
        branch_id=store.main_branch_id, tokenizer=tokenizer.version, defaults={"erasures": erasures}
    )
