"""Erases a session's evidence, which is the content of its prompts and tool calls. The steps themselves stay."""

from datetime import datetime

from django.db.models import Exists, F, Func, JSONField, OuterRef, QuerySet, Subquery, Value

from memory.ledger.models import Erasure, Store
from memory.tasks.holds import touching_a_hold
from memory.tasks.lifecycle import lock_tasks
from memory.tasks.models import SESSION, StepKind, Task, TaskStep
from memory.tasks.sessions.recording import session_name


def evidence_in(store: Store) -> QuerySet[TaskStep]:
    """Return the store's prompts and tool calls that have content."""
    steps = TaskStep.objects.filter(task__store=store, kind__in=[StepKind.PROMPT, StepKind.TOOL])
    return steps.filter(erasure=Erasure.KEPT, options__withheld=False)


def erase_evidence(store: Store, steps: QuerySet[TaskStep], erasure: Erasure) -> int:
    """Erase the steps' content and the session names made from it, and return the count. Call it in a transaction."""
    no_result = Value({"urls": [], "result": ""}, JSONField())
    emptied = Func(F("options"), no_result, function="jsonb_concat", output_field=JSONField())
    count = steps.filter(kind=StepKind.PROMPT).update(query="", erasure=erasure)
    count += steps.filter(kind=StepKind.TOOL).update(query="", options=emptied, erasure=erasure)
    rename_sessions(store)
    return count


def rename_sessions(store: Store) -> None:
    """Name each session after what is left of its first prompt.

    Redacting the name itself is not enough, since it may end in the middle of a forgotten phrase.
    """
    prompts = TaskStep.objects.filter(task=OuterRef("id"), kind=StepKind.PROMPT).order_by("id")
    sessions = Task.objects.filter(SESSION, Exists(prompts), store=store).only("name", "agent", "machine")
    renamed = []
    for task in sessions.annotate(prompt=Subquery(prompts.values("query")[:1])).iterator(500):
        if (name := session_name(task, task.prompt)) != task.name:
            renamed.append(Task(id=task.id, name=name))
    Task.objects.bulk_update(renamed, ["name"], batch_size=500)


def expired_evidence(store: Store, before: datetime) -> QuerySet[TaskStep]:
    """Return the evidence from before a time, except that of sessions which read or wrote a memory under a hold."""
    return evidence_in(store).filter(at__lt=before).exclude(touching_a_hold(store, "task"))


def erase_expired_evidence(store: Store, before: datetime) -> int:
    """Erase the expired evidence, and return the number of steps. Call it in a transaction."""
    lock_tasks(store.id)
    return erase_evidence(store, expired_evidence(store, before), Erasure.PRUNED)
