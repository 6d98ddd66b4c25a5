"""Indexing in a process beside the server, for backlogs that would slow its requests."""

import logging
import os
import subprocess
import sys
import threading
from contextlib import suppress

from memory.core import heap
from memory.ledger.models import Store

logger = logging.getLogger(__name__)

_NICENESS = 10


class IndexProcess:
    """At most one at a time; other stores with a backlog wait their turn."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None
        self._stopped = False

    def take(self, store: Store) -> bool:
        """False once after a run has failed, so that the caller makes progress in any case."""
        with self._lock:
            if self._stopped or (self._child and self._child.poll() is None):
                return True
            if self._child and self._child.returncode:
                self._child = None
                return False
            heap.malloc_trim()
            # -P keeps a folder named `memory` or `console` in the working directory from being imported.
            command = [sys.executable, "-P", "-m", "console.runtime.index_process", store.name]
            try:
                self._child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
            except OSError as error:
                logger.warning("The indexer could not start a process: %s", error)
                return False
            threading.Thread(target=self._child.wait, daemon=True).start()
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, self._child.pid, _NICENESS)
            return True

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            if self._child:
                self._child.terminate()
                self._child.wait()
