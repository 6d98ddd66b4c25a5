"""What releases keep of a whole memory: the event that it was written from, and the logs of replays that quote it."""

from collections.abc import Collection

from memory.ledger.models import RecordEntry, Store
from memory.records.record import Record
from memory.releases.models import RunNote, ShadowRead, StoredTrace
from memory.text.redaction import FORGOTTEN


def erase_events(store: Store, memories: Collection[int], paths: Collection[str]) -> None:
    """In a transaction, before the memories' revisions are erased. Otherwise a replay would write them again."""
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
