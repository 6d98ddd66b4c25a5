"""Counts the batches of many stores over a period, in one query."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Count, Exists, F, Max, OuterRef, Q

from memory.access.audit import Action
from memory.access.roles import Caller, Permission, Source
from memory.digest.periods import Period
from memory.ledger.models import OPEN, Batch, Ref, Revision
from memory.text import versions

STEPS = 14


@dataclass
class StoreActivity:
    steps: list[int]
    """The number of batches in each of `STEPS` equal parts of the period, oldest first."""
    newest: int = 0
    """The version of the period's last batch."""

    @property
    def batches(self) -> int:
        return sum(self.steps)


def activity_of(readable: Sequence[tuple[Ref, Caller]], period: Period) -> dict[int, StoreActivity]:
    """Return, by store id, the activity of each ref that has a visible batch in the period. First scans don't count."""
    visible = Q(branch__in=[ref.branch_id for ref, by in readable if not by.visibility.restricted])
    for ref, by in readable:
        by.require(Permission.READ)
        if by.visibility.restricted:
            touched = Revision.objects.filter(by.visibility.q() | by.visibility.q("former_path"), batch=OuterRef("pk"))
            visible |= Q(Exists(touched), branch=ref.branch_id)
    until = OPEN if period.until is None else period.until
    step_ms = max(0, min(until, versions.now()) - period.since) // STEPS + 1
    batches = Batch.objects.filter(visible, data_version__gt=period.since, data_version__lte=until)
    batches = batches.exclude(Q(action=Action.FIRST_SCAN) & ~Q(source=Source.IMPORT))
    steps = batches.annotate(step=(F("data_version") - period.since) / step_ms).values_list("branch", "step")
    store_of, activities = {ref.branch_id: ref.store.id for ref, _ in readable}, dict[int, StoreActivity]()
    for branch_id, step, count, newest in steps.annotate(count=Count("*"), newest=Max("data_version")):
        activity = activities.setdefault(store_of[branch_id], StoreActivity([0] * STEPS))
        activity.steps[min(step, STEPS - 1)] += count
        activity.newest = max(activity.newest, newest)
    return activities
