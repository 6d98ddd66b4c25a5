"""Finds the tasks that a legal hold covers."""

from django.db.models import Exists, Q

from memory.history.holds import held_memories, under_a_hold
from memory.ledger.models import Hold, Revision, Store
from memory.merging.models import ProposedChange
from memory.tasks.models import Consumption, writing_steps


def touching_a_hold(store: Store, field: str) -> Q:
    """Return a filter for the rows whose task, in `field`, read, wrote or proposed a memory under a legal hold.

    A hold on the whole store matches every row.
    """
    held = held_memories(store)
    proposed = ProposedChange.objects.filter(Q(memory__in=held) | under_a_hold(store, "to"), proposal__store=store)
    writers = writing_steps(store, Revision.objects.filter(memory__in=held), proposed).values("task")
    readers = Consumption.objects.filter(memory__in=held).values("task")
    whole_store = Hold.objects.filter(store=store, prefix="")
    return Q(Exists(whole_store)) | Q((f"{field}__in", writers)) | Q((f"{field}__in", readers))
