"""Indexes a large backlog in a child process. Indexing is pure Python, and would hold the server's interpreter lock."""

import logging
import os
import subprocess
import sys
import threading
from contextlib import suppress

import django
from django.conf import settings

from memory.core import heap

logger = logging.getLogger(__name__)

_NICENESS = 10


class IndexProcess:
    """Runs at most one child at a time. Other stores with a backlog wait their turn."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._child: subprocess.Popen[bytes] | None = None

    def delegate(self, store_name: str, stopping: threading.Event) -> bool:
        """Start a child for the store unless one is running. Return False if the caller must index the store itself.

        That happens once after each child that fails, so the index advances even if all of them do.
        """
        with self._lock:
            if stopping.is_set() or (self._child and self._child.poll() is None):
                return True
            if self._child and self._child.returncode:
                self._child = None
                return False
            heap.malloc_trim()
            # -P keeps a folder named `memory` or `console` in the working directory from being imported.
            command = [sys.executable, "-P", "-m", __name__, store_name]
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
            if self._child:
                self._child.terminate()
                self._child.wait()


if __name__ == "__main__":
    # To stay small, the child loads only the apps that it needs.
    own_apps = ["memory.access", "memory.ledger", "memory.search"]
    settings.INSTALLED_APPS = [*own_apps, "django.contrib.auth", "django.contrib.contenttypes"]
    django.setup()
    from memory.ledger.read.views import head_of
    from memory.ledger.stores import get_store
    from memory.search.index.indexer import catch_up

    main = get_store(sys.argv[1]).main
    catch_up(main, head_of(main))
