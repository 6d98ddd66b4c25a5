"""Applies the schema's retrieval rules: decides which records a reader is served, and how they are weighted.

Whether a record is superseded is decided here, at read time, and is never stored. So the answer is right however the
records were written and for any valid time, and a rollback has nothing to undo.
"""

import json
import math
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
    """The revision's id, or the negated id of a task's uncommitted text."""
    path: str
    version: int
    record: Record
    keys: dict[str, int]

    @property
    def age(self) -> tuple[int, int, str]:
        """A sort key that is higher for a newer record."""
        return self.record.valid_from or self.version, self.version, self.path


class Verdict(NamedTuple):
    """Whether a record is served. If it is not, `withheld` gives the reason."""

    record: Record
    withheld: Message | None = None
    superseded_by: _RecordRow | None = None


def _key(entry: Entry) -> int:
    return -entry.id if isinstance(entry, UncommittedText) else entry.id


def _record_row(key: int, path: str, version: int, fields: str, names: list[str], keys: list[int]) -> _RecordRow:
    return _RecordRow(key, path, version, Record(json.loads(fields)), dict(zip(names, keys, strict=True)))


def _superseding_keys(row: _RecordRow) -> dict[str, Keys]:
    """Return a dict from each path of the record to the field hash that `supersedes: <that path>` would have.

    A migrated record can also be named by the paths of the records that it was made from.
    """
    paths = [row.path, *row.record.former_paths.values()]
    return {path: frozenset([key_of("supersedes", path)]) for stored in paths for path in spellings(stored)}


class RetrievalFilter:
    """Decides which records of a view are served in one situation. Use it inside the view's snapshot."""

    def __init__(self, view: View, rules: Rules, situation: Situation, own: Overlay | None = None) -> None:
        self.rules, self._view, self._overlay = rules, view, own or {}
        self.situation = situation if situation.valid_at is not None else replace(situation, valid_at=view.moment)
        self._own = [
            _RecordRow(-text.id, text.path, OPEN, Record(fields), Record(fields).keys)
            for text in self._overlay.values()
            if text and not text.deleted and is_record(fields := read_document(text.text, view.store.encodings).fields)
        ]
        self._in_canary = bool(view.ref.branch and view.ref.branch.managed)
        self._verdicts: dict[int, Verdict | None] = {}

    @classmethod
    def of(cls, view: View, situation: Situation | None, own: Overlay | None = None) -> "RetrievalFilter | None":
        """Return the filter for a view, or None if there is no schema or no situation, so that all is served."""
        rules = rules_at(view.ref, view.version) if situation else None
        return cls(view, rules, situation, own) if rules and situation else None

    def verdicts(self, ids: Collection[int]) -> dict[int, Verdict]:
        """Return {revision id: `Verdict`}. A memory that is not a record is left out, and is always served."""
        if new := set(ids) - self._verdicts.keys():
            rows = [_record_row(*columns) for columns in queries.records(new)]
            self._verdicts |= dict.fromkeys(new) | self._decide([*rows, *(row for row in self._own if row.id in new)])
        return {key: verdict for key in ids if (verdict := self._verdicts[key])}

    def verdict(self, entry: Entry) -> Verdict | None:
        return self.verdicts([_key(entry)]).get(_key(entry))

    def served(self, entries: list[Entry]) -> list[Entry]:
        """Return the entries without those that the retrieval policy withholds."""
        withheld = {key for key, verdict in self.verdicts(list(map(_key, entries))).items() if verdict.withheld}
        return [entry for entry in entries if _key(entry) not in withheld]

    def require_served(self, entry: Entry) -> None:
        if (verdict := self.verdict(entry)) and verdict.withheld:
            raise NotServed("{path} is not served. {reason}", path=entry.path, reason=verdict.withheld)

    def weights(self, ids: Collection[int]) -> list[float]:
        """Return the ranking weight of each revision in the order of `ids`, with NaN for a withheld record."""
        weights = {
            key: math.nan if verdict.withheld else self.rules.weight_of(verdict.record)
            for key, verdict in self.verdicts(ids).items()
        }
        return [weights.get(key, 1) for key in ids]

    def _decide(self, rows: list[_RecordRow]) -> dict[int, Verdict]:
        """Return the verdict of each record: withheld by its policy, superseded by another record, or served."""
        verdicts = {row.id: Verdict(row.record, self._withheld(row)) for row in rows}
        served = [
            (row, self._slot(row), _superseding_keys(row))
            for row in rows
            if not verdicts[row.id].withheld and "superseded" not in self.rules.policy_for(row.record).states
        ]
        rivals = self._rivals({keys for _, slot, named in served for keys in (slot, *named.values()) if keys})
        for row, slot, named in served:
            newer = [other for other in rivals[slot] if other.age > row.age]
            naming = [
                other
                for path, keys in named.items()
                for other in rivals[keys]
                if other.record.fields.get("supersedes") == path
            ]
            able = (other for other in newer + naming if other.id != row.id and other.record.may_supersede(row.record))
            if successor := max(able, key=lambda other: other.age, default=None):
                verdicts[row.id] = Verdict(row.record, Message("{path} supersedes it.", path=successor.path), successor)
        return verdicts

    def _withheld(self, row: _RecordRow) -> Message | None:
        """Return why a record is withheld, or None. Whether it is superseded is checked separately."""
        if self._is_stale_copy(row):
            return Message("This task has changed what it was made from.")
        # A canary task writes under the stable schema, so its own texts may be of a kind that the candidate retires.
        rules = replace(self.rules, retired=()) if self._in_canary and row.id < 0 else self.rules
        return rules.withheld(row.record, self.situation)

    def _is_stale_copy(self, row: _RecordRow) -> bool:
        """Return whether the record is a canary's migrated copy of a record that this task has since changed."""
        mark = row.record.migration
        made_here = self._in_canary and row.id > 0 and mark.get("from_version") == self.rules.schema.parent
        return made_here and str(mark.get("record")) in self._overlay

    def _slot(self, row: _RecordRow) -> Keys:
        """Return the hashes of the fields that identify the record's slot, in which the newest record wins."""
        names = self.rules.slot_of(row.record)
        return frozenset(row.keys[name] for name in names) if row.keys.keys() >= set(names) else frozenset()

    def _rivals(self, wanted: set[Keys]) -> dict[Keys, list[_RecordRow]]:
        """Return a dict from each set of field hashes to the records that have them all and can supersede others."""
        ordered, rivals = list(wanted), defaultdict(list)
        for index, *columns in queries.records_with_keys(self._view, ordered):
            row = _record_row(*columns)
            if row.path not in self._overlay and not self._is_stale_copy(row) and self._can_supersede(row.record):
                rivals[ordered[index]].append(row)
        for row in self._own:
            for keys in ordered:
                rivals[keys] += [row] if keys <= set(row.keys.values()) and self._can_supersede(row.record) else []
        return rivals

    def _can_supersede(self, record: Record) -> bool:
        """Return whether a record can supersede others. An expired one can, so the older record does not return."""
        begun = (record.valid_from or 0) <= (self.situation.valid_at or 0) or not self.rules.policy_for(record).time
        return begun and record.state in ("active", "superseded") and record.kind not in self.rules.retired
