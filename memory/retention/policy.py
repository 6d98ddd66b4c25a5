"""Reads, previews and saves a store's retention policy."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from memory.access import audit
from memory.access.models import AuditEntry
from memory.access.roles import Caller, Permission
from memory.core.errors import InvalidInput, StaleHead
from memory.db.locks import LockSpace, lock_until_commit
from memory.experiments.expiry import expired_experiments
from memory.ledger.models import Store
from memory.ledger.read.views import head_of
from memory.operations.base import Execution, Operation, Plan
from memory.operations.prune import Prune, PrunePlan, Retention
from memory.retention.models import RetentionPolicy, rules_keep_everything
from memory.tasks.expiry import TaskRetention, expired_tasks, old_tasks
from memory.tasks.sessions.evidence import evidence_in, expired_evidence

LARGEST_NUMBER = 100_000
"""The most days or versions that a rule can name."""
# People recover a backup to get back what was erased, and need time to change the policy first.
_PAUSE_AFTER_RECOVERY = timedelta(days=7)


def retention_policy(store: Store, *, by: Caller) -> RetentionPolicy:
    """Return the store's policy or, if none was saved, one that keeps everything."""
    by.require_whole_store(Permission.MANAGE)
    policy = RetentionPolicy.objects.filter(store=store).first() or RetentionPolicy(store=store)
    # The job stores the end of a pause only once the policy is due.
    if policy.next_run_at and (paused_until := end_of_pause(policy)):
        policy.next_run_at = max(policy.next_run_at, paused_until)
    return policy


def end_of_pause(policy: RetentionPolicy) -> datetime | None:
    """Return when a policy that was recovered from a backup resumes, or None if it was saved on this server."""
    recoveries = AuditEntry.objects.filter(chain=audit.SERVER_CHAIN, action=audit.Action.RECOVER)
    recovered_at = recoveries.filter(at__gt=policy.saved_at).aggregate(at=Max("at"))["at"]
    return recovered_at + _PAUSE_AFTER_RECOVERY if recovered_at else None


def days_ago(days: int) -> datetime:
    return timezone.now() - timedelta(days=days)


def pruning(store: Store, history: Retention) -> Prune | None:
    """Return the operation that applies a policy's rules for history, or None if they keep everything."""
    return None if history == Retention() else Prune(store, history, keeps_evidence=True)


@dataclass(frozen=True)
class PolicyPlan(Plan):
    """What the first run of a policy would erase if it ran now."""

    policy: RetentionPolicy
    """The saved policy: in a preview the one to be replaced, and afterwards the new one."""
    history: PrunePlan | None
    tasks: int
    spared_tasks: int
    """The number of tasks that are old enough to be deleted, but that something still needs."""
    experiments: int
    evidence: int
    """How many prompts and tool calls lose their content, those of the deleted tasks included."""

    def identity(self) -> object:
        # The counts are left out. They change with every write, and what is confirmed is a rule for all later runs.
        return [self.policy.history, self.policy.tasks]


@dataclass(frozen=True)
class SetRetentionPolicy(Operation[PolicyPlan]):
    """Replace a store's retention policy. This erases nothing itself, but makes the job's next run due."""

    store: Store
    history: Retention
    tasks: TaskRetention

    permission = Permission.MANAGE
    whole_store = True

    @property
    def keeps_everything(self) -> bool:
        return rules_keep_everything(self.history, self.tasks)

    def plan(self, by: Caller) -> PolicyPlan:
        store, rules = self.store, self.tasks
        numbers = [self.history.older_than_days, self.history.keep, *vars(rules).values()]
        if not all(0 <= (number or 0) <= LARGEST_NUMBER for number in numbers):
            raise InvalidInput("A number of days or versions must be from 0 to {limit:,}.", limit=LARGEST_NUMBER)
        tasks, spared, experiments, evidence = 0, 0, 0, evidence_in(store).none()
        if rules.older_than_days is not None:
            expired = expired_tasks(store, before := days_ago(rules.older_than_days))
            tasks, experiments = expired.count(), expired_experiments(store, before).count()
            spared, evidence = old_tasks(store, before).count() - tasks, evidence_in(store).filter(task__in=expired)
        if rules.evidence_older_than_days is not None:
            evidence |= expired_evidence(store, days_ago(rules.evidence_older_than_days))
        history = prune.plan(by) if (prune := pruning(store, self.history)) else None
        policy = retention_policy(store, by=by)
        return PolicyPlan(policy, history, tasks, spared, experiments, evidence.count(), head=head_of(store.main))

    def apply(self, execution: Execution[PolicyPlan]) -> PolicyPlan:
        # Planning can take seconds, so it happens before the lock for which every write waits.
        plan, now = execution.checked_plan(), timezone.now()
        with transaction.atomic():
            lock_until_commit(LockSpace.AUDIT, self.store.id)
            policy = retention_policy(self.store, by=execution.by)
            if policy.saved_at != plan.policy.saved_at:
                raise StaleHead("Someone else has just changed the retention policy. Check a new preview first.")
            policy.history_days, policy.history_versions = self.history.older_than_days, self.history.keep
            policy.history_thinning = self.history.thin or ""
            policy.task_days, policy.evidence_days = self.tasks.older_than_days, self.tasks.evidence_older_than_days
            policy.saved_at, policy.next_run_at, policy.failing = now, None if self.keeps_everything else now, False
            policy.save()
            rules = vars(self.history) | {"task_days": policy.task_days, "evidence_days": policy.evidence_days}
            audit.note(audit.Action.RETENTION_SET, execution.by, self.store.id, message=execution.reason, rules=rules)
        return replace(plan, policy=policy)
