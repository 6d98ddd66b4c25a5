"""Which passages have a vector: those of each head and each fork, or all of history if the store says so."""

from collections.abc import Collection
from dataclasses import dataclass

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from memory.access import audit
from memory.access.roles import Caller, Permission
from memory.db import sql
from memory.db.locks import LockSpace, lock_until_commit
from memory.ledger.models import OPEN, Store
from memory.ledger.read.views import head_of
from memory.ledger.refs import branches_of
from memory.operations.base import Execution, Operation, Plan
from memory.search.models import Embedding, Occurrence, Passage

_ADD = "INSERT INTO search_embedding (passage_id, store_id) SELECT id, %(store)s FROM {} ON CONFLICT DO NOTHING"
_DROP_REPLACED = f"""
    DELETE FROM search_embedding embedding WHERE passage_id = ANY(%s::bigint[]) AND NOT EXISTS (
        SELECT FROM search_occurrence WHERE passage_id = embedding.passage_id AND (valid_until = {OPEN} OR EXISTS (
            SELECT FROM ledger_line WHERE parent_id = line_id AND deleted_at IS NULL
            AND fork_version >= valid_from AND fork_version < valid_until
        )) OFFSET 0
    )
"""
_AT_FORK = f"""(
    SELECT DISTINCT passage_id id FROM search_occurrence
    WHERE line_id = %(main)s AND valid_from <= %(fork)s AND valid_until > %(fork)s AND valid_until < {OPEN}
    AND memory_id IN (SELECT memory_id FROM ledger_revision WHERE line_id = %(main)s AND data_version > %(fork)s)
) replaced"""


@transaction.atomic
def follow_fork(store: Store, fork: int) -> None:
    """For a new branch: what the main line has replaced since needs its vectors again."""
    lock_until_commit(LockSpace.WORD_INDEX, store.id)
    sql.rows(_ADD.format(_AT_FORK), {"store": store.id, "main": store.main_branch_id, "fork": fork}, replan=True)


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
    forks = branches_of(store).filter(
        fork_version__gte=OuterRef("valid_from"), fork_version__lt=OuterRef("valid_until")
    )
    held = Occurrence.objects.filter(Q(valid_until=OPEN) | Exists(forks), passage=OuterRef("id"))
    return Passage.objects.filter(~Exists(held), store=store)


@dataclass(frozen=True)
class VectorsPlan(Plan):
    replaced_passages: int
    """How many passages have a vector only while the setting is on."""

    def identity(self) -> object:
        return self.replaced_passages


@dataclass(frozen=True)
class SetHistoryVectors(Operation[VectorsPlan]):
    """Have replaced passages embedded in the background or, without `keep`, drop their vectors."""

    store: Store
    keep: bool

    permission = Permission.MANAGE
    whole_store = True
    needs_reason = False

    def plan(self, by: Caller) -> VectorsPlan:
        return VectorsPlan(replaced_passages(self.store).count(), head=head_of(self.store.main))

    @transaction.atomic
    def apply(self, execution: Execution[VectorsPlan]) -> VectorsPlan:
        store, keep, plan = self.store, self.keep, execution.checked_plan()
        lock_until_commit(LockSpace.WORD_INDEX, store.id)
        if keep:
            sql.rows(_ADD.format("search_passage WHERE store_id = %(store)s"), {"store": store.id}, replan=True)
        else:
            Embedding.objects.filter(passage__in=replaced_passages(store)).delete()
        # Last, because writers wait for this row.
        if Store.objects.filter(id=store.id).exclude(history_vectors=keep).update(history_vectors=keep):
            audit.note(audit.Action.STORE_SET, execution.by, store.id, settings={"history_vectors": keep})
        store.history_vectors = keep
        return plan
