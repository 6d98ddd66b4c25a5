"""The background jobs of releases."""

from contextlib import suppress

from memory.core.errors import PastviewError
from memory.db.locks import JobKey
from memory.jobs.registry import job
from memory.ledger.stores import all_stores
from memory.releases import queries
from memory.releases.deploy.canary import watch_canary
from memory.releases.deploy.candidates import lock_candidate
from memory.releases.deploy.catch_up import settle, unsettled
from memory.releases.deploy.preview_branch import remove_unused_copies, unused_copies
from memory.releases.deploy.shadow import compare_reads, under_way
from memory.releases.llm import remove_expired_answers
from memory.releases.models import UNDER_WAY
from memory.releases.runs import work_off


@job("releases", every=1, leader_lock=JobKey.RELEASES)
def tend_releases() -> None:
    """Check canaries, compare shadow reads, finish interrupted releases, and remove unused preview branches."""
    if not queries.any_release_has_work():
        return
    for store in all_stores().filter(candidate__stage__in=UNDER_WAY):
        watch_canary(store)
        # A preview branch that can't follow main has paused its canary, and must not delay the other stores.
        with suppress(PastviewError):
            if candidate := under_way(store):
                compare_reads(candidate)
    for candidate in unsettled():
        with suppress(PastviewError), lock_candidate(candidate):
            settle(candidate)
    for store in all_stores().filter(id__in=unused_copies().values("store")):
        remove_unused_copies(store)


@job("replays", every=1, leader_lock=JobKey.REPLAYS, long_running=True)
def run_replays() -> None:
    """Execute the queued replays and generator runs. One that a shutdown interrupts resumes at the next start."""
    if queries.any_run_waits():
        work_off()


@job("cached-answers", every=3600)
def expire_cached_answers() -> None:
    remove_expired_answers()
