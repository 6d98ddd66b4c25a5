"""Decides which passages have a vector: those at a head or a branch's fork, or all if `history_vectors` is on."""

from dataclasses import dataclass

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet

from memory.access import audit
from memory.access.roles import Caller, Permission
from memory.db.locks import LockSpace, lock_until_commit
from memory.ledger.models import OPEN, Store
from memory.ledger.read.views import head_of
from memory.ledger.refs import branches_of
from memory.operations.base import Execution, Operation, Plan
from memory.search.index import queries
from memory.search.models import Embedding, Occurrence, Passage


@transaction.atomic
def follow_fork(store: Store, fork: int) -> None:
    """Queue vectors for the passages that a new branch inherits and that main has replaced since the fork."""
    lock_until_commit(LockSpace.WORD_INDEX, store.id)
    queries.queue_embeddings_at(store, fork)


def match_serving_index(store: Store) -> None:
    """Queue vectors for the passages that should have one, and delete all others. Call it with the index lock."""
    keeps_history = Store.objects.filter(id=store.id, history_vectors=True).exists()
    _keep_vectors_of(store, _in_bodies(store) if keeps_history else _in_use(store))


def replaced_passages(store: Store) -> QuerySet[Passage]:
    """Return the passages that are at no head and no fork, and so have a vector only with `history_vectors`."""
    return Passage.objects.filter(Exists(_in_bodies(store)), ~Exists(_in_use(store)), store=store)


def _keep_vectors_of(store: Store, occurrences: QuerySet[Occurrence]) -> None:
    passages = Passage.objects.filter(store=store)
    queries.queue_embeddings(store, passages.filter(Exists(occurrences)))
    Embedding.objects.filter(passage__in=passages.filter(~Exists(occurrences))).delete()


def _in_bodies(store: Store) -> QuerySet[Occurrence]:
    """Return, as a subquery, a passage's occurrences in the index that serves, unless the passage is a label."""
    return Occurrence.objects.filter(passage=OuterRef("id"), tokenizer=queries.serving_tokenizer(store), is_label=False)


def _in_use(store: Store) -> QuerySet[Occurrence]:
    forks = branches_of(store).filter(
        fork_version__gte=OuterRef("valid_from"), fork_version__lt=OuterRef("valid_until")
    )
    return _in_bodies(store).filter(Q(valid_until=OPEN) | Exists(forks))


@dataclass(frozen=True)
class VectorsPlan(Plan):
    replaced_passages: int
    """How many passages have a vector only while the setting is on."""
    was_on: bool

    def identity(self) -> object:
        # Nearly every edit replaces a passage, so with the count no preview would last on a busy store.
        return self.was_on


@dataclass(frozen=True)
class SetHistoryVectors(Operation[VectorsPlan]):
    """Set `history_vectors` to `keep`. If true, queue past passages for embedding; if false, delete their vectors."""

    store: Store
    keep: bool

    permission = Permission.MANAGE
    whole_store = True
    needs_reason = False

    def plan(self, by: Caller) -> VectorsPlan:
        store = self.store
        return VectorsPlan(replaced_passages(store).count(), store.history_vectors, head=head_of(store.main))

    @transaction.atomic
    def apply(self, execution: Execution[VectorsPlan]) -> VectorsPlan:
        store, keep, plan = self.store, self.keep, execution.checked_plan()
        lock_until_commit(LockSpace.WORD_INDEX, store.id)
        _keep_vectors_of(store, _in_bodies(store) if keep else _in_use(store))
        # Last, because writers wait for this row.
        if Store.objects.filter(id=store.id).exclude(history_vectors=keep).update(history_vectors=keep):
            audit.note(audit.Action.STORE_SET, execution.by, store.id, settings={"history_vectors": keep})
        store.history_vectors = keep
        return plan
