"""The jobs that run the checks. They follow the ledger, and add nothing to a write."""

from memory.db.locks import JobKey
from memory.findings.follower import check_some, drop_erased, stores_behind
from memory.findings.judging import judge_some
from memory.jobs.registry import job
from memory.ledger.stores import all_stores
from memory.llm import chat


@job("findings", every=1, leader_lock=JobKey.FINDINGS, long_running=True)
def run_checks() -> bool:
    """Check some revisions of each store, so that one store's backlog or failure does not hold up the others."""
    stores, failure = stores_behind(list(all_stores())), None
    for store in stores:
        try:
            check_some(store)
        except Exception as error:
            failure = error
    if failure:
        raise failure
    return bool(stores and stores_behind(stores))


@job("findings-cleaning", every=60, leader_lock=JobKey.FINDINGS_CLEANING, long_running=True)
def clean_findings() -> None:
    """Finish what an interrupted pruning or forgetting left in the findings."""
    for store in all_stores():
        drop_erased(store)


@job(
    "findings-judging",
    every=60,
    leader_lock=JobKey.FINDINGS_JUDGING,
    long_running=True,
    enabled=lambda: chat.model_name() is not None,
)
def judge_pairs() -> bool:
    """Ask the chat model about some pairs of each store that allows it. A failure in one does not stop the rest."""
    is_more_waiting, failure = False, None
    for store in all_stores().filter(judge_pairs_with_model=True):
        try:
            is_more_waiting |= judge_some(store)
        except Exception as error:
            failure = error
    if failure:
        raise failure
    return is_more_waiting
