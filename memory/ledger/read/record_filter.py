"""Which records of a view its schema lets a reader have.

Superseding is worked out here, when records are read. So it holds for every way of writing and at every valid time, and
a rollback has nothing to undo.
"""

import json
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from memory.core.errors import NotServed
from memory.core.messages import Message
from memory.ledger.models import OPEN
from memory.ledger.read import queries
from memory.ledger.read.overlay import Entry, Overlay, UncommittedText
from memory.ledger.read.views import View
from memory.ledger.schemas import rules_at
from memory.records.record import Record, is_record, key_of
from memory.records.rules import Rules, Situation
from memory.text.format.fields import read_document
from memory.text.paths import spellings

Keys = frozenset[int]


class _RecordRow(NamedTuple):
    id: int
    """The revision's, or the negative of an own text's."""
    path: str
    version: int
    record: Record
    keys: dict[str, int]

    @property
    def age(self) -> tuple[int, int, str]:
        return self.record.valid_from or self.version, self.version, self.path


class Verdict(NamedTuple):
    record: Record
    withheld: Message | None = None
    superseded_by: _RecordRow | None = None


def _entry(key: int, path: str, version: int, fields: str, names: list[str], keys: list[int]) -> _RecordRow:
    return _RecordRow(key, path, version, Record(json.loads(fields)), dict(zip(names, keys, strict=True)))


def _naming(entry: _RecordRow) -> dict[str, Keys]:
    """By path, the keys of what supersedes it by name. A migrated record also goes by its originals' paths."""
    paths = [entry.path, *entry.record.former_paths.values()]
    return {path: frozenset([key_of("supersedes", path)]) for stored in paths for path in spellings(stored)}


class RetrievalFilter:
    """Use it inside the view's snapshot."""

    def __init__(self, view: View, rules: Rules, situation: Situation, own: Overlay | None = None) -> None:
        self.rules, self._view, self._hidden = rules, view, own or {}
        self.situation = situation if situation.valid_at is not None else replace(situation, valid_at=view.moment)
        self._own = [
            _RecordRow(-text.id, text.path, OPEN, Record(fields), Record(fields).keys)
            for text in self._hidden.values()
            if text and not text.deleted and is_record(fields := read_document(text.text, view.store.encodings).fields)
        ]
        self._in_canary = bool(view.ref.branch and view.ref.branch.managed)
        self._known: dict[int, Verdict | None] = {}

    @classmethod
    def of(cls, view: View, situation: Situation | None, own: Overlay | None = None) -> "RetrievalFilter | None":
        """None where everything is served."""
        rules = rules_at(view.ref, view.version) if situation else None
        return cls(view, rules, situation, own) if rules and situation else None

    def verdicts(self, ids: Collection[int]) -> dict[int, Verdict]:
        """A memory that is no record has none, and is always served."""
        if new := set(ids) - self._known.keys():
            entries = [_entry(*row) for row in queries.records(new)]
            self._known |= dict.fromkeys(new) | self._judged([*entries, *(e for e in self._own if e.id in new)])
        return {key: verdict for key in ids if (verdict := self._known[key])}

    def verdict(self, seen: Entry) -> Verdict | None:
        key = -seen.id if isinstance(seen, UncommittedText) else seen.id
        return self.verdicts([key]).get(key)

    def require_served(self, seen: Entry) -> None:
        if (verdict := self.verdict(seen)) and verdict.withheld:
            raise NotServed("{path} is not served. {reason}", path=seen.path, reason=verdict.withheld)

    def weights(self, ids: Collection[int]) -> list[float]:
        """In the order of `ids`. NaN for what is withheld."""
        verdicts = self.verdicts(ids)
        return [
            1 if (v := verdicts.get(key)) is None else float("nan") if v.withheld else self.rules.weight_of(v.record)
            for key in ids
        ]

    def _judged(self, entries: list[_RecordRow]) -> dict[int, Verdict]:
        verdicts = {entry.id: Verdict(entry.record, self._withheld(entry)) for entry in entries}
        served = [
            (e, self._slot(e), _naming(e))
            for e in entries
            if not verdicts[e.id].withheld and "superseded" not in self.rules.policy_for(e.record).states
        ]
        rivals = self._holding({keys for _, slot, named in served for keys in (slot, *named.values()) if keys})
        for entry, slot, named in served:
            newer = [other for other in rivals[slot] if other.age > entry.age]
            naming = [
                o for path, keys in named.items() for o in rivals[keys] if o.record.fields.get("supersedes") == path
            ]
            able = [
                other for other in newer + naming if other.id != entry.id and other.record.may_supersede(entry.record)
            ]
            if successor := max(able, key=lambda other: other.age, default=None):
                verdicts[entry.id] = Verdict(
                    entry.record, Message("{path} supersedes it.", path=successor.path), successor
                )
        return verdicts

    def _withheld(self, entry: _RecordRow) -> Message | None:
        """A task in a canary writes under the stable schema. Its own text then stands for the copy of the older one."""
        if self._outdone(entry):
            return Message("This task has changed what it was made from.")
        rules = replace(self.rules, retired=()) if self._in_canary and entry.id < 0 else self.rules
        return rules.withheld(entry.record, self.situation)

    def _outdone(self, entry: _RecordRow) -> bool:
        mark = entry.record.migration
        made_here = self._in_canary and entry.id > 0 and mark.get("from_version") == self.rules.schema.parent
        return made_here and str(mark.get("record")) in self._hidden

    def _slot(self, entry: _RecordRow) -> Keys:
        names = self.rules.slot_of(entry.record)
        return frozenset(entry.keys[name] for name in names) if entry.keys.keys() >= set(names) else frozenset()

    def _holding(self, wanted: set[Keys]) -> dict[Keys, list[_RecordRow]]:
        """For each set of keys, the view's records that have them all, and could take another's place."""
        ordered, found = list(wanted), defaultdict(list)
        for index, *row in queries.records_with_keys(self._view, ordered):
            entry = _entry(*row)
            if entry.path not in self._hidden and not self._outdone(entry) and self._counts(entry.record):
                found[ordered[index]].append(entry)
        for entry in self._own:
            for keys in ordered:
                found[keys] += [entry] if keys <= set(entry.keys.values()) and self._counts(entry.record) else []
        return found

    def _counts(self, record: Record) -> bool:
        """One that has expired since does not bring the older one back."""
        begun = (record.valid_from or 0) <= (self.situation.valid_at or 0) or not self.rules.policy_for(record).time
        return begun and record.state in ("active", "superseded") and record.kind not in self.rules.retired
