"""Removes from the index what the ledger has erased."""

from django.db import transaction
from django.db.models import F

from memory.db.locks import LockSpace, lock_until_commit
from memory.ledger.models import Erasure, Revision, Store
from memory.ledger.refs import branches_of
from memory.search.index import queries
from memory.search.index.indexer import catch_up, drop_index, drop_unused_passages
from memory.search.index.postings import drop_events
from memory.search.models import FieldKeys, IndexCursor


def drop_erased(store: Store) -> None:
    """Remove the texts of erased revisions from the index, if there are any that it has not removed yet."""
    cleaned = IndexCursor.objects.filter(branch_id=store.main_branch_id).values_list("erasures", flat=True).first()
    erasures = Revision.objects.filter(branch__store=store).exclude(erasure=Erasure.KEPT).count()
    if erasures == (cleaned or 0):
        return
    # Catch up first: a passage counts as current, and is kept, until the revision that replaced it is indexed.
    for branch in store.branches.filter(deleted_at=None).exclude(head=F("fork_version")):
        catch_up(store.ref(branch), branch.head)
    _drop_rows(store, erasures)


@transaction.atomic
def _drop_rows(store: Store, erasures: int) -> None:
    """Delete the passages, postings, vectors and field hashes that only erased revisions contained."""
    lock_until_commit(LockSpace.WORD_INDEX, store.id)
    drop_index(store.branches.exclude(deleted_at=None))
    of_main = queries.delete_erased_occurrences(store.main_branch_id)
    drop_events(store.main_branch_id, [number for number, _, _ in of_main])
    for branch in branches_of(store).filter(indexcursor__isnull=False):
        inherited = [number for number, since, until in of_main if since <= branch.fork < until]
        drop_events(branch.id, [*inherited, *(row[0] for row in queries.delete_erased_occurrences(branch.id))])
    FieldKeys.objects.filter(branch__store=store).exclude(revision__erasure=Erasure.KEPT).delete()
    drop_unused_passages(store)
    IndexCursor.objects.update_or_create(branch_id=store.main_branch_id, defaults={"erasures": erasures})
