"""Counts a store's changes by hour, day or week, and finds the memories that changed most."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from enum import StrEnum
from itertools import pairwise

from django.db.models import Count, Min, Sum

from memory.core.errors import LimitExceeded
from memory.history import queries
from memory.ledger.models import Revision
from memory.ledger.read.revisions import latest_in
from memory.ledger.read.views import View
from memory.text import versions

MOST_BUCKETS = 400


class Period(StrEnum):
    HOUR = "hour"
    DAY = "day"
    WEEK = "week"


_LENGTHS = {Period.HOUR: timedelta(hours=1), Period.DAY: timedelta(days=1), Period.WEEK: timedelta(weeks=1)}


@dataclass(frozen=True)
class Bucket:
    """The counts of one period, which covers the versions from `since` up to but not including `until`."""

    since: int
    until: int
    batches: int = 0
    creates: int = 0
    changes: int = 0
    """All revisions in the period, including the creates and deletes."""
    deletes: int = 0

    @property
    def updates(self) -> int:
        return self.changes - self.creates - self.deletes


@dataclass(frozen=True)
class BusyMemory:
    revision: Revision
    """The memory's latest revision in the view."""
    changes: int
    lines_added: int
    lines_removed: int


def fitting_period(view: View, counts: Mapping[Period, int]) -> Period:
    """Return the shortest period for which a chart of `counts[period]` bars covers all history, or else a week."""
    first = view.revisions().aggregate(first=Min("data_version"))["first"] or view.moment
    age = (view.moment - first) * versions.MILLISECOND
    return next((period for period, length in _LENGTHS.items() if age < length * (counts[period] - 1)), Period.WEEK)


def activity(view: View, period: Period, count: int, zone: tzinfo = UTC) -> list[Bucket]:
    """Count the batches and revisions in each of the view's last `count` hours, days or weeks (from Monday).

    The oldest period comes first.
    """
    if count > MOST_BUCKETS:
        raise LimitExceeded("Activity is counted over at most {limit} periods.", limit=MOST_BUCKETS)
    edges = [versions.from_time(start) for start in _starts(versions.to_time(view.moment), period, count, zone)]
    counts = queries.activity_counts(view, edges)
    return [Bucket(*span, *counts.get(number, ())) for number, span in enumerate(pairwise(edges), 1)]


def _starts(moment: datetime, period: Period, count: int, zone: tzinfo) -> list[datetime]:
    """Return the start of each period, oldest first, followed by the end of the last one."""
    last = moment.astimezone(zone).replace(minute=0, second=0, microsecond=0)
    if period == Period.HOUR:
        # Step in UTC, so that each bucket is one real hour when daylight saving time starts or ends.
        last = last.astimezone(UTC)
    else:
        last = last.replace(hour=0) - timedelta(days=last.weekday() if period == Period.WEEK else 0)
    return [last + number * _LENGTHS[period] for number in range(1 - count, 2)]


def most_changed(view: View, *, since: int, limit: int) -> list[BusyMemory]:
    """Return the memories with the most changes from version `since` on. Creating a memory does not count."""
    totals = view.revisions().filter(data_version__gte=since).exclude(op="create").values_list("memory_id")
    counted = totals.annotate(total=Count("id"), added=Sum("lines_added"), removed=Sum("lines_removed"))
    rows = list(counted.order_by("-total", "memory_id")[:limit])
    latest = latest_in(view, [row[0] for row in rows])
    return [BusyMemory(latest[memory], *numbers) for memory, *numbers in rows if memory in latest]
