"""Routes that start and finish tasks, and show what they read and wrote."""

from typing import Any, Literal, Self

from django.http import HttpRequest, StreamingHttpResponse
from ninja import Query, Status
from pydantic import Field

from console.api.memories.search import SearchOut
from console.api.outcomes import WRITTEN, IdempotencyKey, Written, written
from console.api.paging import PageOut, RowListParameters
from console.api.previews import DryRun
from console.api.routing import Routes
from console.api.schemas import Body, BranchParameters, MemoryItem, Out, Version
from console.exports.tasks import StepItem, TaskItem, tasks_response
from console.http.targets import Target
from memory.access.roles import Caller
from memory.ledger.models import Ref
from memory.ledger.read.views import ViewRequest
from memory.operations.base import execute
from memory.records.rules import Situation
from memory.tasks import lifecycle, steps
from memory.tasks.models import TaskOutcome, Writes
from memory.tasks.reads.tracking import report_reads
from memory.tasks.writes.submit import MergeTask
from memory.text.times import parse_moment

routes = Routes()


class TaskIn(Body):
    name: str
    data_version: Version | None = Field(None, description="Default: the present")
    at: str | None = Field(None, description="The ISO 8601 time at which a past task started")
    tag: str | None = None
    include_legacy: bool | None = Field(None, description="Default: true, unless data_version or tag is given")
    branch: str | None = None
    sticky_key: str | None = Field(
        None, description="Tasks with the same key go to the same side of a rollout. Default: group, then external_id."
    )
    group: str | None = None
    external_id: str | None = None
    scope: dict[str, str] = Field({}, description="The user, team, project and environment whose records it gets")
    given: dict[str, str] = Field({}, description="Facts to check against the preconditions of the schema's skills")
    writes: Literal["live", "private", "none"] = "live"
    reads_recorded: bool | None = Field(None, description="False if it reads files directly. Default: false with `at`.")


class FinishIn(Body):
    outcome: Literal["success", "failure"]
    score: float | None = None
    labels: list[str] = []


class ReadIn(Body):
    path: str
    sha256: str = Field(description="The hash of the text, without a history block")


class ReadsIn(Body):
    reads: list[ReadIn]


class MergeIn(DryRun):
    message: str = ""


class TaskFilterParameters(BranchParameters):
    name: str = Field("", description="A part of the name")
    group: str = ""
    external_id: str = ""
    label: str = ""
    outcome: Literal["", "success", "failure", "running", "ended"] = ""

    def task_filter(self) -> lifecycle.TaskFilter:
        return lifecycle.TaskFilter(self.name, self.group, self.external_id, self.label, self.outcome)


class TaskListParameters(TaskFilterParameters, RowListParameters):
    pass


class TaskList(PageOut[TaskItem]):
    pass


class ReadOut(Out):
    path: str
    sha256: str
    data_version: int | None = Field(description="null for a legacy file, or if it is not matched")
    matched: bool = Field(description="False for a reported text that the ledger has never had at that path")

    @classmethod
    def of(cls, read: steps.Consumed, **fields: Any) -> Self:
        version = read.revision.known_version if read.revision else None
        return cls.from_object(read, data_version=version, matched=read.revision is not None, **fields)


class ConsumedItem(ReadOut):
    changed: bool = Field(description="The memory was edited, moved or deleted since")
    now: MemoryItem | None


class TaskOut(TaskItem):
    consumed: list[ConsumedItem]


class ReadsOut(Out):
    reads: list[ReadOut]


class StepList(PageOut[StepItem]):
    pass


class RerunOut(Out):
    then: SearchOut
    now: SearchOut


@routes.post("/tasks", Target.REF)
def start_task(
    ref: Ref, caller: Caller, request: HttpRequest, payload: TaskIn, idempotency_key: IdempotencyKey = None
) -> TaskItem:
    """Start a task and pin the view that it reads or, with `at`, register a past task. For agents and owners."""
    at = None if payload.at is None else parse_moment(payload.at)
    new = lifecycle.NewTask(
        name=payload.name,
        view=ViewRequest(payload.data_version, at, payload.include_legacy, payload.tag),
        branch=payload.branch or request.GET.get("branch"),
        sticky_key=payload.sticky_key or "",
        group=payload.group or "",
        external_id=payload.external_id or "",
        writes=Writes(payload.writes),
        situation=Situation(payload.scope, given=payload.given),
        reads_recorded=payload.reads_recorded,
    )
    return TaskItem.of(lifecycle.start_task(ref.store, new, by=caller, idempotency_key=idempotency_key))


@routes.get("/tasks", Target.REF)
def list_tasks(ref: Ref, caller: Caller, query: Query[TaskListParameters]) -> TaskList:
    """List the tasks, newest first."""
    return TaskList.of(query.newest_first(lifecycle.visible_tasks(ref, query.task_filter(), by=caller)), TaskItem.of)


@routes.get("/tasks/export", Target.REF, media_types=["application/jsonl"])
def export_tasks(ref: Ref, caller: Caller, query: Query[TaskFilterParameters]) -> StreamingHttpResponse:
    """Download the tasks as JSON Lines, oldest first, each with its steps and their texts."""
    return tasks_response(ref, query.task_filter(), by=caller)


@routes.get("/tasks/{task_id}", Target.REF)
def get_task(ref: Ref, caller: Caller, task_id: int) -> TaskOut:
    """Return a task with the revisions that it read, and the current state of those memories."""
    task = lifecycle.find_task(ref, task_id, by=caller)
    reads = steps.consumed_by(task, by=caller)
    consumed = [ConsumedItem.of(read, now=MemoryItem.of(read.now) if read.now else None) for read in reads]
    return TaskOut.of(task, consumed=consumed)


@routes.delete("/tasks/{task_id}", Target.REF)
def delete_task(ref: Ref, caller: Caller, task_id: int) -> TaskItem:
    """Delete a task's record and its private writes. For owners."""
    task = lifecycle.find_task(ref, task_id, by=caller)
    lifecycle.delete_task(task, by=caller)
    return TaskItem.of(task)


@routes.post("/tasks/{task_id}/finish", Target.REF)
def finish_task(ref: Ref, caller: Caller, task_id: int, payload: FinishIn) -> TaskItem:
    """Record a task's outcome. It can still write, but its reads are no longer recorded. For agents and owners."""
    task = lifecycle.find_task(ref, task_id, by=caller)
    lifecycle.finish_task(task, TaskOutcome(payload.outcome), by=caller, score=payload.score, labels=payload.labels)
    return TaskItem.of(task)


@routes.post("/tasks/{task_id}/reads", Target.REF)
def report_task_reads(ref: Ref, caller: Caller, task_id: int, payload: ReadsIn) -> ReadsOut:
    """Report the texts that a task read outside Pastview, or that it read none. For agents and owners."""
    task = lifecycle.find_task(ref, task_id, by=caller)
    reported = report_reads(task, [(read.path, read.sha256) for read in payload.reads], by=caller)
    return ReadsOut(reads=[ReadOut.of(steps.Consumed(row.path, row.sha256, row.revision, None)) for row in reported])


@routes.post("/tasks/{task_id}/merge", Target.REF, response=WRITTEN)
def merge_task_writes(
    ref: Ref, caller: Caller, task_id: int, payload: MergeIn, idempotency_key: IdempotencyKey = None
) -> Status[Written]:
    """Merge a task's private writes into main, or into the branch that it asked for, as one batch.

    Answers 202 if they wait for review. For agents and owners.
    """
    task = lifecycle.find_task(ref, task_id, by=caller)
    operation = MergeTask(task, idempotency_key=idempotency_key)
    plan = execute(operation, by=caller, reason=payload.message, dry_run=payload.dry_run, expected_plan=payload.plan)
    if plan.outcome:
        return written(plan.outcome)
    paths = sorted({path for each in plan.inputs for path in (each.path, each.to)})
    return Status(200, Written(data_version=plan.head, merges=[], plan=plan.fingerprint, paths=paths))


@routes.get("/tasks/{task_id}/steps", Target.REF)
def list_task_steps(ref: Ref, caller: Caller, task_id: int, query: Query[RowListParameters]) -> StepList:
    """List a task's reads, searches and writes in order, with their texts, and a session's prompts and tool calls."""
    task = lifecycle.find_task(ref, task_id, by=caller)
    page = steps.list_steps(task, after=query.cursor or 0, limit=query.limit, texts=True)
    texts = steps.returned_texts(page.items)
    return StepList.of(page, lambda step: StepItem.of(step, texts, task.store.encodings))


@routes.get("/tasks/{task_id}/steps/{step_id}/rerun", Target.REF)
def rerun_task_search(ref: Ref, caller: Caller, task_id: int, step_id: int) -> RerunOut:
    """Repeat one of a task's searches, both in the task's view and in the present. This is not recorded."""
    task = lifecycle.find_task(ref, task_id, by=caller)
    rerun = steps.run_again(task, step_id, by=caller)
    return RerunOut(then=SearchOut.of_results(rerun.then), now=SearchOut.of_results(rerun.now))
