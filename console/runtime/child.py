"""Sets up each child process of the supervisor, and ends it if the supervisor dies."""

import logging
import os
import sys
import threading
import time
from multiprocessing import current_process
from multiprocessing.connection import wait
from typing import Any

import django
from django.apps import apps
from django.conf import settings
from django.utils.module_loading import import_string

from console.database.embedded import embedded_server
from console.runtime import signals
from console.runtime.shared import Shared

logger = logging.getLogger(__name__)

# Nobody is left to end a child whose supervisor has died, so it does not wait long for its own work.
_ORPHAN_SECONDS = 10


def run_child(function: str, shared: Shared, *arguments: Any) -> None:
    """Call the function with this dotted name. It must return once `signals.stopping` is set."""
    # The child of a fork has all this already. A spawned child starts from nothing.
    if not apps.ready:
        django.setup()
    database = embedded_server(settings.HOME)
    database.forget_parent()
    signals.stop_when_terminated()
    shared.lifeline[1].close()
    threading.Thread(target=_stop_when_orphaned, args=[shared], name="Lifeline", daemon=True).start()
    try:
        if not settings.DATABASE_URL:
            database.keep_running()
        import_string(function)(shared, *arguments)
    except Exception:
        logger.exception("The %s failed", current_process().name)
        sys.exit(1)
    finally:
        database.leave()


def _stop_when_orphaned(shared: Shared) -> None:
    wait([shared.lifeline[0]])
    signals.stopping.set()
    time.sleep(_ORPHAN_SECONDS)
    try:
        embedded_server(settings.HOME).leave()
    finally:
        os._exit(1)
