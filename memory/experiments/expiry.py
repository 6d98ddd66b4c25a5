"""Finds and deletes the experiments that are older than a retention policy's rule for tasks allows."""

from datetime import datetime

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from memory.access import audit
from memory.access.roles import Caller
from memory.experiments.holds import covered_by_a_hold
from memory.experiments.lifecycle import delete_with_trials
from memory.experiments.models import Experiment
from memory.ledger.models import Store
from memory.merging.models import State
from memory.tasks.lifecycle import lock_tasks
from memory.tasks.models import ABANDONED_AFTER


def expired_experiments(store: Store, before: datetime) -> QuerySet[Experiment]:
    """Return the experiments that ended or were abandoned before a time, unless a hold or a review needs them."""
    old = Q(finished_at__lt=before) | Q(active_at__lt=min(before, timezone.now() - ABANDONED_AFTER))
    return Experiment.objects.filter(old, ~covered_by_a_hold(store), store=store).exclude(proposal__state=State.OPEN)


@transaction.atomic
def delete_oldest_expired(store: Store, before: datetime, *, by: Caller, reason: str) -> bool:
    """Delete one expired experiment with its trials, and return whether there was one. Writes wait meanwhile."""
    lock_tasks(store.id)
    if ids := list(expired_experiments(store, before).order_by("id").values_list("id", flat=True)[:1]):
        delete_with_trials(ids)
        audit.note(audit.Action.EXPERIMENT_EXPIRE, by, store.id, experiment=ids[0], message=reason)
    return bool(ids)
