"""Records when a store's directory was being watched. A view of any other time may lack outside edits."""

from typing import NamedTuple

from django.db.models import Max

from memory.ledger import queries
from memory.ledger.models import Store, WatchPeriod
from memory.text import versions

HEARTBEAT_SECONDS = 2
# A running period whose heartbeat is older than this belongs to a watcher that died.
_SILENCE_MS = 15_000


def was_watched(store: Store, moment: int) -> bool:
    """Return whether a watcher was running at `moment`, or a full scan ended at it."""
    return queries.is_watched(store, moment, heard_since())


def running_period(store: Store) -> WatchPeriod | None:
    """Return the period of the watcher that is running now, or None if there is no such watcher."""
    return WatchPeriod.objects.filter(store=store, running=True, until__gte=heard_since()).first()


def running_periods(stores: list[Store]) -> dict[int, WatchPeriod]:
    """Return what `running_period` does for each store that has a watcher, by store id."""
    running = WatchPeriod.objects.filter(store__in=stores, running=True, until__gte=heard_since())
    return {period.store_id: period for period in running}


def watcher_lag(store: Store) -> float:
    """Return the seconds since the watcher's last heartbeat. This grows while it is busy, stuck or stopped."""
    last = WatchPeriod.objects.filter(store=store).aggregate(last=Max("until"))["last"]
    return max(0, versions.now() - int(last or versions.from_time(store.created_at))) / 1000


def heard_since() -> int:
    """Return the time, as a version, after which a live watcher must have sent a heartbeat."""
    return versions.now() - _SILENCE_MS


def end_periods(store: Store) -> None:
    """End the store's running periods at their last heartbeat. The watcher calls this as it starts."""
    WatchPeriod.objects.filter(store=store, running=True).update(running=False)


def begin_period(store: Store, start: int, *, polling: bool) -> WatchPeriod:
    until = max(start, versions.now())
    return WatchPeriod.objects.create(store=store, start=start, until=until, running=True, polling=polling)


def extend_periods(heartbeats: dict[int, int]) -> None:
    """Record heartbeats of watchers. `heartbeats` has the time of each, as a version, by its period's id."""
    if heartbeats:
        queries.extend_periods(heartbeats)


def end_period(period: WatchPeriod, heartbeat: int) -> None:
    """End the period at its watcher's last heartbeat."""
    WatchPeriod.objects.filter(id=period.id).update(running=False, until=max(period.start, heartbeat))


def note_complete_scan(store: Store, version: int) -> None:
    """Mark the version at which a full scan ended as watched, since no outside edit is missing from it."""
    if not was_watched(store, version):
        WatchPeriod.objects.create(store=store, start=version, until=version)


class Gap(NamedTuple):
    """A time in which no watcher ran: after `since` and before `until`, which is None if the gap is still open."""

    since: int | None
    until: int | None

    def distance(self, moment: int) -> int:
        """Return the milliseconds between `moment` and the gap, or 0 if the gap includes it."""
        return max((self.since or 0) - moment, moment - (self.until or moment), 0)


def gaps(store: Store) -> list[Gap]:
    """Return the times in which no watcher ran, oldest first. The first is all the time before the first scan."""
    unwatched: list[Gap] = []
    reached, watching = None, False
    for period in WatchPeriod.objects.filter(store=store).order_by("start"):
        if reached is None or period.start > reached + 1:
            unwatched.append(Gap(reached, period.start))
        reached = max(reached or 0, period.until)
        if period.running and period.until >= heard_since():
            reached, watching = max(reached, versions.now()), True
    return unwatched if watching else [*unwatched, Gap(reached, None)]
