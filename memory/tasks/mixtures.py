"""Starts and ends the task of a trial. Its mixture is stored as the task's first writes, which all its reads see."""

from collections.abc import Sequence
from typing import NamedTuple

from django.db.models import QuerySet
from django.utils import timezone

from memory.access.folders import Folders
from memory.access.roles import Caller
from memory.core.errors import InvalidInput, LimitExceeded
from memory.core.limits import LIMITS
from memory.disk.directory import require_size
from memory.ledger.read.overlay import OverlayView
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import View
from memory.tasks.models import StepKind, Task, TaskWrite, TrialState, Writes
from memory.text.paths import check_path


class MixedFile(NamedTuple):
    path: str
    text: bytes | None
    """None if the trial has no memory at the path."""


def mixture_rows(view: View, files: Sequence[MixedFile]) -> list[TaskWrite]:
    """Return the unsaved writes that show the files on top of a view. The caller need only be able to read them."""
    if len(files) > LIMITS.changes:
        raise LimitExceeded("A trial can have at most {limit:,} files.", limit=LIMITS.changes)
    stored = Speller.of(view).paths(check_path(file.path) for file in files)
    entries, rows, named = OverlayView(view).at_paths(list(stored.values())), [], set[str]()
    for given, text in files:
        view.visibility.require(path := stored[given])
        require_size(path, text or b"")
        if path in named:
            raise InvalidInput("The trial names {path} more than once.", path=path)
        named.add(path)
        live = entries[path] if path in entries and not entries[path].deleted else None
        if live or text is not None:
            op, memory_id = "delete" if text is None else "put", live.memory_id if live else None
            rows.append(TaskWrite(path=path, op=op, text=text or b"", memory_id=memory_id))
    return rows


def start_trial_task(view: View, name: str, mixture: list[TaskWrite], *, by: Caller) -> Task:
    """Create a task that is pinned to the view, and sees the rows of `mixture_rows`. Call it in a transaction."""
    folders = Folders.of(by)
    task = Task.objects.create(
        store=view.store,
        branch_id=view.branch_id,
        name=name,
        trial_state=TrialState.RUNNING,
        writes=Writes.PRIVATE,
        data_version=view.version,
        include_legacy=view.include_legacy,
        partial=view.partial,
        prefix=folders.prefix,
        **folders.lists,
        reads_recorded=False,  # The eval also gets the memory as a folder
        actor=by.actor.name,
        started_at=timezone.now(),
    )
    if mixture:
        step = task.steps.create(kind=StepKind.MIXTURE, options={"files": len(mixture)})
        for row in mixture:
            row.task, row.step = task, step
        TaskWrite.objects.bulk_create(mixture, batch_size=100)
    return task


def end_trial_tasks(tasks: QuerySet[Task]) -> None:
    """End those of the trials' tasks that are running, and drop their mixtures. Call it under `lock_tasks`."""
    ids = list(tasks.filter(trial_state=TrialState.RUNNING).values_list("id", flat=True))
    mixtures = TaskWrite.objects.filter(task__in=ids, step__kind=StepKind.MIXTURE)
    # A row that the task read stays, without its text, since the record of that read refers to it.
    mixtures.filter(consumption=None).only("id").delete()
    mixtures.update(text=None)
    Task.objects.filter(id__in=ids).update(trial_state=TrialState.ENDED, finished_at=timezone.now())
