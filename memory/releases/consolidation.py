"""Tidying the live records. It only ever opens an ordinary proposal."""

from collections import defaultdict
from dataclasses import replace
from itertools import pairwise
from typing import Any

from memory.access.roles import Caller, Permission, Role
from memory.branches.from_directory import propose_edits
from memory.errors import Conflict
from memory.ledger.models import Revision, Store
from memory.ledger.schemas import rules_at
from memory.ledger.views import View, open_view
from memory.ledger.writes import Change
from memory.merging.models import Proposal
from memory.records.record import Record, plain_value, with_fields
from memory.records.rules import Rules
from memory.records.traces import records_of
from memory.releases.material import published, traces_in
from memory.releases.migrating import dated, records_in
from memory.releases.models import StoredTrace
from memory.text import versions
from memory.text.fields import Document


def consolidate(store: Store, *, by: Caller) -> Proposal:
    by.require_whole_store(Permission.PROPOSE_SCHEMAS)
    published(store)
    with open_view(store, by) as view:
        changes = _changes(view, rules) if (rules := rules_at(store, view.version)) else []
    if not changes:
        raise Conflict("There is nothing to consolidate.")
    name, writer = f"consolidate-{versions.now()}", replace(by, role=Role.AGENT)
    return propose_edits(store, changes, view.version, by=writer, name=name, message="Consolidate the records")


def _changes(view: View, rules: Rules) -> list[Change]:
    found = [(r, d, Record(d.fields)) for r, d in records_in(view, "kind", rules.schema.kind_names)]
    active = [item for item in found if item[2].state == "active" and not any(rules.faults(item[1].fields))]
    groups: dict[object, list[tuple[Revision, Document, Record]]] = defaultdict(list)
    for revision, document, record in active:
        if (record.valid_from or 0) <= view.moment and record.valid_until is None:
            groups[_identity(rules, record, document.prose)].append((revision, document, record))
    changes, known = [], {record.event for _, _, record in found}
    for trace in traces_in(StoredTrace.objects.filter(store=view.store, written=False)):
        for new in records_of(trace, rules.schema):
            olds = groups.get(_identity(rules, new.record, new.body), [])
            corrects = (
                trace.events[new.record.provenance["span"]].type == "user_correction" and new.record.event not in known
            )
            if corrects and olds and all(_since(r, old) < (new.record.valid_from or 0) for r, _, old in olds):
                changes.append(Change("put", new.path, new.text))
                changes += [_ended(r, d, new.record.valid_from or 0) for r, d, _ in olds]
                olds.clear()
    for group in groups.values():
        # By time, and by confidence where that is equal.
        ordered = sorted(group, key=lambda item: (_since(item[0], item[2]), item[2].confidence, item[0].path))
        for (revision, document, _), (newer, _, successor) in pairwise(ordered):
            changes.append(_ended(revision, document, _since(newer, successor)))
        if len(ordered) > 1:
            revision, document, _ = ordered[-1]
            changes.append(_edited(revision, document, supersedes=ordered[-2][0].path))
    return changes


def _identity(rules: Rules, record: Record, body: str) -> object:
    """Its slot. Without one, only the same words in the same scope are the same record."""
    slot = rules.slot_of(record)
    return (*(record.keys[name] for name in slot or ["kind", "scope"]), None if slot else plain_value(body))


def _since(revision: Revision, record: Record) -> int:
    return record.valid_from or revision.data_version


def _ended(revision: Revision, document: Document, until: int) -> Change:
    since = versions.to_iso(_since(revision, Record(document.fields)))
    return _edited(revision, document, state="superseded", valid_from=since, valid_until=versions.to_iso(until))


def _edited(revision: Revision, document: Document, **fields: Any) -> Change:
    return Change("put", revision.path, with_fields(document, dated(revision, document) | fields))
