"""Dates the sample's history in the past weeks."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.db.models import F
from django.utils import timezone

from memory.experiments.models import Experiment
from memory.ledger.models import Branch, Store
from memory.ledger.write.backdating import backdated
from memory.merging.models import Proposal
from memory.tasks.models import Task, TaskStep
from memory.text import versions

FIRST_DAY = 28
"""How many days ago the history starts. The Overview then opens with a bar for each day."""


@contextmanager
def days_ago(store: Store, days: int, hour: float = 10) -> Iterator[datetime]:
    """Date what the block does in the store at an hour of an earlier day, and yield that time.

    The audit log keeps the real time.
    """
    started = timezone.now()
    midnight = timezone.localtime(started).replace(hour=0, minute=0, second=0, microsecond=0)
    moment = midnight - timedelta(days=days, hours=-hour)
    with backdated(store, versions.from_time(moment)):
        yield moment
    for rows, columns in (
        (Task.objects.filter(store=store), ["started_at", "finished_at"]),
        (TaskStep.objects.filter(task__store=store), ["at"]),
        (Experiment.objects.filter(store=store), ["started_at", "active_at", "finished_at"]),
        (Proposal.objects.filter(store=store), ["created_at", "decided_at"]),
        (Branch.objects.filter(store=store), ["created_at"]),
    ):
        for column in columns:
            rows.filter(**{f"{column}__gte": started}).update(**{column: F(column) - (started - moment)})
