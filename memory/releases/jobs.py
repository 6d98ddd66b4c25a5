"""Background threads for releases."""

import threading
from contextlib import suppress

from memory.core.errors import PastviewError
from memory.db.locks import Job
from memory.jobs.runner import Worker
from memory.ledger.stores import all_stores
from memory.releases.deploy.canary import watch_canary
from memory.releases.deploy.candidates import lock_candidate
from memory.releases.deploy.catch_up import settle, unsettled
from memory.releases.deploy.preview_branch import remove_unused_copies, unused_copies
from memory.releases.deploy.shadow import compare_reads, under_way
from memory.releases.models import UNDER_WAY
from memory.releases.runs import work_off


def tend_releases() -> None:
    for store in all_stores().filter(candidate__stage__in=UNDER_WAY):
        watch_canary(store)
        # A copy that can't follow has paused its canary, and must not hold up the other stores.
        with suppress(PastviewError):
            if candidate := under_way(store):
                compare_reads(candidate)
    for candidate in unsettled():
        with suppress(PastviewError), lock_candidate(candidate):
            settle(candidate)
    for store in all_stores().filter(id__in=unused_copies().values("store")):
        remove_unused_copies(store)


def start_release_workers(stopping: threading.Event) -> None:
    """They are never joined: a run that is cut off goes on at the next start."""
    Worker("Replaying", work_off, stopping, 1, leads=Job.REPLAYS).start()
    Worker("Watching the release", tend_releases, stopping, 1, leads=Job.RELEASES).start()
