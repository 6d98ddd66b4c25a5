"""The published schema, the context that it gives for a question, and traces."""

import json
from datetime import datetime
from typing import Any

from django.http import HttpRequest
from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from console.api.auth import enter, enter_frozen, look_for, reading
from console.api.schemas import (
    Body,
    MemoryItem,
    NumberedListParameters,
    SituationParameters,
    ViewOut,
    ViewParameters,
    answers,
    memory_keys,
)
from memory.core.errors import NotFound
from memory.db.pagination import newest_first
from memory.ledger.models import Store
from memory.ledger.read.views import head_of
from memory.ledger.schemas import activation_at
from memory.merging.submit import WriteOutcome
from memory.records.sources import SourceFile, parse_lines, plain
from memory.records.traces import Trace
from memory.releases import inputs
from memory.releases.context import context_for
from memory.releases.deploy.shadow import note_search
from memory.releases.models import StoredTrace
from memory.search.query.search import SearchMode
from memory.tasks.lifecycle import find_task
from memory.tasks.models import StepKind

router = Router()


class FileIn(Body):
    source: str = Field(description="The file's text")


class SchemaOut(BaseModel):
    version: str
    source: str = Field(description="YAML")
    data_version: int = Field(description="Since when it is in force")


class ContextParameters(SituationParameters):
    q: str
    mode: SearchMode = SearchMode.HYBRID


class ContextItem(MemoryItem):
    text: str = Field(description="Its body, or its best passage if the whole does not fit")
    kind: str
    trace: str | None


class ContextOut(BaseModel):
    items: list[ContextItem]
    schema_version: str | None
    view: ViewOut


class TracesIn(Body):
    traces: list[dict[str, Any]] = Field(max_length=10_000)
    write: bool = Field(False, description="Also make them into records, by the published schema's rules")


class FreezeIn(Body):
    events: list[dict[str, Any]] = Field([], description="What only the agent knows, such as a user's correction")
    write: bool = False


class TracesOut(BaseModel):
    ids: list[str]
    data_version: int
    proposal: int | None = Field(description="If the records wait for a person")

    @classmethod
    def of(cls, store: Store, traces: list[Trace], outcome: WriteOutcome | None) -> Status["TracesOut"]:
        held = outcome.proposal.id if outcome and outcome.proposal and outcome.held else None
        version = outcome.data_version if outcome else head_of(store.main)
        return Status(
            202 if held else 200, cls(ids=[trace.id for trace in traces], data_version=version, proposal=held)
        )


class TraceItem(BaseModel):
    body: dict[str, Any]
    written: bool
    task: int | None
    actor: str
    created_at: datetime

    @classmethod
    def of(cls, trace: StoredTrace) -> "TraceItem":
        return cls(**vars(trace), task=trace.task_id)


class TraceList(BaseModel):
    items: list[TraceItem]
    next: str | None


def parsed_traces(given: list[dict[str, Any]]) -> list[Trace]:
    return parse_lines(SourceFile("traces", "\n".join(map(json.dumps, given))), Trace)


@router.get("/{store}/schema", response=answers(SchemaOut))
def get_schema(request: HttpRequest, store: str, query: Query[ViewParameters]) -> SchemaOut:
    """The one in force in the view."""
    with reading(request, store, query) as view:
        if (found := activation_at(view.ref, view.version)) is None:
            raise NotFound("No schema is in force at this version.")
        return SchemaOut(**vars(found.schema), data_version=found.data_version)


@router.post("/{store}/schema", response=answers(SchemaOut))
def adopt_schema(request: HttpRequest, store: str, payload: FileIn) -> SchemaOut:
    """The store's first. For owners."""
    found, caller = enter(request, store)
    version = inputs.adopt_schema(found, SourceFile("source", payload.source), by=caller)
    return SchemaOut(**vars(inputs.published(found).schema), data_version=version)


@router.get("/{store}/context", response=answers(ContextOut))
def get_context(request: HttpRequest, store: str, query: Query[ContextParameters]) -> ContextOut:
    """A search that is cut to the retrieval policy's number of records and tokens, as in a replay."""
    with look_for(request, store, query, StepKind.SEARCH, query.q) as look:
        results, items = context_for(look, query.q, query.mode, query.situation())
    note_search(look, query.view_request(), query.q, query.situation())
    found = [
        ContextItem(
            **memory_keys(i.hit.revision),
            text=i.body,
            kind=i.record.kind,
            trace=i.record.event.rpartition("#")[0] or None,
        )
        for i in items
    ]
    return ContextOut(items=found, schema_version=results.schema, view=ViewOut.of(results.view))


@router.get("/{store}/traces", response=answers(TraceList))
def list_traces(request: HttpRequest, store: str, query: Query[NumberedListParameters]) -> TraceList:
    """Newest first."""
    found, caller = enter_frozen(request, store)
    traces = inputs.list_traces(found, by=caller)
    page = newest_first(traces, query.cursor, query.limit)
    return TraceList(items=[TraceItem.of(trace) for trace in page.items], next=page.next)


@router.post("/{store}/traces", response=answers(TracesOut) | {202: TracesOut})
def add_traces(request: HttpRequest, store: str, payload: TracesIn) -> Status[TracesOut]:
    """For agents and owners. Sending one again changes nothing."""
    (found, caller), traces = enter(request, store), parsed_traces(payload.traces)
    return TracesOut.of(found, traces, inputs.add_traces(found, traces, by=caller, write=payload.write))


@router.get("/{store}/traces/{name}", response=answers(TraceItem))
def get_trace(request: HttpRequest, store: str, name: str) -> TraceItem:
    """As a record's provenance names it."""
    found, caller = enter_frozen(request, store)
    return TraceItem.of(inputs.find_trace(found, name, by=caller))


@router.post("/{store}/tasks/{task_id}/trace", response=answers(TracesOut) | {202: TracesOut})
def freeze_task(request: HttpRequest, store: str, task_id: int, payload: FreezeIn) -> Status[TracesOut]:
    """Keep a finished task as a trace. For agents and owners."""
    found, caller = enter(request, store)
    body = plain(inputs.trace_of(find_task(found.main, task_id, by=caller)))
    traces = parsed_traces([body | {"events": [*body["events"], *payload.events]}])
    return TracesOut.of(
        found, traces, inputs.add_traces(found, traces, by=caller, write=payload.write, task_id=task_id)
    )
