"""Watches all stores with one database connection for their leader locks, and a pool of threads for their work.

The job's own thread touches no file and waits for no lock, so a slow or stuck store delays no other.
"""

import time
from contextlib import suppress

from django.db import DatabaseError, IntegrityError, connection

from memory.core.errors import PastviewError
from memory.db.locks import LockSpace, release_leadership, try_acquire_leaderships
from memory.jobs.runner import JobState, JobThread
from memory.ledger import coverage
from memory.ledger.progress import no_progress
from memory.ledger.stores import all_stores
from memory.ledger.worktree.scan import SETTLE_SECONDS, Interrupted
from memory.watcher import queries
from memory.watcher.events import EventSource
from memory.watcher.pool import Pool, Priority
from memory.watcher.session import Outdated, WatchSession

_TICK_SECONDS = 0.05
# A file is read only when it has settled for this long, so a longer tick while nothing happens delays no edit.
_IDLE_TICK_SECONDS = SETTLE_SECONDS
# A store's start-up scan can be far longer than any later step, and is safe to abandon.
_FIRST_SCAN_STOP_SECONDS = 2


class _Watch(JobState):
    """This process's state for one store, whether or not it leads. While `busy`, only the pool changes its session."""

    def __init__(self, thread: JobThread, events: EventSource, active: set["_Watch"], store_id: int, name: str) -> None:
        super().__init__(thread.job, store_id, name)
        self._thread, self._events, self._active = thread, events, active
        self.session: WatchSession | None = None
        self.busy = self.has_lock = False
        self.must_close = False
        """Whether the session has lost its lock, its store or its settings."""
        self.has_failed = False
        """Whether the last session failed, so that another process should get a chance to lead."""

    def work(self) -> None:
        """Start the session, take its next step, or end it. This runs in the pool."""
        try:
            if not self._advance():
                self._close()
        except (Outdated, Interrupted):
            self._close()
        except Exception as error:
            if not isinstance(error, PastviewError):
                connection.close()
            self._close()
            if not (self._thread.stopping.is_set() or self._store_was_removed(error)):
                self.record_failure(error)
            self.has_failed = True
        finally:
            if self.session and not self.session.is_quiet:
                self._active.add(self)
            self.busy = False

    def _store_was_removed(self, error: Exception) -> bool:
        """Return whether the error came from adding a row for a store that had just been removed."""
        with suppress(DatabaseError):
            return isinstance(error, IntegrityError) and not all_stores().filter(id=self.store_id).exists()
        return False

    def request_close(self) -> None:
        self.must_close = True
        self._active.add(self)

    def _advance(self) -> bool:
        """Do the session's next piece of work, and return whether the session goes on."""
        if self.must_close:
            return False
        if self._thread.stopping.is_set():
            if self.session:
                self.session.finish()
            return False
        if self.session:
            self.session.step()
            return True
        connection.close_if_unusable_or_obsolete()
        if (store := all_stores().filter(id=self.store_id).first()) is None:
            return False
        report = self._thread.runner.progress
        self.in_run, self.session = True, WatchSession(store, self._thread.stopping, lambda: self._active.add(self))
        self.session.start(self._events, report(f"Scanning {store.name}") if report else no_progress)
        self.record_success()
        return True

    def _close(self) -> None:
        session, self.session, self.in_run = self.session, None, False
        if session:
            session.close()


class Watcher:
    """Leads each store that no other process leads, and hands the pool whatever work is due in it."""

    def __init__(self, thread: JobThread) -> None:
        self._thread, self._pool, self._events = thread, Pool(), EventSource()
        self._watches: dict[int, _Watch] = {}
        self._active: set[_Watch] = set()
        """The watches that may need a step before their next heartbeat. Only these are looked at in each tick."""
        self._heartbeat_due_at = 0.0
        self._has_new_heartbeats = False

    def run(self) -> None:
        """Watch the stores until the job is told to stop."""
        round_due_at = 0.0
        try:
            while not self._thread.stopping.is_set():
                self._pool.resize()
                if (now := time.monotonic()) >= round_due_at:
                    round_due_at = now + self._thread.job.every
                    self._do_round()
                self._submit_steps()
                tick = _TICK_SECONDS if self._active or self._pool.has_queue else _IDLE_TICK_SECONDS
                self._thread.stopping.wait(min(tick, round_due_at - time.monotonic()))
        finally:
            self._finish()

    def _do_round(self) -> None:
        """Run the statements that concern all stores."""
        try:
            self._follow_stores()
            self._take_locks()
            self._request_retries()
            self._save_heartbeats()
            self._request_heartbeats()
            self._thread.record_success()
        except Exception as error:
            # The locks last only as long as the connection.
            for watch in self._watches.values():
                watch.has_lock = False
                watch.request_close()
            connection.close()
            if not self._thread.stopping.is_set():
                self._thread.record_failure(error)

    def _follow_stores(self) -> None:
        """Add the new stores, and drop the removed ones once their sessions have ended."""
        names = queries.store_names()
        for store_id in sorted(names.keys() - self._watches.keys()):
            self._watches[store_id] = _Watch(self._thread, self._events, self._active, store_id, names[store_id])
        for store_id in self._watches.keys() - names.keys():
            watch = self._watches[store_id]
            watch.request_close()
            if not watch.busy and not watch.session:
                self._release_lock(watch)
                del self._watches[store_id]
        self._thread.store_states = [self._watches[store_id] for store_id in names]

    def _take_locks(self) -> None:
        """Start a session for each store that has none, if this process has or gets its lock."""
        unwatched = [watch for watch in self._watches.values() if not watch.busy and not watch.session]
        taken = try_acquire_leaderships(LockSpace.WATCHER, [w.store_id for w in unwatched if not w.has_lock])
        for watch in unwatched:
            watch.has_lock |= watch.store_id in taken
            watch.record_leadership(watch.has_lock)
            if watch.has_failed:
                watch.has_failed = False
                self._release_lock(watch)
            elif watch.has_lock:
                watch.must_close = False
                self._submit(watch, Priority.START)

    def _release_lock(self, watch: _Watch) -> None:
        if watch.has_lock:
            watch.has_lock = False
            release_leadership(LockSpace.WATCHER, watch.store_id)

    def _request_retries(self) -> None:
        for store_id in queries.unfinished_stores() & self._watches.keys():
            if session := self._watches[store_id].session:
                session.retry_wanted.set()
                self._active.add(self._watches[store_id])

    def _save_heartbeats(self) -> None:
        """Extend the periods of the sessions that took a step, unless the settings of their stores have changed."""
        if not self._has_new_heartbeats:
            return
        self._has_new_heartbeats = False
        sessions = [(watch, session) for watch in self._watches.values() if (session := watch.session)]
        settings, heartbeats = queries.store_settings() if sessions else {}, {}
        for watch, session in sessions:
            if period := session.period:
                if settings.get(watch.store_id) != session.settings:
                    watch.request_close()
                elif not watch.must_close:
                    heartbeats[period.id] = session.heartbeat
        coverage.extend_periods(heartbeats)

    def _request_heartbeats(self) -> None:
        """Have every session take a step, if that is due. The next round saves the heartbeats of those that did."""
        if (now := time.monotonic()) >= self._heartbeat_due_at:
            self._heartbeat_due_at, self._has_new_heartbeats = now + coverage.HEARTBEAT_SECONDS - _TICK_SECONDS, True
            for watch in self._watches.values():
                if not watch.busy and watch.session:
                    self._submit(watch, Priority.HEARTBEAT)

    def _submit_steps(self) -> None:
        """Give a step to each active watch that has work now, and keep those active that may have some later."""
        now = time.monotonic()
        for watch in self._active.copy():
            # Remove it first. An event that arrives during the tests below then makes it active again.
            self._active.discard(watch)
            if watch.busy:
                self._active.add(watch)
                # Its event may be waiting behind its own heartbeat.
                self._pool.hurry(Priority.EDIT)
            elif (session := watch.session) and (watch.must_close or not session.is_quiet):
                self._active.add(watch)
                if watch.must_close or session.has_work(now):
                    self._submit(watch)

    def _submit(self, watch: _Watch, priority: Priority = Priority.EDIT) -> None:
        watch.busy = True
        self._pool.submit(watch.work, priority)

    def _finish(self) -> None:
        """End all sessions, and wait for them, except for a start-up scan that takes long."""
        abandon_at = time.monotonic() + _FIRST_SCAN_STOP_SECONDS
        while left := [watch for watch in self._watches.values() if watch.busy or watch.session]:
            if time.monotonic() > abandon_at and not any(watch.has_run.is_set() for watch in left):
                break
            for watch in left:
                if not watch.busy and watch.session:
                    watch.must_close |= not self._thread.stopping.is_set()
                    self._submit(watch)
            # If no thread can be added, those that exist do the work.
            with suppress(RuntimeError):
                self._pool.resize()
            time.sleep(_TICK_SECONDS / 5)
        self._pool.close()
        self._events.close()
        self._thread.store_states = []
