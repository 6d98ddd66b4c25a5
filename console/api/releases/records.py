"""The published schema, the context that it gives for a question, and traces."""

import json
from datetime import datetime
from typing import Any

from ninja import Query, Status
from pydantic import BaseModel, Field

from console.api.routing import Routes, responses
from console.api.schemas import (
    Body,
    MemoryItem,
    NumberedListParameters,
    SituationParameters,
    ViewOut,
    ViewParameters,
    memory_keys,
)
from console.http.targets import Target
from memory.access.roles import Caller
from memory.core.errors import NotFound
from memory.db.pagination import newest_first
from memory.ledger.models import Ref, Store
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

routes = Routes()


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
        held = outcome.proposal.id if outcome and outcome.proposal and outcome.needs_review else None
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


@routes.get("/schema", Target.REF)
def get_schema(ref: Ref, caller: Caller, query: Query[ViewParameters]) -> SchemaOut:
    """The one in force in the view."""
    with query.open_view(ref, caller) as view:
        if (found := activation_at(view.ref, view.version)) is None:
            raise NotFound("No schema is in force at this version.")
        return SchemaOut(**vars(found.schema), data_version=found.data_version)


@routes.post("/schema", Target.STORE)
def adopt_schema(store: Store, caller: Caller, payload: FileIn) -> SchemaOut:
    """The store's first. For owners."""
    version = inputs.adopt_schema(store, SourceFile("source", payload.source), by=caller)
    return SchemaOut(**vars(inputs.published(store).schema), data_version=version)


@routes.get("/context", Target.REF)
def get_context(ref: Ref, caller: Caller, query: Query[ContextParameters]) -> ContextOut:
    """A search that is cut to the retrieval policy's number of records and tokens, as in a replay."""
    with query.tracked_read(ref, caller, StepKind.SEARCH, query.q) as read:
        results, items = context_for(read, query.q, query.mode, query.situation())
    note_search(read, query.view_request(), query.q, query.situation())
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


@routes.get("/traces", Target.STORE, None)
def list_traces(store: Store, caller: Caller, query: Query[NumberedListParameters]) -> TraceList:
    """Newest first."""
    traces = inputs.list_traces(store, by=caller)
    page = newest_first(traces, query.cursor, query.limit)
    return TraceList(items=[TraceItem.of(trace) for trace in page.items], next=page.next)


@routes.post("/traces", Target.STORE, response=responses(TracesOut) | {202: TracesOut})
def add_traces(store: Store, caller: Caller, payload: TracesIn) -> Status[TracesOut]:
    """For agents and owners. Sending one again changes nothing."""
    traces = parsed_traces(payload.traces)
    return TracesOut.of(store, traces, inputs.add_traces(store, traces, by=caller, write=payload.write))


@routes.get("/traces/{name}", Target.STORE, None)
def get_trace(store: Store, caller: Caller, name: str) -> TraceItem:
    """As a record's provenance names it."""
    return TraceItem.of(inputs.find_trace(store, name, by=caller))


@routes.post("/tasks/{task_id}/trace", Target.STORE, response=responses(TracesOut) | {202: TracesOut})
def freeze_task(store: Store, caller: Caller, task_id: int, payload: FreezeIn) -> Status[TracesOut]:
    """Keep a finished task as a trace. For agents and owners."""
    body = plain(inputs.trace_of(find_task(store.main, task_id, by=caller)))
    traces = parsed_traces([body | {"events": [*body["events"], *payload.events]}])
    return TracesOut.of(
        store, traces, inputs.add_traces(store, traces, by=caller, write=payload.write, task_id=task_id)
    )
