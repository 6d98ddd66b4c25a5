"""Forgetting in what releases keep: schemas, traces, cases, policies, and the logs of replays."""

from collections.abc import Collection
from typing import Any

from django.db.models import Model

from memory.core.errors import InvalidInput
from memory.ledger.models import Derivation, RecordEntry, SchemaVersion, Store
from memory.records.record import Record
from memory.records.rules import Situation
from memory.records.schema import stored_schema
from memory.records.traces import Trace
from memory.releases.inputs import cases_in, policy_in
from memory.releases.migrate.forward import MIGRATIONS
from memory.releases.models import Candidate, Purpose, ReleaseFile, Run, RunNote, ShadowRead, StoredTrace
from memory.releases.spec.report import CaseLog
from memory.text.phrases.redaction import FORGOTTEN

_READERS: dict[type[Model], Any] = {
    SchemaVersion: lambda row: stored_schema(row.source),
    StoredTrace: lambda row: Trace.model_validate(row.body),
    ReleaseFile: lambda row: policy_in(row) if row.purpose == Purpose.POLICY else cases_in(row),
    Candidate: lambda row: (row.proposed, row.policy, list(map(Trace.model_validate, row.own_traces))),
    Run: lambda row: row.report,
    RunNote: lambda row: row.key.startswith("case ") and CaseLog.model_validate(row.value),
    ShadowRead: lambda row: Situation(**row.situation),
}


def stays_readable(model: type[Model], key: int, column: str, value: Any) -> bool:
    """A phrase can be one of these formats' own words, such as `review`, or can take a quotation mark with it."""
    if model not in _READERS:
        return True
    row = model._default_manager.get(pk=key)
    if column == "version" and SchemaVersion.objects.filter(store=vars(row)["store_id"], version=value).exists():
        return False
    setattr(row, column, value)
    try:
        _READERS[model](row)
    except (InvalidInput, ValueError, TypeError):
        return False
    return True


def with_twins(memories: Collection[int]) -> set[int]:
    """A transform's copy and its original are one record, and a rollback would bring either back as the other."""
    found, fresh = set[int](), set(memories)
    copyings = Derivation.objects.filter(kind=Derivation.Kind.DECLARED, revision__batch__action__in=MIGRATIONS)
    while fresh:
        found |= fresh
        ends = [copyings.filter(source_memory_id__in=fresh), copyings.filter(revision__memory__in=fresh)]
        fresh = {
            key for rows in ends for pair in rows.values_list("source_memory_id", "revision__memory") for key in pair
        }
        fresh -= found
    return found


def erase_events(store: Store, memories: Collection[int], paths: Collection[str]) -> None:
    """Of whole memories: the events that they were written from, and the logs that quote them.

    Call in a transaction, before their revisions are erased. Otherwise a replay would write them again.
    """
    entries = RecordEntry.objects.filter(revision__memory__in=memories).values_list("fields", flat=True)
    events = {record.event for record in map(Record, entries) if record.event}
    for trace in StoredTrace.objects.filter(store=store, name__in={event.rpartition("#")[0] for event in events}):
        for span, event in enumerate(trace.body["events"]):
            if f"{trace.name}#{span}" in events:
                trace.body["events"][span] = {"type": event["type"], "text": FORGOTTEN}
        trace.save(update_fields=["body"])
    for note in RunNote.objects.filter(run__store=store).iterator(200) if events else []:
        if note.value is None or not note.key.startswith("case "):
            continue
        if any(cited["event"] in events for side in ("parent", "candidate") for cited in note.value[side]["cited"]):
            note.delete()
    for read in ShadowRead.objects.filter(candidate__store=store).iterator(200):
        if not set(paths).isdisjoint([*read.stable, *read.shadow]):
            ShadowRead.objects.filter(id=read.id).update(query=FORGOTTEN)
