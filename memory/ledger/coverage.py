"""When a store was watched. A view from any other time may lack outside changes."""

from memory import sql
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
