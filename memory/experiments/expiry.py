"""Finds and deletes the experiments that are older than a retention policy's rule for tasks allows."""

from datetime import datetime

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from memory.access import audit
from memory.access.roles import Caller
from memory.experiments.lifecycle import delete_with_trials
from memory.experiments.models import Experiment, Line, Trial
from memory.history.holds import held_memories
from memory.ledger.models import Hold, Store
from memory.merging.models import State
from memory.tasks.lifecycle import lock_tasks
from memory.tasks.models import ABANDONED_AFTER
from memory.tasks.sessions.evidence import touching_a_hold


def expired_experiments(store: Store, before: datetime) -> QuerySet[Experiment]:
    """Return the experiments that ended or were abandoned before a time, unless a hold or a review needs them."""
    old = Q(finished_at__lt=before) | Q(active_at__lt=min(before, timezone.now() - ABANDONED_AFTER))
    about_held = Line.objects.filter(experiment=OuterRef("id"), revision__memory__in=held_memories(store))
    read_held = Trial.objects.filter(touching_a_hold(store, "task"), experiment=OuterRef("id"))
    all_held = Hold.objects.filter(store=store, prefix="")
    unheld = Experiment.objects.filter(old, ~Exists(about_held), ~Exists(read_held), ~Exists(all_held), store=store)
    return unheld.exclude(proposal__state=State.OPEN)


@transaction.atomic
def delete_oldest_expired(store: Store, before: datetime, *, by: Caller, reason: str) -> bool:
    """Delete one expired experiment with its trials, and return whether there was one. Writes wait meanwhile."""
    lock_tasks(store.id)
    if ids := list(expired_experiments(store, before).order_by("id").values_list("id", flat=True)[:1]):
        delete_with_trials(ids)
        audit.note(audit.Action.EXPERIMENT_EXPIRE, by, store.id, experiment=ids[0], message=reason)
    return bool(ids)
