"""When a store was watched. A view from any other time may lack outside changes."""

from typing import NamedTuple

from django.db.models import Max

from memory.db import sql
from memory.ledger.models import Store, WatchPeriod
from memory.text import versions

HEARTBEAT_SECONDS = 2
# A running period whose heartbeat is older than this belongs to a watcher that died.
_SILENCE_MS = 15_000
WATCHED_AT_MOMENT = """EXISTS (
    SELECT FROM ledger_watchperiod WHERE store_id = %(store)s AND until >= least(moment, %(heard_since)s)
    AND start <= moment AND (until >= moment OR running)
)"""


def was_watched(store: Store, moment: int) -> bool:
    statement = f"SELECT {WATCHED_AT_MOMENT} FROM (SELECT %(moment)s AS moment) asked"
    return bool(sql.value(statement, {"store": store.id, "moment": moment, "heard_since": heard_since()}))


def running_period(store: Store) -> WatchPeriod | None:
    return WatchPeriod.objects.filter(store=store, running=True, until__gte=heard_since()).first()


def watcher_lag(store: Store) -> float:
    """In seconds. A heartbeat comes only between batches, so this grows while the watcher is busy, stuck or gone."""
    last = WatchPeriod.objects.filter(store=store).aggregate(last=Max("until"))["last"]
    return max(0, versions.now() - int(last or versions.from_time(store.created_at))) / 1000


def heard_since() -> int:
    return versions.now() - _SILENCE_MS


def end_periods(store: Store) -> None:
    """For the leading watcher, as it starts and stops: running periods ended at their last heartbeat."""
    WatchPeriod.objects.filter(store=store, running=True).update(running=False)


def begin_period(store: Store, start: int, *, polling: bool) -> WatchPeriod:
    until = max(start, versions.now())
    return WatchPeriod.objects.create(store=store, start=start, until=until, running=True, polling=polling)


def extend_period(period: WatchPeriod) -> None:
    WatchPeriod.objects.filter(id=period.id).update(until=max(period.start, versions.now()))


def note_complete_scan(store: Store, version: int) -> None:
    """The view that a full scan leaves is whole, even with no watcher."""
    if not was_watched(store, version):
        WatchPeriod.objects.create(store=store, start=version, until=version)


class Gap(NamedTuple):
    """Nobody was watching after `since` and before `until`, which is None while that lasts."""

    since: int | None
    until: int | None

    def distance(self, moment: int) -> int:
        return max((self.since or 0) - moment, moment - (self.until or moment), 0)


def gaps(store: Store) -> list[Gap]:
    """Oldest first. The first one, which has no start, is all the time before the first scan."""
    found: list[Gap] = []
    reached, watching = None, False
    for period in WatchPeriod.objects.filter(store=store).order_by("start"):
        if reached is None or period.start > reached + 1:
            found.append(Gap(reached, period.start))
        reached = max(reached or 0, period.until)
        if period.running and period.until >= heard_since():
            reached, watching = max(reached, versions.now()), True
    return found if watching else [*found, Gap(reached, None)]
