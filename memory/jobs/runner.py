"""A thread for background work that outlives failures, a database restart among them."""

import logging
import threading
from collections.abc import Callable

from django.db import InterfaceError, OperationalError, connection

from memory.core.errors import PastviewError
from memory.db.locks import Job, LockSpace, try_acquire_leadership

logger = logging.getLogger(__name__)


class Worker(threading.Thread):
    """Calls `task` until `stopping` is set, with a pause after each call. With `leads`, only in one process."""

    def __init__(
        self,
        name: str,
        task: Callable[[], None],
        stopping: threading.Event,
        pause: float = 0.5,
        *,
        leads: Job | None = None,
    ) -> None:
        super().__init__(name=name, daemon=True)
        self._task, self.stopping, self._pause, self._job = task, stopping, pause, leads
        self._leading = False

    def run(self) -> None:
        last_failure = ""
        while not self.stopping.is_set():
            try:
                if self._may_work():
                    self._task()
                last_failure = ""
            except Exception as error:
                if repr(error) != last_failure and not self.stopping.is_set():
                    self._report(error)
                last_failure, self._leading = repr(error), False
                # This also gives up the advisory locks, so that another process can lead.
                connection.close()
            self.stopping.wait(self._pause)
        connection.close()

    def _may_work(self) -> bool:
        if self._job and not self._leading and try_acquire_leadership(LockSpace.JOB, self._job):
            self._leading = True
            logger.info("This process leads", extra={"fields": {"job": self._job.name.lower()}})
        return self._leading or not self._job

    def _report(self, error: Exception) -> None:
        if isinstance(error, PastviewError | OperationalError | InterfaceError):
            logger.warning("%s is interrupted and will go on: %s", self.name, str(error).partition("\n")[0])
        else:
            logger.error("%s failed and will go on", self.name, exc_info=error)
