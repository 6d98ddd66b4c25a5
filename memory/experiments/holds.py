"""Finds the experiments that a legal hold covers."""

from django.db.models import Exists, OuterRef, Q

from memory.experiments.models import Line, Trial
from memory.history.holds import held_memories
from memory.ledger.models import Hold, Store
from memory.tasks.holds import touching_a_hold


def covered_by_a_hold(store: Store) -> Q:
    """Return a filter for the experiments that are about a memory under a hold, or whose trials read one.

    A hold on the whole store matches every experiment.
    """
    about_held = Line.objects.filter(experiment=OuterRef("id"), revision__memory__in=held_memories(store))
    read_held = Trial.objects.filter(touching_a_hold(store, "task"), experiment=OuterRef("id"))
    all_held = Hold.objects.filter(store=store, prefix="")
    return Q(Exists(about_held) | Exists(read_held) | Exists(all_held))
