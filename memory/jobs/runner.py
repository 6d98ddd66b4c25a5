"""Runs jobs in threads that survive failures, such as a restart of the database."""

import logging
import os
import threading
import traceback
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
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
        self._threads: dict[str, JobThread] = {}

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
                thread = JobThread(self, job)
                thread.start()
                self._threads[job.name] = thread
            yield self
        finally:
            self._stop(jobs)

    def _stop(self, jobs: Collection[Job]) -> None:
        stopped = [self._threads.pop(job.name) for job in jobs if job.name in self._threads]
        for thread in stopped:
            thread.stopping.set()
            thread.job.on_stop()
        for thread in stopped:
            timeout = thread.job.stop_timeout
            thread.join(timeout if thread.has_run.is_set() else min(timeout, _FIRST_RUN_STOP_SECONDS))


class JobState:
    """How one job, or its work on one store, is going in this process."""

    def __init__(self, job: Job, store_id: int = NO_STORE, store_name: str = "") -> None:
        self.job, self.store_id, self.store_name = job, store_id, store_name
        self.has_run = threading.Event()
        self.status: dict[str, Any] = {}
        """The columns of `JobStatus` that this process has values for. The job `status` saves them."""
        self.in_run = False
        self.leads: bool | None = None
        """Whether this process got the leader lock when it last tried."""
        self._logged_error = ""

    def record_leadership(self, leads: bool) -> None:
        if leads and not self.leads:
            logger.info("This process leads", extra={"fields": {"job": self.job.name, "store": self.store_name}})
        self.leads = leads

    def record_success(self) -> None:
        """Record that the job works. A job whose run never ends calls this itself."""
        self.status |= {"last_run_at": timezone.now(), "failures": 0}
        self._logged_error = ""
        self.has_run.set()

    def record_failure(self, error: Exception) -> None:
        """Record that the job failed, and log the error unless it is the same as the last."""
        now, failures = timezone.now(), self.status.get("failures", 0) + 1
        self.status |= {"last_run_at": now, "last_error_at": now, "last_error": _describe(error), "failures": failures}
        self.has_run.set()
        if repr(error) == self._logged_error:
            return
        self._logged_error = repr(error)
        name = f"{self.job.name} of {self.store_name}" if self.store_name else self.job.name
        if isinstance(error, PastviewError | OperationalError | InterfaceError):
            logger.warning("The job %s failed and will be retried: %s", name, str(error).partition("\n")[0])
        else:
            logger.error("The job %s failed and will be retried", name, exc_info=error)


class JobThread(JobState, threading.Thread):
    """The thread that runs one job, until `stopping` is set."""

    def __init__(self, runner: Runner, job: Job) -> None:
        threading.Thread.__init__(self, name=job.name, daemon=True)
        JobState.__init__(self, job)
        self.runner, self.stopping = runner, threading.Event()
        self.store_states: list[JobState] = []
        """A job that has a leader and a status for each store lists them here."""
        self._locking_connection: object = None

    def run(self) -> None:
        while not self.stopping.is_set():
            if not self._run_once():
                if self.job.every >= _IDLE_SECONDS and not self.leads:
                    connection.close()
                self.stopping.wait(self.job.every)
        connection.close()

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
                self.record_failure(error)
            connection.close()
        finally:
            self.in_run = False
        return False

    def _acquire_leadership(self) -> bool:
        lock = self.job.leader_lock
        # The lock lasts exactly as long as the connection that took it.
        if lock is None or (connection.connection and connection.connection is self._locking_connection):
            return True
        space, key = (LockSpace.JOB, lock.value) if isinstance(lock, JobKey) else (lock, NO_STORE)
        leads = try_acquire_leadership(space, key)
        self._locking_connection = connection.connection if leads else None
        self.record_leadership(leads)
        return leads


def current_job() -> JobThread:
    """Return the thread of the calling job, which has its `stopping` event and its runner."""
    return cast(JobThread, threading.current_thread())


def _describe(error: Exception) -> str:
    """Return the error's type and the function that raised it. The message is left out, since it can quote secrets."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    places = [f"{frame.f_globals.get('__name__')}.{frame.f_code.co_name}" for frame in frames]
    *_, place = (place for place in places if place.startswith(("memory.", "console.")))
    cause = f" ({os.strerror(error.errno)})" if isinstance(error, OSError) and isinstance(error.errno, int) else ""
    return f"{type(error).__name__}{cause} in {place}"
