"""Routes that show what changed in the whole store, between two versions or over time."""

from datetime import datetime
from typing import Any, Self

from ninja import Query
from pydantic import Field

from console.api.paging import ViewListParameters, ViewPageOut
from console.api.routing import Routes
from console.api.schemas import MemoryItem, Out, ViewOut, ViewParameters
from console.http.targets import Target
from memory.access.roles import Caller
from memory.history.activity import MOST_BUCKETS, Period, activity, most_changed
from memory.history.compare import Difference, DifferenceOp, compare_versions
from memory.history.tags import named_range
from memory.ledger.models import Ref
from memory.text.versions import parse_zone, to_time

routes = Routes()


class CompareParameters(ViewListParameters):
    old: str = Field(description="A version, a tag, a date or a time. The range includes all of that day or second.")
    new: str = Field("", description="In the same formats as `old`. Default: the view's version.")
    prefix: str = Field("", description="Only memories whose path starts with this on either side")


class DifferenceItem(Out):
    op: DifferenceOp = Field(description="`unknown` if the memory may have existed before Pastview saw it")
    path: str
    old: MemoryItem | None
    new: MemoryItem | None

    @classmethod
    def of(cls, difference: Difference, **fields: Any) -> Self:
        old, new = (MemoryItem.of(side) if side else None for side in (difference.old, difference.new))
        return cls.from_object(difference, old=old, new=new, **fields)


class CompareOut(ViewPageOut[DifferenceItem]):
    counts: dict[DifferenceOp, int] = Field(description="The totals over all pages")
    old: int
    new: int


class ActivityParameters(ViewParameters):
    period: Period = Period.DAY
    periods: int = Field(30, ge=1, le=MOST_BUCKETS, description="How many periods, ending at the view's time")
    zone: str = Field("UTC", description="The time zone in which days start, such as Asia/Shanghai")
    limit: int = Field(10, ge=1, le=1000, description="How many of the most changed memories to list")


class BucketOut(Out):
    since: datetime
    until: datetime
    batches: int
    creates: int
    updates: int
    deletes: int


class BusyMemoryOut(MemoryItem):
    changes: int
    lines_added: int
    lines_removed: int


class ActivityOut(Out):
    periods: list[BucketOut]
    most_changed: list[BusyMemoryOut]
    view: ViewOut


@routes.get("/compare", Target.REF)
def compare_store(ref: Ref, caller: Caller, query: Query[CompareParameters]) -> CompareOut:
    """List the memories that differ between two versions, ordered by path.

    A version past the view's is capped at it.
    """
    versions, offset = named_range(ref, query.old, query.new, by=caller), query.after_number or 0
    with query.open_view(ref, caller) as view:
        old, new = (view.version if version is None else min(version, view.version) for version in versions)
        result = compare_versions(view, old, new, prefix=query.prefix, offset=offset, limit=query.limit)
    return CompareOut.in_view(view, result.differences, DifferenceItem.of, counts=result.counts, old=old, new=new)


@routes.get("/activity", Target.REF)
def get_activity(ref: Ref, caller: Caller, query: Query[ActivityParameters]) -> ActivityOut:
    """Return how many memories changed in each period, and which changed most often."""
    with query.open_view(ref, caller) as view:
        buckets = activity(view, query.period, query.periods, parse_zone(query.zone))
        busiest = most_changed(view, since=buckets[0].since, limit=query.limit)
    return ActivityOut(
        periods=[BucketOut.from_object(b, since=to_time(b.since), until=to_time(b.until)) for b in buckets],
        most_changed=[BusyMemoryOut.of(busy.revision, **vars(busy)) for busy in busiest],
        view=ViewOut.of(view),
    )
