"""Watches one store, until the process stops or the store's settings or directory change."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from django.conf import settings
from django.db import DatabaseError

from memory.access.roles import Source
from memory.ledger import coverage
from memory.ledger.models import Store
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
from memory.watcher.events import Hints

_TICK_SECONDS = 0.05
_RETRY_SECONDS = 0.5
_RESCAN_SECONDS = 60.0
_POLL_SECONDS = 1.0
# Scans and retries are spaced so that they take at most this share of the time.
_BUSY_SHARE = 0.2


class _Timer:
    """Runs a task at intervals, and less often if it would take more than its share of the time."""

    def __init__(self, seconds: float, task: Callable[[], None]) -> None:
        self._seconds, self._task = seconds, task
        self._rested_at = time.monotonic()
        self._due_at = self._rested_at + seconds

    def run_if_due(self, *, wanted: bool = False) -> None:
        started = time.monotonic()
        if started >= (self._rested_at if wanted else self._due_at):
            self._task()
            self._rested_at = started + (time.monotonic() - started) / _BUSY_SHARE
            self._due_at = max(self._rested_at, started + self._seconds)


class _Outdated(Exception):
    """The store's settings or its directory were replaced, so the session must start again."""


class WatchSession:
    def __init__(self, store: Store, stopping: threading.Event) -> None:
        self._store, self._stopping = store, stopping
        self._dirty = DirtyPaths()
        self._hints = Hints(store.directory, self._dirty)
        self._settings, self._identity = _settings(store), store.directory.identity()

    def run(self, progress: Progress, on_caught_up: Callable[[], None]) -> None:
        """Scan the store, call `on_caught_up`, and then record changes. The caller must be the store's leader."""
        store = self._store
        coverage.end_periods(store)
        # Events are collected from before the scan, so nothing falls between the two.
        polling = settings.WATCH_BY_POLLING or self._identity is None or not self._hints.start()
        try:
            started = versions.now()
            first_scan(store, progress)
            head = scan(store, progress=progress, checkpoint=self._checkpoint)
            finish_switch(store, progress)
            self._period = coverage.begin_period(store, max(started, head), polling=polling)
            on_caught_up()
            try:
                self._watch(_POLL_SECONDS if polling else _RESCAN_SECONDS)
            except _Outdated:
                return
            finally:
                with suppress(DatabaseError):
                    coverage.end_periods(store)
        except Interrupted:
            return
        finally:
            self._hints.stop()
        tidy_up(store, self._checkpoint)

    def _checkpoint(self) -> None:
        """End long work when the process is told to stop. The next start finds what is left."""
        if self._stopping.is_set():
            raise Interrupted

    def _sync(self, paths: set[str], wait_for: WaitCondition | None = None) -> None:
        sync_paths(self._store, paths, Source.WATCHER, wait_for=wait_for, checkpoint=self._checkpoint)

    def _watch(self, rescan_seconds: float) -> None:
        rescan = _Timer(rescan_seconds, self._rescan)
        chores = [_Timer(_RETRY_SECONDS, self._retry), _Timer(coverage.HEARTBEAT_SECONDS, self._heartbeat)]
        while not self._stopping.wait(_TICK_SECONDS):
            if self._hints.died:
                raise _Outdated
            rescan.run_if_due(wanted=self._hints.scan_wanted.is_set())
            settled = self._dirty.take_settled(time.monotonic())
            self._sync(without_own_writes(self._store, settled), wait_for=_just_emptied)
            for chore in chores:
                chore.run_if_due()
        self._sync(self._dirty.take_all())
        coverage.extend_period(self._period)

    def _rescan(self) -> None:
        self._hints.scan_wanted.clear()
        self._dirty.mark(find_suspects(self._store), time.monotonic())

    def _retry(self) -> None:
        # A file that has changed meanwhile is left to settle; an event or a scan brings it back.
        paths = unfinished_paths(self._store, past_grace=True)
        self._sync(paths, wait_for=lambda state: True)

    def _heartbeat(self) -> None:
        store = self._store
        current = Store.objects.filter(id=store.id).first()
        if current is None or _settings(current) != self._settings:
            raise _Outdated
        if store.directory.identity() != self._identity:
            raise _Outdated
        coverage.extend_period(self._period)


def _just_emptied(state: PathState) -> bool:
    """Return whether the file was truncated so recently that its event may not have arrived yet."""
    file = state.file
    return file is not None and not file.data and 0 <= time.time() - file.status.st_ctime < SETTLE_SECONDS * 0.8


def _settings(store: Store) -> tuple[object, ...]:
    place = store.root, store.mode, store.lock_folder, store.patterns, store.excludes, store.skip_repositories
    return *place, store.protected_paths, store.protected_types, store.source_fields
