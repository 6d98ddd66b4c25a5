"""Reads a task's recorded steps, and compares what it read with the present."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from django.db.models import F, Q, QuerySet

from memory.access import audit
from memory.access.roles import Caller
from memory.core.errors import NotFound
from memory.core.messages import Message
from memory.db.pagination import Page, oldest_first
from memory.ledger.models import Ref, Revision, Store
from memory.ledger.read.content import readable_texts
from memory.ledger.read.overlay import OverlayView
from memory.ledger.read.views import PRESENT, open_view, snapshot
from memory.ledger.worktree.path_state import current_heads
from memory.merging.models import ProposedChange
from memory.merging.proposals.lifecycle import merge_input_of
from memory.records.rules import Situation
from memory.search.query.candidates import Filters, SearchStatus
from memory.search.query.modes import SearchMode
from memory.search.query.search import Results
from memory.tasks import queries
from memory.tasks.lifecycle import TaskFilter, acting_in, refuse_ended_trial, visible_tasks
from memory.tasks.models import Consumption, StepKind, Task, TaskStep, TaskWrite
from memory.tasks.reads.tracking import ReadContext, overlay_of, tracked_search
from memory.tasks.writes.erased_bases import bases_in
from memory.text.encoding import sha256
from memory.text.tokenizer import VERSION_1

_TASKS_AT_ONCE = 20
_OTHER_TOKENIZER = Message(
    "The task's search matched words by the rules from before an upgrade, so its hits may differ from these."
)


class SessionWrite(NamedTuple):
    """One file of a session's write, as its batch or its proposal has it."""

    path: str
    former_path: str
    op: str
    sha256: str
    text: bytes | None
    """None if it was erased."""
    data_version: int | None


@dataclass(frozen=True)
class StepDetail:
    step: TaskStep
    consumed: list[Consumption]
    written: list[TaskWrite]
    session_writes: list[SessionWrite] = field(default_factory=list)
    """Takes the place of `written` in a session. It is loaded only together with the texts."""


def details_of(steps: Sequence[TaskStep], *, texts: bool) -> list[StepDetail]:
    consumed, written = defaultdict(list), defaultdict(list)
    used = Consumption.objects.filter(step__in=steps).select_related("revision", *(["own"] if texts else []))
    for item in used.order_by("rank"):
        consumed[item.step_id].append(item)
    rows = TaskWrite.objects.filter(step__in=steps).exclude(text=None).order_by("id")
    for row in rows if texts else rows.defer("text"):
        written[row.step_id].append(row)
    of_sessions = _session_writes(steps) if texts else {}
    return [StepDetail(step, consumed[step.id], written[step.id], of_sessions.get(step.id, [])) for step in steps]


def _session_writes(steps: Sequence[TaskStep]) -> dict[int, list[SessionWrite]]:
    """Return the files of each write step of a session: those of its batch or, if it has none, of its proposal."""
    writes = [step for step in steps if step.kind == StepKind.WRITE and step.task.is_session]
    by_batch = {(step.task.branch_id, step.data_version): step for step in writes if step.data_version}
    by_proposal = {step.proposal_id: step for step in writes if not step.data_version}
    branches, numbers = {branch for branch, _ in by_batch}, {version for _, version in by_batch}
    revisions = list(
        Revision.objects.filter(batch__branch__in=branches, batch__data_version__in=numbers).order_by("id")
    )
    files, texts = defaultdict(list), readable_texts(revisions)
    for revision in revisions:
        step = by_batch.get((revision.branch_id, revision.data_version))
        # A memory can move out of the session's folders while its proposal waits.
        if step and all(map(step.task.visibility.allows, filter(None, [revision.path, revision.former_path]))):
            op = "delete" if revision.deleted else "rename" if revision.former_path else "put"
            content = revision.sha256, texts.get(revision.id), revision.data_version
            files[step.id].append(SessionWrite(revision.path, revision.former_path, op, *content))
    for change in ProposedChange.objects.filter(proposal__in=by_proposal).order_by("id"):
        sent = merge_input_of(change)
        text, former_path = sent.base if sent.text is None else sent.text, sent.path if sent.renames else ""
        op, digest = ("", "") if change.erased else (sent.op, sha256(text or b""))
        files[by_proposal[change.proposal_id].id].append(SessionWrite(sent.to, former_path, op, digest, text, None))
    return files


def list_steps(task: Task, *, after: int = 0, limit: int, texts: bool = False) -> Page[StepDetail]:
    page = oldest_first(task.steps.all(), after, limit)
    return Page(details_of(page.items, texts=texts), page.next)


def returned_texts(steps: Sequence[StepDetail]) -> dict[int, bytes]:
    """Return the texts that the steps read, by consumption id. Erased and unknown texts are left out."""
    consumed = [used for step in steps for used in step.consumed]
    texts = readable_texts(used.revision for used in consumed if used.revision)
    committed = {
        used.id: texts[used.revision_id] for used in consumed if used.revision_id in texts and used.revision_id
    }
    return committed | {used.id: bytes(used.own.text) for used in consumed if used.own and used.own.text is not None}


class Consumed(NamedTuple):
    path: str
    sha256: str
    revision: Revision | None
    """None if the task reported a text that is not in the ledger."""
    now: Revision | None
    """The memory's current revision, or None if the caller can't see it."""

    @property
    def changed(self) -> bool:
        then, now = self.revision, self.now
        return then is not None and (
            now is None or (then.path, then.sha256, then.deleted) != (now.path, now.sha256, now.deleted)
        )


def current_ref(task: Task) -> Ref:
    """Return the ref to compare a task's reads with: its own, or main if its branch or its rollout has ended."""
    out_of_use = task.branch.deleted_at or (task.rollout and task.rollout.ended_at)
    return task.store.main if out_of_use else task.ref


def consumed_by(task: Task, *, by: Caller) -> list[Consumed]:
    """Return each text that the task read, once, in the order of first reading. Its own writes are left out."""
    firsts = Consumption.objects.filter(task=task, own=None).order_by("path", "sha256", "revision_id", "id")
    reads = sorted(firsts.distinct("path", "sha256", "revision_id").select_related("revision"), key=lambda c: c.id)
    heads = current_heads(current_ref(task), [used.memory_id for used in reads if used.memory_id])
    visible = {key: head for key, head in heads.items() if by.visibility.allows(head.path)}
    return [Consumed(used.path, used.sha256, used.revision, visible.get(used.memory_id or 0)) for used in reads]


@dataclass(frozen=True)
class Rerun:
    recorded: StepDetail
    then: Results
    """The results in the task's view, including what the task had written before that step."""
    now: Results


def run_again(task: Task, step_id: int, *, by: Caller) -> Rerun:
    """Repeat a recorded search, both in the task's view and at the present, without recording a step."""
    step = task.steps.filter(id=step_id, kind=StepKind.SEARCH, error="").first()
    if step is None:
        raise NotFound("Task {number} has no search {step}.", number=task.id, step=step_id)
    refuse_ended_trial(task)
    caller, asked = acting_in(task, by), step.options
    past = Situation(**asked["situation"]) if "situation" in asked else None
    filters = Filters(asked["prefix"], SearchStatus(asked["status"]), asked["fields"])
    # Release 0.1.0 recorded none of `phrases`, `rerank` and `tokenizer`.
    search = partial(
        tracked_search,
        mode=SearchMode(asked["mode"]),
        phrases=asked.get("phrases", False),
        rerank=asked.get("rerank", False),
        offset=asked["offset"],
        limit=asked["limit"],
    )
    in_task = ReadContext(task.ref, caller, task.view_request, own=overlay_of(task, before_step=step.id))
    then = search(in_task, step.query, filters=replace(filters, situation=past))
    if then.tokenizer.version != asked.get("tokenizer", VERSION_1.version):
        then = replace(then, approximate=True, notes=[_OTHER_TOKENIZER, *then.notes])
    present = replace(past or task.situation, valid_at=None)
    now = search(
        ReadContext(current_ref(task), caller, PRESENT), step.query, filters=replace(filters, situation=present)
    )
    return Rerun(details_of([step], texts=False)[0], then, now)


def submitted(task: Task, step_id: int, *, by: Caller, limit: int) -> list[tuple[TaskWrite, bytes, bytes]]:
    """Return each file of a write step, with the text that the task saw before and the text that it sent."""
    rows = list(TaskWrite.objects.filter(task=task, step_id=step_id).exclude(text=None).order_by("id")[:limit])
    paths = [row.former_path or row.path for row in rows]
    with open_view(task.ref, acting_in(task, by), task.view_request) as view:
        before = bases_in(task, OverlayView(view, overlay_of(task, paths, before_step=step_id)), paths).texts
    return [
        (row, before[path][1] if path in before else b"", b"" if row.op == "delete" else bytes(row.text or b""))
        for row, path in zip(rows, paths, strict=True)
    ]


def task_behind(store: Store, version: int, *, by: Caller) -> Task | None:
    """Return the task that wrote the batch at `version`, or None."""
    return tasks_behind(store, [version], by=by).get(version)


def tasks_behind(store: Store, versions: Collection[int], *, by: Caller) -> dict[int, Task]:
    """Return a dict from version to the task that wrote that batch, for the tasks that the caller may see."""
    # Building the query takes longer than the rest of a timeline, so it is skipped where no task wrote.
    if not queries.task_wrote_any(versions):
        return {}
    tasks = visible_tasks(store.main, by=by).filter(steps__data_version__in=versions)
    return {task.wrote: task for task in tasks.annotate(wrote=F("steps__data_version"))}


def versions_written_by(store: Store, task_id: int | None, *, by: Caller) -> QuerySet[TaskStep, int | None]:
    """Return the versions of the batches that one task wrote, or that any did, among the tasks the caller may see."""
    tasks = visible_tasks(store.main, by=by).filter(Q() if task_id is None else Q(id=task_id))
    return TaskStep.objects.filter(task__in=tasks, data_version__isnull=False).values_list("data_version", flat=True)


def export_tasks(
    ref: Ref, wanted: TaskFilter, *, by: Caller
) -> Iterator[tuple[Task, list[StepDetail], dict[int, bytes]]]:
    """Return an iterator of tasks, oldest first, each with its steps and the texts that they read.

    The permission check and the audit entry happen at once, and the tasks are loaded lazily.
    """
    tasks = visible_tasks(ref, wanted, by=by)
    last = tasks.values_list("id", flat=True).first() or 0
    audit.note(audit.Action.TASK_EXPORT, by, ref.store.id)
    return _exported(tasks.filter(id__lte=last).order_by("id"))


def _exported(tasks: QuerySet[Task]) -> Iterator[tuple[Task, list[StepDetail], dict[int, bytes]]]:
    after = 0
    while True:
        with snapshot():
            chunk, steps = list(tasks.filter(id__gt=after)[:_TASKS_AT_ONCE]), defaultdict(list)
            rows = TaskStep.objects.filter(task__in=chunk).prefetch_related("task").order_by("id")
            everything = details_of(list(rows), texts=True)
            texts = returned_texts(everything)
        if not chunk:
            return
        for step in everything:
            steps[step.step.task_id].append(step)
        yield from ((task, steps[task.id], texts) for task in chunk)
        after = chunk[-1].id
