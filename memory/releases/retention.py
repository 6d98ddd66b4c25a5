"""What releases keep from pruning, and what forgetting erases of schemas, traces, test cases and replay results."""

from collections.abc import Collection

from django.db import transaction
from django.db.models import Exists, OuterRef, Q

from memory.db.retention import Columns, declare
from memory.ledger.models import RecordEntry, Revision, SchemaVersion, Store
from memory.records.record import Record
from memory.records.rules import Situation
from memory.records.schema import stored_schema
from memory.records.traces import Trace
from memory.releases.inputs import cases_in, policy_in
from memory.releases.migrate.forward import MIGRATIONS
from memory.releases.models import Candidate, ModelAnswer, Purpose, ReleaseFile, Run, RunNote, ShadowRead, StoredTrace
from memory.releases.spec.report import CaseLog
from memory.text.phrases.redaction import FORGOTTEN

# A replay of files has no store, and may have used a copy of any store's texts.
_ANSWERS = Columns(ModelAnswer, "store", "answer", shared=Q(store=None))


def _needed_by_a_rollback(store: Store) -> Q:
    """Match the revisions on main that a transform wrote or overwrote."""
    successor = Revision.objects.filter(
        memory=OuterRef("memory"), branch=OuterRef("branch"), data_version=OuterRef("valid_until")
    )
    written_over = Exists(successor.filter(batch__action__in=MIGRATIONS))
    return Q(branch__parent=None) & (Q(batch__action__in=MIGRATIONS) | Q(written_over))


@transaction.atomic
def _erase_sources(store: Store, memories: Collection[int], paths: Collection[str]) -> None:
    """Erase the trace events from which a replay would write the memories again, and the results that quote them."""
    # All of them, since the model may have put the text into other words.
    _ANSWERS.rows(store).delete()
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
    for read in ShadowRead.objects.filter(candidate__store=store).iterator(200) if paths else []:
        if not set(paths).isdisjoint([*read.stable, *read.shadow]):
            ShadowRead.objects.filter(id=read.id).update(query=FORGOTTEN)


def _parse_schema_version(row: SchemaVersion) -> None:
    if SchemaVersion.objects.filter(store=row.store_id, version=row.version).exclude(id=row.id).exists():
        raise ValueError("Another schema has this version.")
    stored_schema(row.source)


# A phrase can be one of these formats' own words, such as `review`, or can take a quotation mark with it.
declare(
    keeps=_needed_by_a_rollback,
    on_forget=_erase_sources,
    columns=[
        _ANSWERS,
        # A schema's source states its version, so the two must agree.
        Columns(SchemaVersion, "store", "version source", parse=_parse_schema_version, all_or_none=True),
        Columns(StoredTrace, "store", "body actor", unique="name", parse=lambda row: Trace.model_validate(row.body)),
        Columns(
            ReleaseFile,
            "store",
            "source label actor",
            parse=lambda row: policy_in(row) if row.purpose == Purpose.POLICY else cases_in(row),
        ),
        Columns(
            Candidate,
            "store",
            "name source own_traces reason author approver approved_policy mapping",
            parse=lambda row: (row.proposed, row.policy, list(map(Trace.model_validate, row.own_traces))),
        ),
        Columns(Run, "store", "result error actor", parse=lambda row: row.report),
        Columns(
            RunNote,
            "run__store",
            "key value",
            parse=lambda row: row.key.startswith("case ") and CaseLog.model_validate(row.value),
            # The first word of a note's key says what its value is: a case's log, or a record's fields.
            json_names=lambda row: {"value": row["key"].partition(" ")[0]},
        ),
        Columns(
            ShadowRead,
            "candidate__store",
            "query situation prefix stable shadow",
            parse=lambda row: Situation(**row.situation),
        ),
    ],
)
