"""The JSON form of tasks, for the API's responses and for the JSON Lines export."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, Literal, Self

from django.http import StreamingHttpResponse
from django.utils.http import content_disposition_header
from pydantic import BaseModel, Field

from memory.access.roles import Caller
from memory.ledger.models import Ref
from memory.tasks.lifecycle import TaskFilter
from memory.tasks.models import StepKind, Task, TaskOutcome, Writes
from memory.tasks.steps import StepDetail, export_tasks
from memory.text.encoding import decode, sha256


class TaskItem(BaseModel):
    id: int
    name: str
    group: str
    external_id: str
    writes: Writes
    data_version: int = Field(description="The version that the task reads")
    branch: str
    rollout: int | None = Field(description="The rollout that chose its branch")
    include_legacy: bool
    partial: bool
    prefix: str = Field(description="The folder that it was restricted to, if any")
    read_prefixes: list[str] = Field(description='Folders that it may read. "" is the whole store.')
    write_prefixes: list[str] = Field(description="Folders that it may write. Two empty lists restrict nothing.")
    scope: dict[str, str]
    given: dict[str, str]
    reads_recorded: bool
    actor: str
    started_at: datetime
    finished_at: datetime | None = Field(description="A session can end without an outcome")
    outcome: TaskOutcome | None
    score: float | None
    labels: list[str]
    agent: str = Field(description="For a session, the agent's name, such as `claude-code`; otherwise empty")
    machine: str = Field(description="For a session, the machine on which it started; otherwise empty")

    @classmethod
    def of(cls, task: Task, **fields: Any) -> Self:
        converted = {"scope": task.record_scope, "outcome": task.outcome or None}
        return cls(**vars(task) | converted, branch=task.branch.name, rollout=task.rollout_id, **fields)


class StepText(BaseModel):
    path: str
    sha256: str
    text: str | None = Field(description="null if it was erased, or was reported and is not in the ledger")
    own: bool = Field(description="The task wrote this text itself")
    rank: int | None = None
    score: float | None = None
    data_version: int | None = Field(default=None, description="The version of the revision that was read or written")
    op: str | None = Field(default=None, description="Set for a write")
    former_path: str | None = None


class StepItem(BaseModel):
    id: int
    kind: StepKind
    at: datetime
    query: str = Field(description="A query, a path or a prefix; a write's message; a prompt, or a tool's input")
    options: dict[str, Any]
    error: str | None = Field(description="The error code, if there was nothing to read")
    data_version: int | None = Field(description="For a write, the version of its batch")
    proposal: int | None
    erased: Literal["pruned", "forgotten"] | None = Field(description="Set if a prompt or a tool call lost its content")
    items: list[StepText]

    @classmethod
    def of(cls, detail: StepDetail, texts: dict[int, bytes], encodings: list[str]) -> "StepItem":
        consumed = [
            StepText(
                **vars(read),
                own=read.own_id is not None,
                text=decode(texts[read.id], encodings).text if read.id in texts else None,
                data_version=read.revision.known_version if read.revision else None,
            )
            for read in detail.consumed
        ]
        written = [
            StepText(
                path=row.path,
                sha256=sha256(text),
                text=decode(text, encodings).text,
                own=True,
                op=row.op,
                former_path=row.former_path or None,
            )
            for row in detail.written
            for text in [bytes(row.text or b"")]
        ]
        written += [
            StepText(
                path=file.path,
                sha256=file.sha256,
                text=None if file.text is None else decode(file.text, encodings).text,
                own=True,
                data_version=file.data_version,
                op=file.op or None,
                former_path=file.former_path or None,
            )
            for file in detail.session_writes
        ]
        step = detail.step
        converted = {"error": step.error or None, "erased": step.erasure or None, "proposal": step.proposal_id}
        return cls(**vars(step) | converted, items=consumed + written)


class TaskRecord(TaskItem):
    steps: list[StepItem]


def task_lines(ref: Ref, wanted: TaskFilter, *, by: Caller) -> Iterator[bytes]:
    records = (
        TaskRecord.of(task, steps=[StepItem.of(step, texts, ref.store.encodings) for step in steps])
        for task, steps, texts in export_tasks(ref, wanted, by=by)
    )
    # The output is ASCII, because some readers also split lines at Unicode's line separators.
    return (record.model_dump_json(ensure_ascii=True).encode() + b"\n" for record in records)


def tasks_response(ref: Ref, wanted: TaskFilter, *, by: Caller) -> StreamingHttpResponse:
    """Stream the export. A failure breaks the connection, so that nobody takes a partial export for a whole one."""
    headers = {"Content-Disposition": content_disposition_header(True, f"{ref.store.name}-tasks.jsonl")}
    return StreamingHttpResponse(task_lines(ref, wanted, by=by), content_type="application/jsonl", headers=headers)
