"""Routes for the published schema, the records that it selects for a query, and traces."""

import json
from datetime import datetime
from typing import Any

from ninja import Query, Status
from pydantic import Field

from console.api.paging import PageOut, RowListParameters
from console.api.routing import Routes, responses
from console.api.schemas import Body, MemoryItem, Out, SituationParameters, ViewOut, ViewParameters
from console.http.targets import Target
from memory.access.roles import Caller
from memory.core.errors import NotFound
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
from memory.search.query.modes import SearchMode
from memory.tasks.lifecycle import find_task
from memory.tasks.models import StepKind

routes = Routes()


class FileIn(Body):
    source: str = Field(description="The file's text")


class SchemaOut(Out):
    version: str
    source: str = Field(description="The schema, as YAML")
    data_version: int = Field(description="The version at which it took effect")


class ContextParameters(SituationParameters):
    q: str
    mode: SearchMode = SearchMode.HYBRID


class ContextItem(MemoryItem):
    text: str = Field(description="The record's body, or its best passage if the whole body does not fit")
    kind: str
    trace: str | None


class ContextOut(Out):
    items: list[ContextItem]
    schema_version: str | None
    view: ViewOut


class TracesIn(Body):
    traces: list[dict[str, Any]] = Field(max_length=10_000)
    write: bool = Field(False, description="Also write the records that the published schema makes of them")


class FreezeIn(Body):
    events: list[dict[str, Any]] = Field([], description="More events for the trace, such as a user's correction")
    write: bool = False


class TracesOut(Out):
    ids: list[str]
    data_version: int
    proposal: int | None = Field(description="Set if the records wait for review")

    @classmethod
    def of(cls, store: Store, traces: list[Trace], outcome: WriteOutcome | None) -> Status["TracesOut"]:
        proposal = outcome.proposal.id if outcome and outcome.proposal and outcome.needs_review else None
        version, ids = outcome.data_version if outcome else head_of(store.main), [trace.id for trace in traces]
        return Status(202 if proposal else 200, cls(ids=ids, data_version=version, proposal=proposal))


class TraceItem(Out):
    body: dict[str, Any]
    written: bool
    task: int | None
    actor: str
    created_at: datetime

    @classmethod
    def of(cls, trace: StoredTrace) -> "TraceItem":
        return cls.from_object(trace, task=trace.task_id)


class TraceList(PageOut[TraceItem]):
    pass


def parse_traces(bodies: list[dict[str, Any]]) -> list[Trace]:
    return parse_lines(SourceFile("traces", "\n".join(map(json.dumps, bodies))), Trace)


@routes.get("/schema", Target.REF)
def get_schema(ref: Ref, caller: Caller, query: Query[ViewParameters]) -> SchemaOut:
    """Return the schema that is in effect in the view."""
    with query.open_view(ref, caller) as view:
        if (activation := activation_at(view.ref, view.version)) is None:
            raise NotFound("No schema is in force at this version.")
        return SchemaOut.from_object(activation.schema, data_version=activation.data_version)


@routes.post("/schema", Target.STORE)
def adopt_schema(store: Store, caller: Caller, payload: FileIn) -> SchemaOut:
    """Give the store its first schema. Later schemas are released as candidates. For owners of the whole store."""
    version = inputs.adopt_schema(store, SourceFile("source", payload.source), by=caller)
    return SchemaOut.from_object(inputs.published(store).schema, data_version=version)


@routes.get("/context", Target.REF)
def get_context(ref: Ref, caller: Caller, query: Query[ContextParameters]) -> ContextOut:
    """Return the best records for a query, as many as the schema's `limit` and `context_tokens` allow."""
    with query.tracked_read(ref, caller, StepKind.SEARCH, query.q) as read:
        results, selected = context_for(read, query.q, query.mode, query.situation())
    note_search(read, query.view_request(), query.q, query.situation())
    items = [
        ContextItem.of(i.hit.revision, text=i.body, kind=i.record.kind, trace=i.record.event.rpartition("#")[0] or None)
        for i in selected
    ]
    return ContextOut(items=items, schema_version=results.schema, view=ViewOut.of(results.view))


@routes.get("/traces", Target.STORE, None)
def list_traces(store: Store, caller: Caller, query: Query[RowListParameters]) -> TraceList:
    """List the traces of the whole store, newest first. For every role."""
    return TraceList.of(query.newest_first(inputs.list_traces(store, by=caller)), TraceItem.of)


@routes.post("/traces", Target.STORE, response=responses(TracesOut) | {202: TracesOut})
def add_traces(store: Store, caller: Caller, payload: TracesIn) -> Status[TracesOut]:
    """Add traces and, with `write`, the records that they produce. For agents and owners of the whole store.

    Sending a trace again does not duplicate it. Answers 202 if the records wait for review.
    """
    traces = parse_traces(payload.traces)
    return TracesOut.of(store, traces, inputs.add_traces(store, traces, by=caller, write=payload.write))


@routes.get("/traces/{name}", Target.STORE, None)
def get_trace(store: Store, caller: Caller, name: str) -> TraceItem:
    """Return a trace by its id, which a record's provenance gives. For every role, in the whole store."""
    return TraceItem.of(inputs.find_trace(store, name, by=caller))


@routes.post("/tasks/{task_id}/trace", Target.STORE, response=responses(TracesOut) | {202: TracesOut})
def freeze_task(store: Store, caller: Caller, task_id: int, payload: FreezeIn) -> Status[TracesOut]:
    """Save a finished task as a trace and, with `write`, write its records.

    For agents and owners of the whole store.
    """
    body = plain(inputs.trace_of(find_task(store.main, task_id, by=caller)))
    traces = parse_traces([body | {"events": [*body["events"], *payload.events]}])
    outcome = inputs.add_traces(store, traces, by=caller, write=payload.write, task_id=task_id)
    return TracesOut.of(store, traces, outcome)
