"""Runs jobs in threads that survive failures, such as a restart of the database."""

import logging
import os
import threading
import traceback
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, cast

from django.db import InterfaceError, OperationalError, connection
from django.utils import timezone

from memory.core.errors import PastviewError
from memory.db.locks import JobKey, LockSpace, try_acquire_leadership
from memory.jobs.models import NO_STORE, JobStatus
from memory.jobs.registry import Job, Part, all_jobs

logger = logging.getLogger(__name__)

# A first run can be far longer than the rest, such as the scan of a new store, and is safe to abandon.
_FIRST_RUN_STOP_SECONDS = 2
# A job that pauses for this long closes its database connection meanwhile, unless it holds a leader lock.
_IDLE_SECONDS = 60


class Runner:
    """The job threads of one process."""

    def __init__(
        self, parts: Collection[Part], progress: Callable[[str], Callable[[int, int], None]] | None = None
    ) -> None:
        """Prepare to run the jobs of `parts`. `progress` takes a label, and returns a progress callback for it."""
        self.parts, self.progress = parts, progress
        self._threads: dict[tuple[str, int], JobThread] = {}

    def threads(self, name: str | None = None) -> list["JobThread"]:
        return [thread for _, thread in sorted(self._threads.copy().items()) if name in (None, thread.job.name)]

    def running_parts(self, *, early: bool) -> AbstractContextManager["Runner"]:
        """Run this process's jobs whose `Job.early` equals `early`, until the `with` block ends."""
        jobs = [job for job in all_jobs().values() if job.early == early and set(job.parts) & set(self.parts)]
        jobs = [job for job in jobs if not job.in_web_workers]
        # Otherwise a job that has been switched off would be reported as overdue for ever.
        JobStatus.objects.filter(name__in=[job.name for job in jobs if not job.enabled()]).delete()
        return self.running([job for job in jobs if job.enabled()])

    @contextmanager
    def running(self, jobs: Collection[Job]) -> Iterator["Runner"]:
        """Start a thread for each job, and stop the threads when the block ends."""
        try:
            for job in jobs:
                if job.per_store:
                    follow = partial(self._follow_stores, job, job.per_store)
                    follow()
                    job = replace(job, function=follow, leader_lock=None, long_running=False)
                self._start(JobThread(self, job))
            yield self
        finally:
            # The threads without a store go first, so that none of them starts one for a new store meanwhile.
            self._stop(thread for job in jobs for thread in self.threads(job.name) if thread.store_id == NO_STORE)
            self._stop(thread for job in jobs for thread in self.threads(job.name))

    def _follow_stores(self, job: Job, stores: Callable[[], dict[int, str]]) -> None:
        """Start a thread for each new store, and stop those of removed stores."""
        names, known = stores(), {thread.store_id for thread in self.threads(job.name)} - {NO_STORE}
        for store_id in known - names.keys():
            self._threads.pop((job.name, store_id)).stopping.set()
        for store_id in names.keys() - known:
            self._start(JobThread(self, job, store_id, names[store_id]))

    def _start(self, thread: "JobThread") -> None:
        thread.start()
        self._threads[thread.job.name, thread.store_id] = thread

    def _stop(self, threads: Iterable["JobThread"]) -> None:
        stopped = [self._threads.pop((thread.job.name, thread.store_id)) for thread in threads]
        for thread in stopped:
            thread.stopping.set()
            thread.job.on_stop()
        for thread in stopped:
            timeout = thread.job.stop_timeout
            thread.join(timeout if thread.has_run.is_set() else min(timeout, _FIRST_RUN_STOP_SECONDS))


class JobThread(threading.Thread):
    """The thread that runs one job, or one job for one store, until `stopping` is set."""

    def __init__(self, runner: Runner, job: Job, store_id: int = NO_STORE, store_name: str = "") -> None:
        super().__init__(name=f"{job.name} of {store_name}" if store_name else job.name, daemon=True)
        self.runner, self.job, self.store_id, self._store_name = runner, job, store_id, store_name
        self.stopping, self.has_run = threading.Event(), threading.Event()
        self.status: dict[str, Any] = {}
        """The columns of `JobStatus` that this thread has values for. The job `status` saves them."""
        self.in_run = False
        self.leads: bool | None = None
        """Whether this thread got the leader lock when it last tried."""
        self._locking_connection: object = None
        self._logged_error = ""

    def run(self) -> None:
        while not self.stopping.is_set():
            if not self._run_once():
                if self.job.every >= _IDLE_SECONDS and not self.leads:
                    connection.close()
                self.stopping.wait(self.job.every)
        connection.close()

    def record_success(self) -> None:
        """Record that the job works. A job whose run never ends calls this itself."""
        self.status |= {"last_run_at": timezone.now(), "failures": 0}
        self._logged_error = ""
        self.has_run.set()

    def _run_once(self) -> bool:
        """Run the job if this process should. Return whether more work is waiting."""
        try:
            if not self.job.can_run():
                # Closing the connection releases its advisory locks, so that another process can lead.
                connection.close()
            elif self._acquire_leadership():
                self.in_run = True
                more_waiting = self.job.function()
                self.record_success()
                return bool(more_waiting)
        except Exception as error:
            if not self.stopping.is_set():
                self._record_failure(error)
            connection.close()
        finally:
            self.in_run = False
        return False

    def _acquire_leadership(self) -> bool:
        lock = self.job.leader_lock
        # The lock lasts exactly as long as the connection that took it.
        if lock is None or (connection.connection and connection.connection is self._locking_connection):
            return True
        space, key = (LockSpace.JOB, lock.value) if isinstance(lock, JobKey) else (lock, self.store_id)
        led_before, self.leads = self.leads, try_acquire_leadership(space, key)
        self._locking_connection = connection.connection if self.leads else None
        if self.leads and not led_before:
            logger.info("This process leads", extra={"fields": {"job": self.job.name, "store": self._store_name}})
        return self.leads

    def _record_failure(self, error: Exception) -> None:
        now, failures = timezone.now(), self.status.get("failures", 0) + 1
        self.status |= {"last_run_at": now, "last_error_at": now, "last_error": _describe(error), "failures": failures}
        self.has_run.set()
        if repr(error) == self._logged_error:
            return
        self._logged_error = repr(error)
        if isinstance(error, PastviewError | OperationalError | InterfaceError):
            logger.warning("The job %s failed and will be retried: %s", self.name, str(error).partition("\n")[0])
        else:
            logger.error("The job %s failed and will be retried", self.name, exc_info=error)


def current_job() -> JobThread:
    """Return the thread of the calling job, which has its store, its `stopping` event and its runner."""
    return cast(JobThread, threading.current_thread())


def _describe(error: Exception) -> str:
    """Return the error's type and the function that raised it. The message is left out, since it can quote secrets."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    places = [f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}" for frame in frames]
    *_, place = (place for place in places if place.startswith(("memory.", "console.")))
    cause = f" ({os.strerror(error.errno)})" if isinstance(error, OSError) and isinstance(error.errno, int) else ""
    return f"{type(error).__name__}{cause} in {place}"
