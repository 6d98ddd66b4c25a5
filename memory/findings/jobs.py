"""The jobs that run the checks. They follow the ledger, and add nothing to a write."""

from memory.db.locks import JobKey
from memory.findings.runner import queries
from memory.findings.runner.cleaning import drop_erased
from memory.findings.runner.follower import check_some, has_large_backlog, stores_behind
from memory.findings.runner.scheduling import Backlog
from memory.findings.statements.judging import judge_some
from memory.jobs.child import ChildProcess
from memory.jobs.each import in_each
from memory.jobs.registry import job
from memory.ledger.stores import all_stores, stores_by_ids
from memory.llm import chat

# It starts at this priority, and lowers its own once it has loaded.
_child = ChildProcess("memory.findings.runner.process", niceness=5)
_backlog = Backlog()


@job("findings", every=1, leader_lock=JobKey.FINDINGS, long_running=True, on_stop=_child.stop)
def follow_ledger() -> None:
    """Check the new revisions here if they are few, and otherwise leave them to the child process."""
    _backlog.refresh()
    if _child.is_running:
        # A lone write must not wait for the child, which may be slow at another store's backlog.
        if (stores := _backlog.newly_due) and not has_large_backlog(stores):
            in_each(stores, check_some)
    elif (stores := _backlog.due) and not (has_large_backlog(stores) and _child.delegate()):
        in_each(stores, check_some)


def run_checks() -> bool:
    """Check some revisions of each store, so that none holds up the others. Return whether more are waiting."""
    stores = stores_behind(list(all_stores()))
    in_each(stores, check_some)
    return bool(stores and stores_behind(stores))


@job("findings-cleaning", every=60, leader_lock=JobKey.FINDINGS_CLEANING, long_running=True)
def clean_findings() -> None:
    """Finish what an interrupted pruning or forgetting left in the findings."""
    in_each(stores_by_ids(queries.stores_to_clean()), drop_erased)


@job(
    "findings-judging",
    every=60,
    leader_lock=JobKey.FINDINGS_JUDGING,
    long_running=True,
    enabled=lambda: chat.model_name() is not None,
)
def judge_pairs() -> bool:
    """Ask the chat model about some pairs of each store that allows it."""
    return any(in_each(all_stores().filter(judge_pairs_with_model=True), judge_some))
