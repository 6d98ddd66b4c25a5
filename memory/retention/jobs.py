"""The job that applies each store's retention policy once a day."""

from contextlib import suppress
from datetime import timedelta

from django.db.models import QuerySet
from django.utils import timezone

from memory.access.roles import PASTVIEW
from memory.db.retention import erase_derived_data
from memory.experiments.expiry import delete_oldest_expired
from memory.jobs.registry import job
from memory.ledger.models import Store
from memory.operations.base import execute
from memory.operations.prune import prune_evidence
from memory.retention.models import RetentionPolicy
from memory.retention.policy import days_ago, end_of_pause, pruning
from memory.tasks.expiry import delete_some_expired, expired_tasks
from memory.tasks.sessions.evidence import expired_evidence

REASON = "Retention policy"
_BETWEEN_RUNS = timedelta(days=1)
_RETRY_AFTER = timedelta(hours=1)
# Every write to the store waits while these are deleted.
_TASKS_AT_ONCE = 50


class _PolicyReplaced(Exception):
    """An owner has saved other rules since this run began."""


@job("retention", every=60, long_running=True)
def apply_next_policy() -> bool:
    """Apply the policy that has been due the longest. Return whether there was one."""
    now = timezone.now()
    policy = RetentionPolicy.objects.filter(next_run_at__lte=now).order_by("next_run_at").first()
    if policy is None:
        return False
    row = _unless_replaced(policy)
    if (paused_until := end_of_pause(policy)) and paused_until > now:
        row.update(next_run_at=paused_until)
    # Only one server's update matches. The new time also retries a run that fails or is interrupted.
    elif row.filter(next_run_at=policy.next_run_at).update(next_run_at=now + _RETRY_AFTER):
        try:
            _apply(policy)
        except Exception:
            row.update(failing=True)
            # Removing the store during the run can make any step fail, and leaves nothing to erase.
            if Store.objects.filter(id=policy.store_id).exists():
                raise
        row.update(next_run_at=now + _BETWEEN_RUNS, last_run_at=timezone.now(), failing=False)
    return True


def _unless_replaced(policy: RetentionPolicy) -> QuerySet[RetentionPolicy]:
    """Return a query that finds the policy's row for as long as nobody saves it again."""
    return RetentionPolicy.objects.filter(store=policy.store_id, saved_at=policy.saved_at)


def _apply(policy: RetentionPolicy) -> None:
    """Erase what the policy does not keep, and stop early if it is replaced.

    History comes first. Deleting a task releases the texts that it read, and the preview counted those as spared.
    """
    store, rules = policy.store, policy.tasks

    def stop_if_replaced(done: int = 0, total: int = 0) -> None:
        """Raise if the policy was replaced. It takes a progress callback's arguments, so that pruning can call it."""
        if not _unless_replaced(policy).exists():
            raise _PolicyReplaced

    with suppress(_PolicyReplaced):
        if prune := pruning(store, policy.history):
            execute(prune, by=PASTVIEW, reason=REASON, progress=stop_if_replaced)
        if rules.older_than_days is not None:
            before = days_ago(rules.older_than_days)
            ids = list(expired_tasks(store, before).order_by("id").values_list("id", flat=True))
            for start in range(0, len(ids), _TASKS_AT_ONCE):
                stop_if_replaced()
                delete_some_expired(store, before, ids[start : start + _TASKS_AT_ONCE], by=PASTVIEW, reason=REASON)
            stop_if_replaced()
            while delete_oldest_expired(store, before, by=PASTVIEW, reason=REASON):
                stop_if_replaced()
        if rules.evidence_older_than_days is not None:
            stop_if_replaced()
            if expired_evidence(store, before := days_ago(rules.evidence_older_than_days)).exists():
                facts = {"evidence_days": rules.evidence_older_than_days}
                prune_evidence(store, before, by=PASTVIEW, reason=REASON, rules=facts)
    erase_derived_data(store)
