"""Decides which stores the checks examine next. They wait for a limited time while a store is busy."""

import time

import psutil

from memory.findings.changes import REVISIONS_AT_ONCE
from memory.findings.runner import queries
from memory.findings.runner.follower import check_some, stores_behind, unchecked_since
from memory.ledger.models import Store
from memory.ledger.stores import stores_by_ids
from memory.search.index.indexer import MANY_REVISIONS
from memory.search.index.queries import count_unindexed
from memory.text import versions

# A store is busy if it got this many batches in this time.
_MANY_BATCHES, _RECENT_MS = 20, 2000
_WAIT_FOR_WRITES_MS, _WAIT_FOR_INDEX_MS = 60_000, 600_000
# A step keeps the store's findings lock, and at the lowest priority a full step could take minutes.
_STEP_SECONDS, _FIRST_REVISIONS, _FEWEST_REVISIONS = 2, 50, 10
# The share of the time that the checks work on a busy store, and the smaller one when no core is free either.
_BUSY_SHARE, _SATURATED_SHARE, _SATURATED_PERCENT = 0.25, 0.05, 85
_LONGEST_REST_SECONDS = 30


class Backlog:
    """The stores in which the checks have work. Refreshing it takes one statement while no store changes."""

    def __init__(self) -> None:
        self._finished: dict[int, int] = {}
        """The `activity` of each store that had no work at the last refresh."""
        self.due: list[Store] = []
        """The stores to examine now."""
        self.newly_due: list[Store] = []
        """Those of `due` that had no work at the refresh before."""

    def refresh(self) -> None:
        # This is read first, so that whatever happens during the other queries shows at the next refresh.
        activity, before = queries.activity(), self._finished
        changed = stores_by_ids([key for key, digest in activity.items() if before.get(key) != digest])
        behind = stores_behind(changed) if changed else []
        behind_ids = {store.id for store in behind}
        self._finished = {key: digest for key, digest in activity.items() if key not in behind_ids}
        self.due = [store for store in behind if not _must_wait(store)]
        self.newly_due = [store for store in self.due if store.id in before]


class Pace:
    """Keeps the checks' steps short, and sleeps after a step in a busy store.

    The process's low priority is not enough, since it does not apply to the queries that PostgreSQL runs for it.
    """

    def __init__(self) -> None:
        self._step_sizes: dict[int, int] = {}
        self._rest_seconds = 0.0

    def check_some(self, store: Store) -> None:
        """Run one step, size the store's next step by how long it took, and add to the time that `rest` sleeps."""
        # This starts the period over which the next call measures the machine's load.
        psutil.cpu_percent()
        started, most = time.monotonic(), self._step_sizes.get(store.id, _FIRST_REVISIONS)
        check_some(store, most=most)
        seconds = time.monotonic() - started
        fitting = int(most * _STEP_SECONDS / max(seconds, _STEP_SECONDS / 4))
        self._step_sizes[store.id] = max(_FEWEST_REVISIONS, min(fitting, REVISIONS_AT_ONCE))
        if _longest_wait_ms(store):
            share = _SATURATED_SHARE if psutil.cpu_percent() >= _SATURATED_PERCENT else _BUSY_SHARE
            self._rest_seconds += seconds / share - seconds

    def rest(self) -> None:
        time.sleep(min(self._rest_seconds, _LONGEST_REST_SECONDS))
        self._rest_seconds = 0


def _longest_wait_ms(store: Store) -> int:
    """Return how long the checks should wait for the store's indexer or its writers, or 0 if it is not busy."""
    if count_unindexed(store.main, most=MANY_REVISIONS) == MANY_REVISIONS:
        return _WAIT_FOR_INDEX_MS
    now = versions.now()
    if queries.count_batches(store, now - _RECENT_MS, now + _RECENT_MS, most=_MANY_BATCHES) == _MANY_BATCHES:
        return _WAIT_FOR_WRITES_MS
    return 0


def _must_wait(store: Store) -> bool:
    """Return whether the store is busy, and its oldest unchecked revision can still wait."""
    if not (longest := _longest_wait_ms(store)) or (since := unchecked_since(store)) is None:
        return False
    # The history that a first scan imports is old, but has waited only since that scan.
    return abs(versions.now() - max(since, store.first_scan_version or 0)) < longest
