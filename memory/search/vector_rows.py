"""Which passages have a vector: those of the head, or all of history if the store is set to keep them."""

from collections.abc import Collection

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from memory import sql
from memory.access import audit
from memory.access.advisory import LockSpace, lock_until_commit
from memory.access.roles import Caller, Permission
from memory.ledger.models import OPEN, Store
from memory.search.models import Embedding, Occurrence, Passage

_ADD = "INSERT INTO search_embedding (passage_id, store_id) SELECT id, %(store)s FROM {} ON CONFLICT DO NOTHING"
_DROP_REPLACED = f"""
    DELETE FROM search_embedding embedding WHERE passage_id = ANY(%s::bigint[]) AND NOT EXISTS (
        SELECT FROM search_occurrence WHERE passage_id = embedding.passage_id AND valid_until = {OPEN} OFFSET 0
    )
"""


def follow_passages(
    store: Store, *, seen: Collection[int], at_head: Collection[int], replaced: Collection[int]
) -> None:
    """For the indexer, which holds the lock and has saved the occurrences."""
    keeps_history = sql.value("SELECT history_vectors FROM ledger_store WHERE id = %s", [store.id])
    if wanted := sorted(seen if keeps_history else at_head):
        sql.rows(_ADD.format("unnest(%(ids)s::bigint[]) id"), {"store": store.id, "ids": wanted})
    if replaced and not keeps_history:
        sql.rows(_DROP_REPLACED, [sorted(replaced)], replan=True)


def replaced_passages(store: Store) -> QuerySet[Passage]:
    """Those that the setting is about."""
    held = Occurrence.objects.filter(passage=OuterRef("id"), valid_until=OPEN)
    return Passage.objects.filter(~Exists(held), store=store)


@transaction.atomic
def set_history_vectors(store: Store, keep: bool, *, by: Caller) -> None:
    """Turned on, replaced passages are embedded in the background. Turned off, their vectors are dropped."""
    by.require_whole_store(Permission.MANAGE)
    lock_until_commit(LockSpace.WORD_INDEX, store.id)
    if keep:
        sql.rows(_ADD.format("search_passage WHERE store_id = %(store)s"), {"store": store.id}, replan=True)
    else:
        Embedding.objects.filter(passage__in=replaced_passages(store)).delete()
    # Last, because writers wait for this row.
    if Store.objects.filter(id=store.id).exclude(history_vectors=keep).update(history_vectors=keep):
        audit.note(audit.Action.STORE_SET, by, store.id, settings={"history_vectors": keep})
    store.history_vectors = keep
