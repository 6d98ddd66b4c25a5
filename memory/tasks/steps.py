"""What a task did, step by step, and what has become of it since."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from django.db.models import QuerySet

from memory.access import audit
from memory.access.roles import Caller
from memory.core.errors import NotFound
from memory.db.pagination import Page, page_of
from memory.ledger.models import Ref, Revision, Store
from memory.ledger.read.content import readable_texts
from memory.ledger.read.overlay import OverlayView
from memory.ledger.read.views import PRESENT, open_view, snapshot
from memory.ledger.worktree.path_state import current_heads
from memory.records.rules import Situation
from memory.search.query.candidates import Filters, SearchStatus
from memory.search.query.search import Results, SearchMode
from memory.tasks.erased_bases import bases_in
from memory.tasks.lifecycle import TaskFilter, acting_in, visible_tasks
from memory.tasks.models import Consumption, StepKind, Task, TaskStep, TaskWrite
from memory.tasks.reads import ReadContext, overlay_of, tracked_search

_TASKS_AT_ONCE = 20


@dataclass(frozen=True)
class StepDetail:
    step: TaskStep
    consumed: list[Consumption]
    written: list[TaskWrite]


def _with_items(steps: Sequence[TaskStep], *, texts: bool) -> list[StepDetail]:
    consumed, written = defaultdict(list), defaultdict(list)
    used = Consumption.objects.filter(step__in=steps).select_related("revision", *(["own"] if texts else []))
    for item in used.order_by("rank"):
        consumed[item.step_id].append(item)
    rows = TaskWrite.objects.filter(step__in=steps).exclude(text=None).order_by("id")
    for row in rows if texts else rows.defer("text"):
        written[row.step_id].append(row)
    return [StepDetail(step, consumed[step.id], written[step.id]) for step in steps]


def list_steps(task: Task, *, after: int = 0, limit: int, texts: bool = False) -> Page[StepDetail]:
    steps = list(task.steps.filter(id__gt=after).order_by("id")[: limit + 1])
    return page_of(_with_items(steps, texts=texts), limit, lambda item: item.step.id)


def returned_texts(steps: Sequence[StepDetail]) -> dict[int, bytes]:
    """By the id of the consumption. One that is erased or unknown is left out."""
    consumed = [used for step in steps for used in step.consumed]
    texts = readable_texts(used.revision for used in consumed if used.revision)
    found = {used.id: texts[used.revision_id] for used in consumed if used.revision_id in texts and used.revision_id}
    return found | {used.id: bytes(used.own.text) for used in consumed if used.own and used.own.text is not None}


class Consumed(NamedTuple):
    path: str
    sha256: str
    revision: Revision | None
    """None for a reported text that the ledger never held."""
    now: Revision | None
    """The same memory today, unless it has left the caller's prefix."""

    @property
    def changed(self) -> bool:
        then, now = self.revision, self.now
        return then is not None and (
            now is None or (then.path, then.sha256, then.deleted) != (now.path, now.sha256, now.deleted)
        )


def current_ref(task: Task) -> Ref:
    """Return the line that holds the present of what the task read: the main line, once its branch is out of use."""
    out_of_use = task.branch.deleted_at or (task.rollout and task.rollout.ended_at)
    return task.store.main if out_of_use else task.ref


def consumed_by(task: Task, *, by: Caller) -> list[Consumed]:
    """Each text once, in the order in which it first came. The task's own are left out."""
    firsts = Consumption.objects.filter(task=task, own=None).order_by("path", "sha256", "revision_id", "id")
    found = sorted(firsts.distinct("path", "sha256", "revision_id").select_related("revision"), key=lambda c: c.id)
    heads = current_heads(current_ref(task), [used.memory_id for used in found if used.memory_id])
    reached = {key: head for key, head in heads.items() if by.visibility.allows(head.path)}
    return [Consumed(used.path, used.sha256, used.revision, reached.get(used.memory_id or 0)) for used in found]


@dataclass(frozen=True)
class Rerun:
    recorded: StepDetail
    then: Results
    """In the task's view, with what it had written by then."""
    now: Results


def run_again(task: Task, step_id: int, *, by: Caller) -> Rerun:
    """Nothing is recorded."""
    step = task.steps.filter(id=step_id, kind=StepKind.SEARCH, error="").first()
    if step is None:
        raise NotFound("Task {number} has no search {step}.", number=task.id, step=step_id)
    caller, asked = acting_in(task, by), step.options
    past = Situation(**asked["situation"]) if "situation" in asked else None
    filters = Filters(asked["prefix"], SearchStatus(asked["status"]), asked["fields"])
    then, now = (
        tracked_search(
            look,
            step.query,
            mode=SearchMode(asked["mode"]),
            filters=replace(filters, situation=situation),
            offset=asked["offset"],
            limit=asked["limit"],
        )
        for look, situation in (
            (ReadContext(task.ref, caller, task.view_request, own=overlay_of(task, before_step=step.id)), past),
            (ReadContext(current_ref(task), caller, PRESENT), replace(past or task.situation, valid_at=None)),
        )
    )
    return Rerun(_with_items([step], texts=False)[0], then, now)


def submitted(task: Task, step_id: int, *, by: Caller, limit: int) -> list[tuple[TaskWrite, bytes, bytes]]:
    """What one write sent, each with the text that the task saw before and after."""
    rows = list(TaskWrite.objects.filter(task=task, step_id=step_id).exclude(text=None).order_by("id")[:limit])
    paths = [row.former_path or row.path for row in rows]
    with open_view(task.ref, acting_in(task, by), task.view_request) as view:
        before = bases_in(task, OverlayView(view, overlay_of(task, paths, before_step=step_id)), paths).texts
    return [
        (row, before[path][1] if path in before else b"", b"" if row.op == "delete" else bytes(row.text or b""))
        for row, path in zip(rows, paths, strict=True)
    ]


def task_behind(store: Store, version: int, *, by: Caller) -> Task | None:
    """The one that wrote this batch."""
    return visible_tasks(store.main, by=by).filter(steps__data_version=version).first()


def export_tasks(
    ref: Ref, wanted: TaskFilter, *, by: Caller
) -> Iterator[tuple[Task, list[StepDetail], dict[int, bytes]]]:
    """Oldest first, each with its steps and their texts. It is checked and recorded at once, and read lazily."""
    found = visible_tasks(ref, wanted, by=by)
    last = found.values_list("id", flat=True).first() or 0
    audit.note(audit.Action.TASK_EXPORT, by, ref.store.id)
    return _exported(found.filter(id__lte=last).order_by("id"))


def _exported(tasks: QuerySet[Task]) -> Iterator[tuple[Task, list[StepDetail], dict[int, bytes]]]:
    after = 0
    while True:
        with snapshot():
            chunk, steps = list(tasks.filter(id__gt=after)[:_TASKS_AT_ONCE]), defaultdict(list)
            everything = _with_items(list(TaskStep.objects.filter(task__in=chunk).order_by("id")), texts=True)
            texts = returned_texts(everything)
        if not chunk:
            return
        for step in everything:
            steps[step.step.task_id].append(step)
        yield from ((task, steps[task.id], texts) for task in chunk)
        after = chunk[-1].id
