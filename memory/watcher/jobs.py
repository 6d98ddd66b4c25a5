"""The watcher job, which records the outside edits of the stores that this process leads."""

import threading

from memory.jobs.registry import Part, job
from memory.jobs.runner import Runner, current_job
from memory.ledger.models import Store
from memory.watcher.watcher import Watcher


@job("watcher", every=0.5, parts=[Part.WATCHER], early=True, long_running=True, stop_timeout=threading.TIMEOUT_MAX)
def watch_stores() -> None:
    Watcher(current_job()).run()


def caught_up(runner: Runner) -> bool:
    """Return whether each store has had its start-up scan: tried by this process, or done by another that leads it."""
    threads = runner.threads("watcher")
    if not all(thread.has_run.is_set() for thread in threads):
        return False
    waiting = [state for thread in threads for state in thread.store_states if not state.has_run.is_set()]
    if any(state.leads is not False for state in waiting):
        return False
    return not Store.objects.filter(id__in=[state.store_id for state in waiting], first_scan_version=None).exists()
