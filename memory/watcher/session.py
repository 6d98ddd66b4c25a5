"""Watches one store, until the process stops or the store's settings or directory change."""

import math
import random
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from django.conf import settings
from django.db import DatabaseError, InterfaceError, connection

from memory.access.roles import Source
from memory.core.errors import Unavailable
from memory.ledger import coverage
from memory.ledger.models import Store, WatchPeriod
from memory.ledger.progress import Progress
from memory.ledger.worktree.lock import WaitCondition
from memory.ledger.worktree.path_state import PathState
from memory.ledger.worktree.scan import (
    SETTLE_SECONDS,
    Interrupted,
    find_suspects,
    scan,
    sync_paths,
    tidy_up,
    unfinished_paths,
    without_own_writes,
)
from memory.stores.importers.first_scan import first_scan
from memory.stores.modes import finish_switch
from memory.text import versions
from memory.watcher.dirty import DirtyPaths
from memory.watcher.events import EventSource, Hints
from memory.watcher.queries import SETTINGS

_RESCAN_SECONDS = 60.0
_POLL_SECONDS = 1.0
# Scans and retries are spaced so that they take at most this share of the time.
_BUSY_SHARE = 0.2
# While events arrive, a scan that none of them asked for is only a safeguard.
_SAFEGUARD_SHARE = 0.02


class _Timer:
    """Runs some work on request and at intervals, but less often if it would take over its share of the time."""

    def __init__(
        self, work: Callable[[], None], wanted: threading.Event, seconds: float = math.inf, share: float = _BUSY_SHARE
    ) -> None:
        """Prepare to run `work` when `wanted` is set, and otherwise every `seconds` for up to `share` of the time."""
        self._work, self._wanted, self._seconds, self._share = work, wanted, seconds, share
        self._allowed_at = time.monotonic()
        # Stores that start together would otherwise be due together for ever.
        self._due_at = self._allowed_at + seconds * random.uniform(0.5, 1)

    def is_due(self, now: float) -> bool:
        return now >= (self._allowed_at if self._wanted.is_set() else self._due_at)

    def run_if_due(self) -> None:
        if self.is_due(started := time.monotonic()):
            self._wanted.clear()
            self._work()
            duration = time.monotonic() - started
            self._allowed_at = started + duration / _BUSY_SHARE
            self._due_at = started + max(self._seconds, duration / self._share)


class Outdated(Exception):
    """The store's directory was replaced or its events have stopped, so the session must start again."""


class WatchSession:
    """Records a store's outside edits, in steps that any thread may take, one at a time. Only the leader has one."""

    def __init__(self, store: Store, stopping: threading.Event, on_hint: Callable[[], None]) -> None:
        """Prepare to watch the store. `on_hint` is called after each file event, in the observer's thread."""
        self._store, self._stopping = store, stopping
        self._dirty = DirtyPaths()
        self._hints = Hints(store.directory, self._dirty, on_hint)
        self._identity = store.directory.identity()
        self.settings = tuple(getattr(store, name) for name in SETTINGS)
        self.retry_wanted = threading.Event()
        self._polling = False
        self.period: WatchPeriod | None = None
        self.heartbeat = 0
        """When the last step ended, as a version. The session's owner saves it as the end of `period`."""

    def start(self, events: EventSource, progress: Progress) -> None:
        """Start to receive file events, scan the store, and begin a period of coverage."""
        store = self._store
        coverage.end_periods(store)
        # Events are collected from before the scan, so nothing falls between the two.
        polling = settings.WATCH_BY_POLLING or self._identity is None or not self._hints.start(events)
        self._polling, started = polling, versions.now()
        first_scan(store, progress)
        head = scan(store, progress=progress, checkpoint=self._checkpoint)
        finish_switch(store, progress)
        seconds, share = (_POLL_SECONDS, _BUSY_SHARE) if polling else (_RESCAN_SECONDS, _SAFEGUARD_SHARE)
        self._rescans = _Timer(self._rescan, self._hints.scan_wanted, seconds, share)
        self._retries = _Timer(self._retry, self.retry_wanted)
        period = coverage.begin_period(store, max(started, head), polling=polling)
        self.heartbeat, self.period = period.until, period

    @property
    def is_quiet(self) -> bool:
        """Whether nothing needs a step before the next heartbeat does."""
        return not (self._polling or self._dirty or self._hints.scan_wanted.is_set() or self.retry_wanted.is_set())

    def has_work(self, now: float) -> bool:
        return bool(self._dirty) or self._rescans.is_due(now) or self._retries.is_due(now)

    def step(self) -> None:
        """Do whatever is due. If nothing is, this only looks at the directory, and runs no query."""
        if self._hints.died:
            raise Outdated
        if self.has_work(time.monotonic()):
            # The thread's connection may have broken while it was idle.
            connection.close_if_unusable_or_obsolete()
            self._rescans.run_if_due()
            if settled := self._dirty.take_settled(time.monotonic()):
                self._sync(without_own_writes(self._store, settled), wait_for=_just_emptied)
            self._retries.run_if_due()
        if self._store.directory.identity() != self._identity:
            raise Outdated
        self.heartbeat = versions.now()

    def finish(self) -> None:
        """Record the edits that have yet to settle, close the session, and remove the displaced files."""
        connection.close_if_unusable_or_obsolete()
        self._sync(self._dirty.take_all())
        self.heartbeat = versions.now()
        self.close()
        tidy_up(self._store, self._checkpoint)

    def close(self) -> None:
        """End the period of coverage, and stop receiving events. It is safe to repeat."""
        self._hints.stop()
        period, self.period = self.period, None
        if period:
            with suppress(DatabaseError, InterfaceError, Unavailable):
                connection.close_if_unusable_or_obsolete()
                coverage.end_period(period, self.heartbeat)

    def _checkpoint(self) -> None:
        """End long work when the process is told to stop. The next start finds what is left."""
        if self._stopping.is_set():
            raise Interrupted

    def _sync(self, paths: set[str], wait_for: WaitCondition | None = None) -> None:
        sync_paths(self._store, paths, Source.WATCHER, wait_for=wait_for, checkpoint=self._checkpoint)

    def _rescan(self) -> None:
        self._dirty.mark(find_suspects(self._store), time.monotonic())

    def _retry(self) -> None:
        # A file that has changed meanwhile is left to settle; an event or a scan brings it back.
        paths = unfinished_paths(self._store, past_grace=True)
        self._sync(paths, wait_for=lambda state: True)


def _just_emptied(state: PathState) -> bool:
    """Return whether the file was truncated so recently that its event may not have arrived yet."""
    file = state.file
    return file is not None and not file.data and 0 <= time.time() - file.status.st_ctime < SETTLE_SECONDS * 0.8
