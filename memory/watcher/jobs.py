"""The watcher job: a thread for each store, which records outside edits while this process leads it."""

import threading

from memory.db.locks import LockSpace
from memory.jobs.registry import Part, job
from memory.jobs.runner import Runner, current_job
from memory.ledger.models import Store
from memory.ledger.progress import no_progress
from memory.ledger.stores import all_stores
from memory.watcher.session import WatchSession


@job(
    "watcher",
    every=0.5,
    parts=[Part.WATCHER],
    leader_lock=LockSpace.WATCHER,
    per_store=lambda: dict(Store.objects.values_list("id", "name")),
    early=True,
    long_running=True,
    stop_timeout=threading.TIMEOUT_MAX,
)
def watch_store() -> None:
    thread = current_job()
    if store := all_stores().filter(id=thread.store_id).first():
        progress = thread.runner.progress(f"Scanning {store.name}") if thread.runner.progress else no_progress
        WatchSession(store, thread.stopping).run(progress, thread.record_success)


def caught_up(runner: Runner) -> bool:
    """Return whether each store has had its start-up scan: tried by this process, or done by another that leads it."""
    waiting = [thread for thread in runner.threads("watcher") if not thread.has_run.is_set()]
    if any(thread.leads is not False for thread in waiting):
        return False
    return not Store.objects.filter(id__in=[thread.store_id for thread in waiting], first_scan_version=None).exists()
