"""What changed in the whole store: between two versions, and over time."""

from datetime import datetime

from ninja import Query
from pydantic import BaseModel, Field

from console.api.routing import Routes
from console.api.schemas import ListParameters, MemoryItem, ViewOut, ViewParameters, cursor_for, memory_keys
from console.http.targets import Target
from memory.access.roles import Caller
from memory.history.activity import MOST_BUCKETS, Period, activity, most_changed
from memory.history.compare import Difference, DifferenceOp, compare_versions
from memory.history.tags import named_range
from memory.ledger.models import Ref, Revision
from memory.text.versions import parse_zone, to_time

routes = Routes()


class CompareParameters(ListParameters):
    old: str = Field(description="A version, a tag, a date or a time. What changed in that day or second counts.")
    new: str = Field("", description="The same. Default: the view's version.")
    prefix: str = Field("", description="Only memories whose path starts with this on either side")


class DifferenceItem(BaseModel):
    op: DifferenceOp = Field(description="`unknown` if the memory may have existed before Pastview saw it")
    path: str
    old: MemoryItem | None
    new: MemoryItem | None

    @classmethod
    def of(cls, difference: Difference) -> "DifferenceItem":
        return cls(op=difference.op, path=difference.path, old=_side(difference.old), new=_side(difference.new))


class CompareOut(BaseModel):
    items: list[DifferenceItem]
    next: str | None
    counts: dict[DifferenceOp, int] = Field(description="Of all pages")
    old: int
    new: int
    view: ViewOut


class ActivityParameters(ViewParameters):
    period: Period = Period.DAY
    periods: int = Field(30, ge=1, le=MOST_BUCKETS, description="How many, up to the view's moment")
    zone: str = Field("UTC", description="Where days start, such as Asia/Shanghai")
    limit: int = Field(10, ge=1, le=1000, description="Of the most changed memories")


class BucketOut(BaseModel):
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


class ActivityOut(BaseModel):
    periods: list[BucketOut]
    most_changed: list[BusyMemoryOut]
    view: ViewOut


def _side(revision: Revision | None) -> MemoryItem | None:
    return MemoryItem(**memory_keys(revision)) if revision else None


@routes.get("/compare", Target.REF)
def compare_store(ref: Ref, caller: Caller, query: Query[CompareParameters]) -> CompareOut:
    """The memories that differ between two versions, by path. A version after the view's counts as the view's."""
    asked = named_range(ref, query.old, query.new, by=caller)
    with query.open_view(ref, caller) as view:
        old, new = (view.version if version is None else min(version, view.version) for version in asked)
        result = compare_versions(
            view, old, new, prefix=query.prefix, offset=query.after_number or 0, limit=query.limit
        )
    return CompareOut(
        items=list(map(DifferenceItem.of, result.differences.items)),
        next=cursor_for(view, result.differences.next),
        counts=result.counts,
        old=old,
        new=new,
        view=ViewOut.of(view),
    )


@routes.get("/activity", Target.REF)
def get_activity(ref: Ref, caller: Caller, query: Query[ActivityParameters]) -> ActivityOut:
    """How many memories changed in each period, and which changed most often."""
    with query.open_view(ref, caller) as view:
        buckets = activity(view, query.period, query.periods, parse_zone(query.zone))
        busiest = most_changed(view, since=buckets[0].since, limit=query.limit)
    return ActivityOut(
        periods=[
            BucketOut(**vars(b) | {"since": to_time(b.since), "until": to_time(b.until), "updates": b.updates})
            for b in buckets
        ],
        most_changed=[BusyMemoryOut(**memory_keys(busy.revision) | vars(busy)) for busy in busiest],
        view=ViewOut.of(view),
    )
