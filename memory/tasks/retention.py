"""What tasks keep from pruning, and where forgetting looks for a phrase in them."""

from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from memory.db.retention import Columns, declare
from memory.ledger.models import Store
from memory.ledger.retention import current_at
from memory.tasks.models import ABANDONED_AFTER, RUNNING, Consumption, Rollout, Task, TaskStep, TaskWrite, TrialState
from memory.tasks.sessions.evidence import erase_expired_evidence, expired_evidence, rename_sessions


def _needed_by_a_task(store: Store) -> Q:
    """Match the revisions that a task has read, that a running one may yet read, or that a task's write builds on."""
    running = Task.objects.filter(
        RUNNING | Q(trial_state=TrialState.RUNNING), started_at__gt=timezone.now() - ABANDONED_AFTER
    )
    shows = running.filter(current_at("data_version"), branch=OuterRef("branch"))
    # The ledger keeps a branch's inherited revisions only until it is deleted, but its tasks may still be running.
    inherits = running.filter(current_at("branch__fork_version"), branch__parent=OuterRef("branch"))
    based = current_at("task__data_version") | current_at("task__branch__fork_version")
    written = TaskWrite.objects.filter(based, memory=OuterRef("memory"), task__trial_state="")
    # Every session loads the agent's main files, so their old texts could never be pruned if ended sessions kept them.
    # The same goes for trials, which read many versions.
    of_ordinary_task = Q(task__session_digest="", task__trial_state="")
    consumed = Consumption.objects.filter(of_ordinary_task | Q(task__in=running), revision=OuterRef("id"))
    return Q(Exists(consumed) | Exists(shows) | Exists(inherits) | Exists(written))


declare(
    keeps=_needed_by_a_task,
    count_evidence=lambda store, before: expired_evidence(store, before).count(),
    prune_evidence=erase_expired_evidence,
    on_erased=rename_sessions,
    columns=[
        Columns(
            Task,
            "store",
            "name group external_id labels actor prefix read_prefixes write_prefixes record_scope given agent machine",
        ),
        Columns(TaskStep, "task__store", "query options"),
        Columns(TaskWrite, "task__store", "text origin", paths="path former_path"),
        Columns(Consumption, "task__store", paths="path"),
        Columns(Rollout, "store", "actor"),
    ],
)
