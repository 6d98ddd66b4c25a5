"""Starts, finds, finishes and deletes tasks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from memory.access import audit
from memory.access.folders import Folders
from memory.access.queries import readable_folders_within
from memory.access.roles import Caller, Permission
from memory.core.errors import Conflict, Forbidden, InvalidInput, LimitExceeded, NotFound
from memory.core.messages import Message
from memory.db.locks import LockSpace, lock_until_commit
from memory.ledger.models import Ref, Store
from memory.ledger.read.views import PRESENT, ViewRequest, open_view
from memory.ledger.ref_lookup import resolve_ref
from memory.ledger.write.idempotency import IdempotencyKey
from memory.records.rules import Situation
from memory.tasks.holds import touching_a_hold
from memory.tasks.models import ENDED, RUNNING, TRIAL, Task, TaskOutcome, TrialState, Writes
from memory.tasks.outcomes.rollout import route
from memory.text import versions
from memory.text.encoding import check_label, printable

_LONGEST_NAME, _MOST_LABELS = 500, 50


@dataclass(frozen=True)
class NewTask:
    name: str
    view: ViewRequest = PRESENT
    branch: str | None = None
    sticky_key: str = ""
    """A rollout routes all tasks with the same key to the same branch. The default is the group or the external id."""
    group: str = ""
    external_id: str = ""
    writes: Writes = Writes.LIVE
    situation: Situation = field(default_factory=Situation)
    reads_recorded: bool | None = None
    """Whether Pastview sees all its reads. The default is true, unless the task is registered for a past time."""


@dataclass(frozen=True)
class TaskFilter:
    name: str = ""
    """A part of the task's name, in any letter case."""
    group: str = ""
    external_id: str = ""
    label: str = ""
    outcome: str = ""
    """An outcome, `ended` for the sessions that ended without one, or `running` for the other tasks without one."""


ALL_TASKS = TaskFilter()


def start_task(store: Store, new: NewTask, *, by: Caller, idempotency_key: str | None = None) -> Task:
    by.require(Permission.RUN_TASKS)
    names = {Message("The name"): new.name, Message("The group"): new.group, "external_id": new.external_id}
    for what, name in names.items():
        check_label(name, what=what, limit=_LONGEST_NAME)
    if not new.name.strip():
        raise InvalidInput("A task needs a name.")
    ref, rollout = resolve_ref(store, new.branch, by=by), None
    if not (ref.branch or new.branch) and replace(new.view, include_legacy=None) == PRESENT:
        ref, rollout = route(ref, printable(new.sticky_key or new.group or new.external_id))
    if new.view.at and versions.from_time(new.view.at) > versions.now():
        raise InvalidInput("A task can't be registered for a time that is yet to come.")
    # An agent that ran outside Pastview could open legacy files too.
    legacy = True if new.view.at and new.view.include_legacy is None else new.view.include_legacy
    with open_view(ref, by, replace(new.view, include_legacy=legacy)) as view:
        pass
    key = IdempotencyKey(store, by, idempotency_key, lambda: ["task", new])
    folders = Folders.of(by)

    @transaction.atomic
    def start() -> Task:
        task = Task.objects.create(
            store=store,
            branch_id=view.branch_id,
            rollout=rollout,
            name=new.name,
            group=new.group,
            external_id=new.external_id,
            writes=new.writes,
            data_version=view.version,
            include_legacy=view.include_legacy,
            partial=view.partial,
            prefix=folders.prefix,
            **folders.lists,
            record_scope=dict(new.situation.scope),
            given=dict(new.situation.given),
            reads_recorded=new.view.at is None if new.reads_recorded is None else new.reads_recorded,
            actor=by.actor.name,
            started_at=new.view.at or timezone.now(),
        )
        key.keep(task.data_version, task.id)
        audit_task(audit.Action.TASK_START, task, by, pinned_version=task.data_version, writes=task.writes)
        return task

    return key.once(start, lambda earlier: find_task(ref, earlier.made or 0, by=by))


def audit_task(action: audit.Action, task: Task, by: Caller, **facts: object) -> None:
    """Write a task's audit entry. The task's name is left out, since it may be a prompt.

    A trial gets no entry, because its experiment has its own. Either way, this takes the lock of `lock_tasks`.
    """
    if task.is_trial:
        lock_tasks(task.store_id)
    else:
        audit.note(action, by, task.store_id, task=task.id, **facts)


def lock_tasks(store_id: int) -> None:
    """Lock the store's existing tasks and its sessions against changes until the transaction ends.

    It uses the audit log's lock, because a write already holds that when it adds its step. To avoid a deadlock, take
    it before locking any task's row.
    """
    lock_until_commit(LockSpace.AUDIT, store_id)


def visible_tasks(ref: Ref, wanted: TaskFilter = ALL_TASKS, *, by: Caller) -> QuerySet[Task]:
    """Return the matching tasks that the caller may see, newest first. For main, include those of every branch.

    Trials are left out, and so stay out of every list, export and rate.
    """
    return _tasks_and_trials(ref, wanted, by).exclude(TRIAL)


def _tasks_and_trials(ref: Ref, wanted: TaskFilter, by: Caller) -> QuerySet[Task]:
    by.require(Permission.READ)
    name, group, external_id, label, outcome = map(printable, vars(wanted).values())
    tasks = Task.objects.filter(store=ref.store).select_related("branch").order_by("-id")
    for given, condition in (
        (by.branch_id, Q(branch_id=by.branch_id)),
        (ref.branch, Q(branch=ref.branch)),
        (by.visibility.restricted, readable_folders_within(by.visibility)),
        (name, Q(name__icontains=name)),
        (group, Q(group=group)),
        (external_id, Q(external_id=external_id)),
        (label, Q(labels__contains=[label])),
        (outcome, {"running": RUNNING, "ended": ENDED}.get(outcome, Q(outcome=outcome))),
    ):
        tasks = tasks.filter(condition) if given else tasks
    return tasks


def find_task(ref: Ref, task_id: int, *, by: Caller) -> Task:
    task = _tasks_and_trials(ref, ALL_TASKS, by).filter(id=task_id).first()
    if task is None:
        raise NotFound("There is no task {number}.", number=task_id)
    task.store = ref.store
    return task


def acting_in(task: Task, by: Caller) -> Caller:
    """Return the caller, restricted to the paths that the task could read and write."""
    return replace(by, visibility=by.visibility & task.visibility, write_limit=by.writable & task.writable)


def require_may_change(task: Task, by: Caller) -> None:
    """Raise Forbidden unless the caller may write wherever the task may. Others can only look at the task."""
    if not by.writable.covers(task.writable):
        raise Forbidden("Task {number} can write where you may not, so you may only look at it.", number=task.id)


def refuse_session(task: Task) -> None:
    if task.is_session:
        raise Conflict(
            "Task {number} is an agent's session, so only its machine can add to it. Start another task.",
            number=task.id,
        )


def refuse_ended_trial(task: Task) -> None:
    if task.trial_state == TrialState.ENDED:
        raise Conflict("Task {number} is a trial that has ended, so the memory that it saw is gone.", number=task.id)


@transaction.atomic
def finish_task(
    task: Task, outcome: TaskOutcome, *, by: Caller, score: float | None = None, labels: Sequence[str] = ()
) -> Task:
    """Record a task's outcome. Repeating the call with the same values changes nothing."""
    by.require(Permission.RUN_TASKS)
    require_may_change(task, by)
    if score is not None and not (math.isfinite(score) and abs(score) < 1e100):
        raise InvalidInput("The score must be a finite number.")
    if len(labels) > _MOST_LABELS:
        raise LimitExceeded("A task can have at most {limit} labels.", limit=_MOST_LABELS)
    labels = [check_label(label, what=Message("A label"), limit=_LONGEST_NAME) for label in dict.fromkeys(labels)]
    lock_tasks(task.store_id)
    task.refresh_from_db(
        fields=["outcome", "score", "labels", "finished_at"], from_queryset=Task.objects.select_for_update()
    )
    if not task.outcome:
        task.outcome, task.score, task.labels = outcome, score, labels
        task.finished_at = task.finished_at or timezone.now()
        task.save(update_fields=["outcome", "score", "labels", "finished_at"])
        audit_task(audit.Action.TASK_FINISH, task, by, outcome=outcome)
    elif (task.outcome, task.score, task.labels) != (outcome, score, labels):
        raise Conflict("Task {number} has already ended with another outcome, score or labels.", number=task.id)
    return task


@transaction.atomic
def delete_task(task: Task, *, by: Caller) -> None:
    """Delete a task with its steps and its unmerged private writes. Its batches and proposals are kept."""
    by.require(Permission.MANAGE)
    require_may_change(task, by)
    if task.is_trial:
        raise Conflict("Task {number} is a trial. Delete its experiment instead.", number=task.id)
    lock_tasks(task.store_id)
    row = Task.objects.filter(id=task.id)
    # A hold protects only sessions here, since release 0.1.0 lets an owner delete any other task under one.
    if task.is_session and row.filter(touching_a_hold(task.store, "id")).exists():
        raise Conflict("This session is under a legal hold. To delete it, release the hold first.")
    row.delete()
    audit_task(audit.Action.TASK_DELETE, task, by)
