"""Stores and reads the inputs of a store's releases: its schemas, traces, test cases and policy."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction
from django.db.models import QuerySet

from memory.access import audit
from memory.access.roles import Caller, Permission
from memory.core.errors import Conflict, InvalidInput, NotFound
from memory.core.messages import Message
from memory.db.locks import LockSpace, locked
from memory.ledger.models import SchemaActivation, SchemaVersion, Store
from memory.ledger.read.views import head_of
from memory.ledger.schemas import activate_schema, activation_at, rules_at
from memory.ledger.write.commit import CommitMetadata
from memory.ledger.write.requests import ChangeRequest
from memory.llm import chat
from memory.merging.models import State
from memory.merging.submit import WriteOutcome, submit
from memory.records.schema import Schema, stored_schema
from memory.records.sources import SourceFile, as_yaml, parse_lines, parse_yaml, plain
from memory.records.traces import Trace, TraceEvent, records_of
from memory.releases import llm
from memory.releases.migrate.rewrite import Rewrite, rewrite
from memory.releases.models import Purpose, ReleaseFile, StoredTrace
from memory.releases.spec.definitions import Case, Policy
from memory.releases.trace_reviews import note_outcome, waiting_proposal
from memory.tasks.models import StepKind, Task
from memory.text.encoding import printable


def published(store: Store) -> SchemaActivation:
    """Return the activation of the schema that is in force on main, or raise Conflict if the store has none."""
    store.refresh_from_db(fields=["has_schema"])
    if (activation := activation_at(store.main)) is None:
        raise Conflict("The store has no schema yet. An owner can adopt the first one.")
    return activation


def list_activations(store: Store, *, by: Caller) -> QuerySet[SchemaActivation]:
    """Return the activations of schemas on main, newest first."""
    by.require_whole_store(Permission.READ, Message("list schemas, which belong to the whole store"))
    on_main = SchemaActivation.objects.filter(branch_id=store.main_branch_id)
    return on_main.select_related("schema").order_by("-data_version")


def require_new_version(store: Store, schema: Schema) -> SchemaVersion | None:
    """Raise Conflict if a different schema has this version. Return the stored schema if it is equal, else None."""
    known = SchemaVersion.objects.filter(store=store, version=schema.version).first()
    if known and stored_schema(known.source) != schema:
        raise Conflict("Another schema has had the version {version}. A schema never changes.", version=schema.version)
    return known


def keep_schema(store: Store, schema: Schema, text: str = "") -> SchemaVersion:
    """Return the schema's `SchemaVersion` row, creating it if the schema's version is new."""
    return require_new_version(store, schema) or SchemaVersion.objects.create(
        store_id=store.id, version=schema.version, source=text or as_yaml(schema)
    )


def adopt_schema(store: Store, source: SourceFile, *, by: Caller) -> int:
    """Activate the store's first schema, which needs no replay and changes no memory. Return the batch's version."""
    by.require_whole_store(Permission.PUBLISH)
    schema = parse_yaml(source, Schema)
    with locked(LockSpace.RELEASES, store.id):
        store.refresh_from_db(fields=["has_schema"])
        if store.has_schema:
            raise Conflict("The store has a schema. A new one has to be proposed as a candidate.")
        metadata = CommitMetadata(audit.Action.RELEASE, by.actor, by.source, f"Adopt schema {schema.version}")

        def activate(version: int) -> None:
            activate_schema(store.main, keep_schema(store, schema, source.text), version)

        return rewrite(store.main, lambda view: Rewrite(), metadata, activate)


def current_file(store: Store, purpose: Purpose) -> ReleaseFile | None:
    return ReleaseFile.objects.filter(store=store, purpose=purpose).order_by("id").last()


def read_file(store: Store, purpose: Purpose, *, by: Caller) -> ReleaseFile:
    by.require_whole_store(Permission.READ_CASES if purpose == Purpose.CASES else Permission.READ_CANDIDATES)
    if (file := current_file(store, purpose)) is None:
        raise NotFound("No such file has been loaded into this store.")
    return file


def policy_in(file: ReleaseFile | None) -> Policy:
    return parse_yaml(SourceFile("the policy", file.source), Policy) if file else Policy()


def cases_in(file: ReleaseFile) -> list[Case]:
    return parse_lines(SourceFile("the cases", file.source), Case)


@transaction.atomic
def set_file(store: Store, purpose: Purpose, source: SourceFile, *, by: Caller) -> ReleaseFile:
    by.require_whole_store(Permission.PUBLISH)
    if (known := current_file(store, purpose)) and known.source == source.text:
        return known
    if purpose == Purpose.POLICY:
        policy = parse_yaml(source, Policy)
        earlier = ReleaseFile.objects.filter(store=store, purpose=purpose, label=policy.version).last()
        if earlier and policy_in(earlier) != policy:
            raise Conflict(
                "Another policy has had the version {version}. Give this one its own.", version=policy.version
            )
        label, action = policy.version, audit.Action.POLICY_SET
    else:
        cases = parse_lines(source, Case)
        other = current_file(store, Purpose.VALIDATION if purpose == Purpose.CASES else Purpose.CASES)
        asked = {(case.question, *sorted(case.scope.items())) for case in (cases_in(other) if other else [])}
        if shared := [case.id for case in cases if (case.question, *sorted(case.scope.items())) in asked]:
            raise InvalidInput("Case {name} is both held out and in the validation set.", name=shared[0])
        label, action = str(len(cases)), audit.Action.CASES_SET
    audit.note(action, by, store.id, purpose=purpose, label=label)
    return ReleaseFile.objects.create(
        store=store, purpose=purpose, source=source.text, label=label, actor=by.actor.name
    )


def list_traces(store: Store, *, by: Caller) -> QuerySet[StoredTrace]:
    needed = Permission.REPLAY if by.may(Permission.REPLAY) else Permission.READ
    by.require_whole_store(needed, Message("read traces, which belong to the whole store"))
    return StoredTrace.objects.filter(store=store).order_by("-id")


def find_trace(store: Store, name: str, *, by: Caller) -> StoredTrace:
    if (trace := list_traces(store, by=by).filter(name=printable(name)).first()) is None:
        raise NotFound("There is no trace named {name!r}.", name=name)
    return trace


def traces_in(rows: QuerySet[StoredTrace]) -> list[Trace]:
    return [Trace.model_validate(body) for body in rows.order_by("id").values_list("body", flat=True)]


def add_traces(
    store: Store, traces: Sequence[Trace], *, by: Caller, write: bool = False, task_id: int | None = None
) -> WriteOutcome | None:
    """Store traces and, with `write`, write the records that the published schema makes of them, in one batch.

    Adding a trace again does not duplicate it. Return the outcome of the write, or None without `write`.
    """
    by.require_whole_store(Permission.WRITE, Message("add traces, which belong to the whole store"))
    if write:
        published(store)
    rows = StoredTrace.objects.filter(store=store, name__in=[trace.id for trace in traces])
    with transaction.atomic():
        new = [
            StoredTrace(store=store, name=t.id, body=plain(t), written=False, task_id=task_id, actor=by.actor.name)
            for t in traces
        ]
        before = set(rows.values_list("name", flat=True))
        StoredTrace.objects.bulk_create(new, 200, ignore_conflicts=True)
        known = {trace.id: trace for trace in traces_in(rows)}
        if other := next((trace for trace in traces if known[trace.id] != trace), None):
            raise Conflict("Another trace has the id {name}. A trace never changes.", name=other.id)
        if added := known.keys() - before:
            audit.note(audit.Action.TRACE_ADD, by, store.id, traces=len(added))
    if not write or not (rules := rules_at(store.main)):
        return None
    waiting = waiting_proposal(rows)
    fresh = traces_in(rows.filter(written=False).exclude(proposal__state=State.OPEN))
    if waiting and not fresh:
        return WriteOutcome(head_of(store.main), waiting)
    extract = llm.extract if chat.model_name() else None
    writes = [ChangeRequest("put", w.path, w.text) for trace in fresh for w in records_of(trace, rules.schema, extract)]
    message = f"Learn from the trace {fresh[0].id}" if len(fresh) == 1 else f"Learn from {len(fresh):,} traces"
    outcome = submit(store.main, writes, by=by, message=message)
    note_outcome(rows.filter(name__in=[trace.id for trace in fresh]), outcome)
    return outcome


def trace_of(task: Task) -> Trace:
    """Convert a finished task's requests into a trace. It contains queries and paths, but no memory's text."""
    if task.is_session:
        # A trace would be a second copy of the evidence, with other readers and out of the reach of pruning.
        raise Conflict("Task {number} is an agent's session, which can't be saved as a trace.", number=task.id)
    if task.is_trial:
        raise Conflict("Task {number} is a trial, which can't be saved as a trace.", number=task.id)
    if not task.outcome:
        raise Conflict("Task {number} has not finished.", number=task.id)
    events = []
    for step in task.steps.order_by("id").prefetch_related("consumed")[:2000]:
        paths = [used.path for used in step.consumed.all()]
        events.append(TraceEvent(type="action", text=f"{step.kind} {step.query}", time=step.at))
        if step.kind == StepKind.SEARCH and not paths:
            data: dict[str, Any] = {"empty_search": step.query}
            events.append(TraceEvent(type="tool_result", text="Nothing was found.", ok=False, data=data))
        elif paths or step.error:
            text = "\n".join(paths) or step.error
            events.append(TraceEvent(type="tool_result", text=text, ok=not step.error, time=step.at))
    about = {"id": f"task-{task.id}", "time": task.started_at, "goal": task.name, "outcome": task.outcome}
    situation = {"scope": task.record_scope, "given": task.given}
    return Trace.model_validate(about | situation | {"events": events or [TraceEvent(type="action", text=task.name)]})
