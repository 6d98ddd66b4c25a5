"""Runs a job's backlog in a child process. In the server, pure Python would take the interpreter lock from requests."""

import logging
import os
import subprocess
import sys
import threading
from contextlib import suppress

from memory.core import heap
from memory.jobs.runner import current_job

logger = logging.getLogger(__name__)


class ChildProcess:
    """Runs a module as a process with the given `niceness`, at most one at a time. It ends when this process does."""

    def __init__(self, module: str, *, niceness: int) -> None:
        self._module, self._niceness = module, niceness
        self._lock = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None

    @property
    def is_running(self) -> bool:
        return self._child is not None and self._child.poll() is None

    def delegate(self, *arguments: str) -> bool:
        """Start the process unless it is running. Return False if the calling job must do the next step itself.

        It returns False once after each process that fails, so the work advances even if every process fails.
        """
        with self._lock:
            if current_job().stopping.is_set() or self.is_running:
                return True
            if self._child and self._child.returncode:
                self._child = None
                return False
            heap.malloc_trim()
            # -P keeps a folder named `memory` or `console` in the working directory from being imported.
            command = [sys.executable, "-P", "-m", "memory.jobs.child_main", self._module, *arguments]
            try:
                self._child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
            except OSError as error:
                logger.warning("The job %s could not start a process: %s", current_job().name, error)
                return False
            threading.Thread(target=_reap, args=[self._child], daemon=True).start()
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, self._child.pid, self._niceness)
            return True

    def stop(self) -> None:
        with self._lock:
            if self._child:
                self._child.terminate()
                self._child.wait()


def _reap(child: subprocess.Popen[bytes]) -> None:
    """Wait for the child to end, and then close its pipe."""
    with child:
        child.wait()
