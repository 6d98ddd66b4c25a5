"""Proposes to mark duplicate and outdated records as superseded. It only ever opens a proposal for review."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from memory.access.roles import Caller, Permission, Role
from memory.branches.from_directory import propose_edits
from memory.core.errors import Conflict
from memory.ledger.models import Store
from memory.ledger.read.views import View, open_view
from memory.ledger.schemas import rules_at
from memory.ledger.write.requests import ChangeRequest
from memory.merging.models import Proposal
from memory.records.record import Record, plain_value, with_fields
from memory.records.rules import Rules
from memory.records.schema import RECORD_FIELDS
from memory.records.traces import Written, records_of
from memory.releases.inputs import published, traces_in
from memory.releases.migrate.forward import dated, records_in
from memory.releases.models import StoredTrace
from memory.text import versions
from memory.text.format.fields import Document, read_document


class _Item(NamedTuple):
    path: str
    document: Document
    record: Record
    """The record, with `valid_from` filled in if it had none."""
    stored: bool = True

    @property
    def since(self) -> int:
        return self.record.valid_from or 0

    def written_with(self, **fields: Any) -> ChangeRequest:
        return ChangeRequest("put", self.path, with_fields(self.document, {**self.record.fields, **fields}))


def consolidate(store: Store, *, by: Caller) -> Proposal:
    by.require_whole_store(Permission.PROPOSE_SCHEMAS)
    published(store)
    with open_view(store.main, by) as view:
        changes = _changes(view, rules) if (rules := rules_at(store.main, view.version)) else []
    if not changes:
        raise Conflict("There is nothing to consolidate.")
    name, writer = f"consolidate-{versions.now()}", replace(by, role=Role.AGENT)
    return propose_edits(store, changes, view.version, by=writer, name=name, message="Consolidate the records")


def _changes(view: View, rules: Rules) -> list[ChangeRequest]:
    items = [_Item(r.path, d, Record(dated(r, d))) for r, d in records_in(view, "kind", rules.schema.kind_names)]
    groups: dict[object, list[_Item]] = defaultdict(list)
    for item in items:
        current = item.record.state == "active" and item.since <= view.moment and item.record.valid_until is None
        if current and not any(rules.faults(item.document.fields)):
            groups[_identity(rules, item)].append(item)
    known = {item.record.event for item in items}
    for written in _corrections(view.store, rules):
        new = _Item(written.path, read_document(written.text), written.record, stored=False)
        olds = [item for item in groups.get(_identity(rules, new), []) if item.stored]
        is_latest = written.record.event not in known and all(old.since < new.since for old in olds)
        if is_latest and any(new.record.may_supersede(old.record) for old in olds):
            groups[_identity(rules, new)].append(new)
    return [change for group in groups.values() for change in _superseding(_weakest_first(rules, group))]


def _corrections(store: Store, rules: Rules) -> Iterator[Written]:
    # Records that went to review are the reviewer's to decide, and are not proposed a second time.
    for trace in traces_in(StoredTrace.objects.filter(store=store, written=False, proposal=None)):
        for written in records_of(trace, rules.schema):
            if trace.events[written.record.provenance["span"]].type == "user_correction":
                yield written


def _identity(rules: Rules, item: _Item) -> object:
    """Return a key that is equal for records of one slot or, if the kind has no slot, for exact duplicates."""
    record = item.record
    if slot := rules.slot_of(record):
        return tuple(record.keys.get(name) or plain_value(record.fields[name]) for name in slot)
    own = {name: value for name, value in record.fields.items() if name not in (*RECORD_FIELDS, "memory_type")}
    return record.keys["kind"], record.keys["scope"], plain_value(item.document.prose), plain_value(own)


def _weakest_first(rules: Rules, group: list[_Item]) -> list[_Item]:
    """Sort records so that the winner is last: the newest in a slot, or the most reliable among duplicates."""
    if rules.slot_of(group[0].record):
        return sorted(group, key=lambda item: (item.since, item.record.confidence, item.path))
    return sorted(group, key=lambda item: (item.record.reviewed, item.record.confidence, item.since, item.path))


def _superseding(items: list[_Item]) -> Iterator[ChangeRequest]:
    """Yield the writes that mark each record as superseded by the next one in `items` that may supersede it.

    A record that stays active gets a `supersedes` field, unless it has one, naming the last record that it supersedes.
    """
    ends: dict[str, str] = {}
    for place, item in enumerate(items, 1):
        able = (other for other in islice(items, place, None) if other.record.may_supersede(item.record))
        if successor := next(able, None):
            ends[successor.path] = item.path
            yield item.written_with(state="superseded", valid_until=versions.to_iso(max(item.since, successor.since)))
        elif item.path in ends and "supersedes" not in item.record.fields:
            yield item.written_with(supersedes=ends[item.path])
