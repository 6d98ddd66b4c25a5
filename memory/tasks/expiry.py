"""Finds and deletes the tasks that are older than a retention rule allows."""

from dataclasses import dataclass
from datetime import datetime

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from memory.access import audit
from memory.access.roles import Caller
from memory.history.holds import held_memories, under_a_hold
from memory.ledger.models import Store
from memory.merging.models import Proposal, State
from memory.tasks.holds import touching_a_hold
from memory.tasks.lifecycle import lock_tasks
from memory.tasks.models import ABANDONED_AFTER, RUNNING, SESSION, TRIAL, Rollout, Task, TaskStep, TaskWrite


@dataclass(frozen=True)
class TaskRetention:
    """The rules for how long tasks and their evidence are kept. None means for ever."""

    older_than_days: int | None = None
    """Delete a task this many days after its end or its last step, whichever is later."""
    evidence_older_than_days: int | None = None
    """Erase the content of a session's prompt or tool call after this many days."""


def old_tasks(store: Store, before: datetime) -> QuerySet[Task]:
    """Return the tasks that had ended, or had been abandoned, before a time, and have had no step since.

    Trials are left out, since they are deleted with their experiment.
    """
    steps = TaskStep.objects.filter(task=OuterRef("id"))
    ended = Q(~Exists(steps.filter(at__gte=before)), finished_at__lt=before)
    recent = steps.filter(at__gte=min(before, timezone.now() - ABANDONED_AFTER))
    # Without a step, a task's age is unknown, since it may just have been registered for a past time.
    abandoned = RUNNING & ~SESSION & Q(Exists(steps), ~Exists(recent))
    return Task.objects.filter(ended | abandoned, store=store).exclude(TRIAL)


def expired_tasks(store: Store, before: datetime) -> QuerySet[Task]:
    """Return the old tasks, except those that a legal hold, an open proposal or a running rollout needs."""
    written = TaskWrite.objects.filter(task=OuterRef("id"))
    wrote_held = written.filter(Q(memory__in=held_memories(store)) | under_a_hold(store, "path"))
    waiting = Proposal.objects.filter(store=store, state=State.OPEN, task_id=OuterRef("id"))
    measuring = Rollout.objects.filter(id=OuterRef("rollout"), ended_at=None)
    needed = touching_a_hold(store, "id") | Exists(wrote_held) | Exists(waiting) | Exists(measuring)
    return old_tasks(store, before).exclude(needed)


def delete_some_expired(store: Store, before: datetime, among: list[int], *, by: Caller, reason: str) -> None:
    """Delete those of the tasks `among` that are still expired, with their steps and unmerged private writes."""
    with transaction.atomic():
        lock_tasks(store.id)
        if ids := list(expired_tasks(store, before).filter(id__in=among).order_by("id").values_list("id", flat=True)):
            Task.objects.filter(id__in=ids).delete()
            audit.note(audit.Action.TASK_EXPIRE, by, store.id, tasks=ids, message=reason)
