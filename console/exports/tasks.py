"""Tasks as JSON, for the API's answers and for JSON Lines."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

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
    data_version: int = Field(description="The pinned view")
    branch: str
    rollout: int | None = Field(description="The one that chose its branch")
    include_legacy: bool
    partial: bool
    prefix: str = Field(description="The folder that it was confined to, if any")
    scope: dict[str, str]
    given: dict[str, str]
    reads_recorded: bool
    actor: str
    started_at: datetime
    finished_at: datetime | None
    outcome: TaskOutcome | None
    score: float | None
    labels: list[str]


def task_keys(task: Task) -> dict[str, Any]:
    return vars(task) | {
        "scope": task.record_scope,
        "outcome": task.outcome or None,
        "branch": task.branch.name,
        "rollout": task.rollout_id,
    }


class StepText(BaseModel):
    path: str
    sha256: str
    text: str | None = Field(description="null if it was erased, or was reported and is not in the ledger")
    own: bool = Field(description="The task submitted it")
    rank: int | None = None
    score: float | None = None
    data_version: int | None = Field(default=None, description="Of the revision that was returned")
    op: str | None = Field(default=None, description="Of a write")
    former_path: str | None = None


class StepItem(BaseModel):
    id: int
    kind: StepKind
    at: datetime
    query: str = Field(description="A query, a path or a prefix; for a write, its message")
    options: dict[str, Any]
    error: str | None = Field(description="The code, if there was nothing to read")
    data_version: int | None = Field(description="Of the batch that it made")
    proposal: int | None
    items: list[StepText]

    @classmethod
    def of(cls, found: StepDetail, texts: dict[int, bytes], encodings: list[str]) -> "StepItem":
        consumed = [
            StepText(
                **vars(used),
                own=used.own_id is not None,
                text=decode(texts[used.id], encodings).text if used.id in texts else None,
                data_version=used.revision.known_version if used.revision else None,
            )
            for used in found.consumed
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
            for row in found.written
            for text in [bytes(row.text or b"")]
        ]
        step = found.step
        return cls(**vars(step) | {"error": step.error or None}, proposal=step.proposal_id, items=consumed + written)


class TaskRecord(TaskItem):
    steps: list[StepItem]


def task_lines(ref: Ref, wanted: TaskFilter, *, by: Caller) -> Iterator[bytes]:
    records = (
        TaskRecord(**task_keys(task), steps=[StepItem.of(step, texts, ref.store.encodings) for step in steps])
        for task, steps, texts in export_tasks(ref, wanted, by=by)
    )
    # In ASCII, since some readers also end a line at separators that Unicode has.
    return (record.model_dump_json(ensure_ascii=True).encode() + b"\n" for record in records)


def tasks_response(ref: Ref, wanted: TaskFilter, *, by: Caller) -> StreamingHttpResponse:
    """A failure on the way breaks the connection, so a short export is never taken for a whole one."""
    headers = {"Content-Disposition": content_disposition_header(True, f"{ref.store.name}-tasks.jsonl")}
    return StreamingHttpResponse(task_lines(ref, wanted, by=by), content_type="application/jsonl", headers=headers)
