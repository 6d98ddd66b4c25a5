"""A thread for background work that outlives failures, a database restart among them."""

import logging
import threading
from collections.abc import Callable

from django.db import InterfaceError, OperationalError, connection

from memory.errors import PastviewError

logger = logging.getLogger(__name__)


class Worker(threading.Thread):
    """Calls `task` until `stopping` is set, with a pause after each call."""

    def __init__(self, name: str, task: Callable[[], None], stopping: threading.Event, pause: float = 0.5) -> None:
        super().__init__(name=name, daemon=True)
        self._task, self._stopping, self._pause = task, stopping, pause

    def run(self) -> None:
        last_failure = ""
        while not self._stopping.is_set():
            try:
                self._task()
                last_failure = ""
            except Exception as error:
                if repr(error) != last_failure and not self._stopping.is_set():
                    cause = str(error).partition("\n")[0]
                    expected = isinstance(error, PastviewError | OperationalError | InterfaceError)
                    logger.warning("%s is interrupted and will go on: %s", self.name, cause, exc_info=not expected)
                last_failure = repr(error)
                # This also gives up the advisory locks, so that another process can lead.
                connection.close()
            self._stopping.wait(self._pause)
        connection.close()
