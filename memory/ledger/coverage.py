"""When a store was watched. A view from any other time may lack outside changes."""

from django.db.models import Q, QuerySet

from memory.ledger.models import Store, WatchPeriod
from memory.text import versions

HEARTBEAT_SECONDS = 2
# A running period whose heartbeat is older than this belongs to a watcher that died.
_SILENCE_MS = 15_000


def _alive() -> Q:
    return Q(running=True, until__gte=versions.now() - _SILENCE_MS)


def periods_covering(store: Store, moment: int) -> QuerySet[WatchPeriod]:
    return WatchPeriod.objects.filter(Q(until__gte=moment) | _alive(), store=store, start__lte=moment)


def running_period(store: Store) -> WatchPeriod | None:
    return WatchPeriod.objects.filter(_alive(), store=store).first()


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
    if not periods_covering(store, version).exists():
        WatchPeriod.objects.create(store=store, start=version, until=version)
