"""Taking out of the index what the ledger has erased."""

from django.db import transaction
from django.db.models import Exists, OuterRef

from memory import sql
from memory.access.advisory import LockSpace, lock_until_commit
from memory.ledger.models import OPEN, Erasure, Revision, Store
from memory.ledger.views import head_of
from memory.search.indexing import catch_up
from memory.search.models import Embedding, FieldKeys, IndexCursor, Occurrence, Passage
from memory.search.postings import drop_events

_DROP_ERASED = f"""
    DELETE FROM search_occurrence occurrence WHERE line_id = %s AND valid_until <> {OPEN} AND NOT EXISTS (
        SELECT FROM ledger_revision WHERE memory_id = occurrence.memory_id AND line_id = occurrence.line_id
        AND erasure = '' AND data_version >= occurrence.valid_from AND data_version < occurrence.valid_until
    ) RETURNING number
"""


def follow_pruning(store: Store, **signal: object) -> None:
    """The indexer calls this too now and then, for a pruning that was interrupted."""
    cleaned = IndexCursor.objects.filter(line_id=store.main_line_id).values_list("erasures", flat=True).first()
    erasures = Revision.objects.filter(line_id=store.main_line_id).exclude(erasure=Erasure.KEPT).count()
    if erasures == (cleaned or 0):
        return
    # Until the index has seen what replaced a passage, it takes that passage for a current one.
    catch_up(store, head_of(store))
    _drop_erased(store, erasures)


@transaction.atomic
def _drop_erased(store: Store, erasures: int) -> None:
    """Forget the passages, terms, vectors and fields that only erased revisions held."""
    lock_until_commit(LockSpace.WORD_INDEX, store.id)
    line = store.main_line_id
    drop_events(line, [number for (number,) in sql.rows(_DROP_ERASED, [line], replan=True)])
    FieldKeys.objects.filter(line_id=line).exclude(revision__erasure=Erasure.KEPT).delete()
    unused = Passage.objects.filter(~Exists(Occurrence.objects.filter(passage=OuterRef("id"))), store=store)
    Embedding.objects.filter(passage__in=unused).delete()
    unused.delete()
    IndexCursor.objects.filter(line_id=line).update(erasures=erasures)
