"""The jobs that run the checks. They follow the ledger, and add nothing to a write."""

import os
from collections.abc import Callable, Iterable

from memory.db.locks import JobKey
from memory.findings.follower import check_some, drop_erased, has_large_backlog, stores_behind
from memory.findings.judging import judge_some
from memory.jobs.child import ChildProcess
from memory.jobs.registry import job
from memory.ledger.models import Store
from memory.ledger.stores import all_stores
from memory.llm import chat

# It gives way to requests, but less than the indexer does, since a finding can be urgent.
_child = ChildProcess("memory.findings.process", niceness=5)


@job("findings", every=1, leader_lock=JobKey.FINDINGS, long_running=True, on_stop=_child.stop)
def follow_ledger() -> None:
    """Check the new revisions here if they are few, and otherwise leave all stores to the child process."""
    if _child.is_running or not (stores := stores_behind(list(all_stores()))):
        return
    if not (has_large_backlog(stores) and _child.delegate(str(os.getpid()))):
        _in_each(stores, check_some)


def run_checks() -> bool:
    """Check some revisions of each store, so that none holds up the others. Return whether more are waiting."""
    stores = stores_behind(list(all_stores()))
    _in_each(stores, check_some)
    return bool(stores and stores_behind(stores))


@job("findings-cleaning", every=60, leader_lock=JobKey.FINDINGS_CLEANING, long_running=True)
def clean_findings() -> None:
    """Finish what an interrupted pruning or forgetting left in the findings."""
    _in_each(all_stores(), drop_erased)


@job(
    "findings-judging",
    every=60,
    leader_lock=JobKey.FINDINGS_JUDGING,
    long_running=True,
    enabled=lambda: chat.model_name() is not None,
)
def judge_pairs() -> bool:
    """Ask the chat model about some pairs of each store that allows it."""
    return any(_in_each(all_stores().filter(judge_pairs_with_model=True), judge_some))


def _in_each(stores: Iterable[Store], work: Callable[[Store], object]) -> list[object]:
    """Return the results of `work` for each store. A failure in one is raised only after the others had their turn."""
    results, failure = [], None
    for store in stores:
        try:
            results.append(work(store))
        except Exception as error:
            failure = error
    if failure:
        raise failure
    return results
