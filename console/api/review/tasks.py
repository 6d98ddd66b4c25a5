"""Tasks: starting and finishing them, and what they did."""

from typing import Literal

from django.http import HttpRequest, StreamingHttpResponse
from ninja import Query, Status
from pydantic import BaseModel, Field

from console.api.memories.search import SearchOut
from console.api.outcomes import WRITTEN, IdempotencyKey, Written, written
from console.api.previews import DryRun
from console.api.routing import Routes
from console.api.schemas import Body, BranchParameters, MemoryItem, NumberedListParameters, Version, memory_keys
from console.exports.tasks import StepItem, TaskItem, task_keys, tasks_response
from console.http.targets import Target
from memory.access.roles import Caller
from memory.db.pagination import newest_first
from memory.ledger.models import Ref
from memory.ledger.read.views import ViewRequest
from memory.operations.base import execute
from memory.records.rules import Situation
from memory.tasks import lifecycle, steps
from memory.tasks.models import TaskOutcome, Writes
from memory.tasks.reads import report_reads
from memory.tasks.writes import MergeTask
from memory.text.times import parse_moment

routes = Routes()


class TaskIn(Body):
    name: str
    data_version: Version | None = Field(None, description="Default: the present")
    at: str | None = Field(None, description="The ISO 8601 time at which a past task started")
    tag: str | None = None
    include_legacy: bool | None = Field(None, description="Default: unless data_version or tag is given")
    branch: str | None = None
    sticky_key: str | None = Field(
        None, description="Tasks with one key take one side of a rollout. Default: the group."
    )
    group: str | None = None
    external_id: str | None = None
    scope: dict[str, str] = Field({}, description="Under a schema, its user, team, project and environment")
    given: dict[str, str] = Field({}, description="Under a schema, facts for skills' preconditions")
    writes: Literal["live", "private", "none"] = "live"
    reads_recorded: bool | None = Field(None, description="False if it reads elsewhere. Default: unless `at` is given.")


class FinishIn(Body):
    outcome: Literal["success", "failure"]
    score: float | None = None
    labels: list[str] = []


class ReadIn(Body):
    path: str
    sha256: str = Field(description="Of the text, without a history block")


class ReadsIn(Body):
    reads: list[ReadIn]


class MergeIn(DryRun):
    message: str = ""


class TaskFilterParameters(BranchParameters):
    name: str = Field("", description="A part of the name")
    group: str = ""
    external_id: str = ""
    label: str = ""
    outcome: Literal["", "success", "failure", "running"] = ""

    def wanted(self) -> lifecycle.TaskFilter:
        return lifecycle.TaskFilter(self.name, self.group, self.external_id, self.label, self.outcome)


class TaskListParameters(TaskFilterParameters, NumberedListParameters):
    pass


class TaskList(BaseModel):
    items: list[TaskItem]
    next: str | None


class ReadOut(BaseModel):
    path: str
    sha256: str
    data_version: int | None = Field(description="null for a legacy file, or if it is not matched")
    matched: bool = Field(description="False for a reported text that the ledger never held at that path")


class ConsumedItem(ReadOut):
    changed: bool = Field(description="The memory was edited, moved or deleted since")
    now: MemoryItem | None


class TaskOut(TaskItem):
    consumed: list[ConsumedItem]


class ReadsOut(BaseModel):
    reads: list[ReadOut]


class StepList(BaseModel):
    items: list[StepItem]
    next: str | None


class RerunOut(BaseModel):
    then: SearchOut
    now: SearchOut


def _read(used: steps.Consumed) -> ReadOut:
    version = used.revision.known_version if used.revision else None
    return ReadOut(path=used.path, sha256=used.sha256, data_version=version, matched=used.revision is not None)


@routes.post("/tasks", Target.REF)
def start_task(
    ref: Ref, caller: Caller, request: HttpRequest, payload: TaskIn, idempotency_key: IdempotencyKey = None
) -> TaskItem:
    """Pin a view. For agents and owners."""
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
    return TaskItem(**task_keys(lifecycle.start_task(ref.store, new, by=caller, idempotency_key=idempotency_key)))


@routes.get("/tasks", Target.REF)
def list_tasks(ref: Ref, caller: Caller, query: Query[TaskListParameters]) -> TaskList:
    """Newest first."""
    tasks = lifecycle.visible_tasks(ref, query.wanted(), by=caller)
    page = newest_first(tasks, query.cursor, query.limit)
    return TaskList(items=[TaskItem(**task_keys(task)) for task in page.items], next=page.next)


@routes.get("/tasks/export", Target.REF, media_types=["application/jsonl"])
def export_tasks(ref: Ref, caller: Caller, query: Query[TaskFilterParameters]) -> StreamingHttpResponse:
    """JSON Lines, oldest first: each task with its steps and their texts."""
    return tasks_response(ref, query.wanted(), by=caller)


@routes.get("/tasks/{task_id}", Target.REF)
def get_task(ref: Ref, caller: Caller, task_id: int) -> TaskOut:
    """With the revisions that it consumed, and what has become of them."""
    task = lifecycle.find_task(ref, task_id, by=caller)
    consumed = [
        ConsumedItem(
            **vars(_read(used)), changed=used.changed, now=MemoryItem(**memory_keys(used.now)) if used.now else None
        )
        for used in steps.consumed_by(task, by=caller)
    ]
    return TaskOut(**task_keys(task), consumed=consumed)


@routes.delete("/tasks/{task_id}", Target.REF)
def delete_task(ref: Ref, caller: Caller, task_id: int) -> TaskItem:
    """Drop its record and its private writes. For owners."""
    task = lifecycle.find_task(ref, task_id, by=caller)
    lifecycle.delete_task(task, by=caller)
    return TaskItem(**task_keys(task))


@routes.post("/tasks/{task_id}/finish", Target.REF)
def finish_task(ref: Ref, caller: Caller, task_id: int, payload: FinishIn) -> TaskItem:
    """It can still write what it has learned, but its reads are no longer recorded."""
    task = lifecycle.find_task(ref, task_id, by=caller)
    lifecycle.finish_task(task, TaskOutcome(payload.outcome), by=caller, score=payload.score, labels=payload.labels)
    return TaskItem(**task_keys(task))


@routes.post("/tasks/{task_id}/reads", Target.REF)
def report_task_reads(ref: Ref, caller: Caller, task_id: int, payload: ReadsIn) -> ReadsOut:
    """Report what it read elsewhere. An empty list says that it read nothing."""
    task = lifecycle.find_task(ref, task_id, by=caller)
    reported = report_reads(task, [(read.path, read.sha256) for read in payload.reads], by=caller)
    return ReadsOut(reads=[_read(steps.Consumed(used.path, used.sha256, used.revision, None)) for used in reported])


@routes.post("/tasks/{task_id}/merge", Target.REF, response=WRITTEN)
def merge_task_writes(
    ref: Ref, caller: Caller, task_id: int, payload: MergeIn, idempotency_key: IdempotencyKey = None
) -> Status[Written]:
    """Send its private writes to the main line, as one stale write."""
    task = lifecycle.find_task(ref, task_id, by=caller)
    operation = MergeTask(task, idempotency_key=idempotency_key)
    plan = execute(operation, by=caller, reason=payload.message, dry_run=payload.dry_run, expected_plan=payload.plan)
    if plan.outcome:
        return written(plan.outcome)
    paths = sorted({path for each in plan.inputs for path in (each.path, each.to)})
    return Status(200, Written(data_version=plan.head, merges=[], plan=plan.fingerprint, paths=paths))


@routes.get("/tasks/{task_id}/steps", Target.REF)
def list_task_steps(ref: Ref, caller: Caller, task_id: int, query: Query[NumberedListParameters]) -> StepList:
    """Its reads, searches and writes in order, with ranks and texts."""
    task = lifecycle.find_task(ref, task_id, by=caller)
    page = steps.list_steps(task, after=query.cursor or 0, limit=query.limit, texts=True)
    texts = steps.returned_texts(page.items)
    return StepList(items=[StepItem.of(step, texts, task.store.encodings) for step in page.items], next=page.next)


@routes.get("/tasks/{task_id}/steps/{step_id}/rerun", Target.REF)
def rerun_task_search(ref: Ref, caller: Caller, task_id: int, step_id: int) -> RerunOut:
    """One of its searches again, in its view and in the present. This is not recorded."""
    task = lifecycle.find_task(ref, task_id, by=caller)
    rerun = steps.run_again(task, step_id, by=caller)
    return RerunOut(then=SearchOut.of(rerun.then), now=SearchOut.of(rerun.now))
