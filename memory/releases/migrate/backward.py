"""Taking out what a transform made, and carrying what was written since back to the old schema.

It goes by what the texts say, since any number of batches may have rewritten a record without changing that.
"""

from itertools import groupby, takewhile
from operator import attrgetter
from typing import Any, NamedTuple

from memory.access.audit import Action
from memory.ledger.models import OPEN, Revision
from memory.ledger.read.views import View
from memory.ledger.schemas import rules_at
from memory.records.record import Record, with_fields
from memory.records.rules import Rules, differs
from memory.records.schema import SKILL_KIND, Kind, Schema
from memory.records.transform import KindMapping, backward, forward
from memory.releases.migrate.forward import carried_forward, dated, is_made_by, records_in
from memory.releases.migrate.outputs import Text, TransformOutput, outputs_in
from memory.releases.migrate.rewrite import Rewrite
from memory.releases.spec.definitions import Release
from memory.text.format.fields import Document, read_document

_BOOKKEEPING = ("schema_version", "migration")
_UNDOINGS = (Action.RESTORE, Action.REVERT, Action.ROLLBACK, Action.MIGRATE)
"""When these delete a copy, they take back its making, and say nothing against its original."""


class _Outcome(NamedTuple):
    text: Text
    record: Record
    """The fields that it is to have."""
    is_there: bool = False
    """The text is the one that the path has."""


def undone(view: View, release: Release, back_to: Schema, published: int = 0, written: range = range(OPEN)) -> Rewrite:
    """Plan the rollback of the records that were last `written` at those versions. `lost` ones stay, and don't fit."""
    makings = outputs_in(view, release, published)
    undoing = _Undoing(view, release, back_to, makings, published)
    kinds = {SKILL_KIND, *release.reshaped_kinds, *(rule.to for rule in release.transform.rules)}
    found = dict(records_in(view, "schema_version", [release.schema.version]))
    found |= records_in(view, "kind", kinds)
    for revision, document in found.items():
        if revision.data_version in written:
            undoing.take(Text(revision, document))
    for deletion in _deletions(view, [memory for memory, making in makings.items() if making.is_copy]):
        original = makings[deletion.memory_id].now
        # What was deleted before the release belongs to an earlier release of the same candidate.
        if deletion.data_version in written and deletion.data_version > published:
            undoing.take_deleted_copy(deletion)
        elif original and deletion.data_version == written.stop:
            # The rollback's own batch deleted it, and what was written meanwhile may still name it.
            undoing.heirs[deletion.path] = original.revision.path
    for revision, document in records_in(view, "supersedes", undoing.heirs):
        undoing.keep(Text(revision, document))
    return undoing.result()


def _deletions(view: View, memories: list[int]) -> list[Revision]:
    """For each memory that is deleted now, the revision that deleted it. Forgetting can add later ones."""
    deleted = view.revisions().filter(memory__in=memories, op="delete", valid_until__gt=view.version)
    chains = view.revisions().filter(memory__in=list(deleted.values_list("memory", flat=True)))
    newest_first = chains.select_related("batch").order_by("memory", "-data_version")
    return [
        list(takewhile(attrgetter("deleted"), chain))[-1] for _, chain in groupby(newest_first, attrgetter("memory_id"))
    ]


class _Undoing:
    def __init__(
        self, view: View, release: Release, back_to: Schema, makings: dict[int, TransformOutput], published: int
    ) -> None:
        self._release, self._back_to, self._makings, self._published = release, back_to, makings, published
        today = rules_at(view.ref, view.version)
        standing = {back_to.version, *([today.schema.version, *today.lineage] if today else [])}
        retired = release.schema.kinds.keys() - back_to.kind_names
        self._rules = Rules(back_to, retired, standing - {release.schema.version})
        self._outcomes: dict[str, _Outcome | None] = {}
        """By path. None deletes."""
        self._causes: dict[str, Revision] = {}
        """By an original's path, the revision of its copy that decides what becomes of it."""
        self.heirs: dict[str, str] = {}
        """Of a copy and its original, by the path of the one that goes, that of the one that stays."""

    def take(self, text: Text) -> None:
        revision, record = text.revision, text.record
        making = self._making_of(text)
        rule = self._rule_for(record, making)
        self._causes.setdefault(revision.path, revision)
        if making and rule and making.is_copy and not rule.in_place:
            self._take_copy(text, rule, making)
        elif making and not making.source and record.skill and making.is_as_made(text):
            self._outcomes[revision.path] = None
        elif making and rule and making.source and not making.is_copy and rule.in_place:
            self._take_migrated(text, rule, making)
        elif rule and self._needs_carrying_back(text, rule):
            self._outcomes[revision.path] = _Outcome(text, backward(record, rule, self._back_to, None, None))
        else:
            self.keep(text)

    def take_deleted_copy(self, deletion: Revision) -> None:
        """A writer's delete of a copy is meant for the record, so its unedited original goes too."""
        original = self._makings[deletion.memory_id].unedited_original
        if original and deletion.batch.action not in _UNDOINGS:
            self._outcomes[original.revision.path], self._causes[original.revision.path] = None, deletion

    def keep(self, text: Text) -> None:
        self._outcomes.setdefault(text.revision.path, _Outcome(text, text.record, is_there=True))
        self._causes.setdefault(text.revision.path, text.revision)

    def _making_of(self, text: Text) -> TransformOutput | None:
        """None also for a record that an earlier release of this candidate changed, and its rollback changed back."""
        making = self._makings.get(text.revision.memory_id)
        outdated = making and making.revision.data_version < self._published and not making.is_copy
        return None if outdated and not is_made_by(text.record, self._release) else making

    def _rule_for(self, record: Record, making: TransformOutput | None) -> KindMapping | None:
        """The one that made it or, for what a writer made, the one that could have."""
        old = (making.then or making.now) if making else None
        if old and (own := self._release.transform.rule_for(old.record)) and own.to == record.kind:
            return own
        rules = [rule for rule in self._release.transform.rules if rule.to == record.kind]
        return min(rules, key=lambda rule: _contradicts(record, rule), default=None)

    def _needs_carrying_back(self, text: Text, rule: KindMapping) -> bool:
        """Whether a record that the transform did not make has the new schema's shape."""
        record = text.record
        if record.kind not in self._back_to.kind_names:
            return True
        renamed = rule.in_place and not record.fields.keys().isdisjoint(rule.rename.values())
        return renamed and text.revision.data_version > self._published and not _contradicts(record, rule)

    def _take_migrated(self, text: Text, rule: KindMapping, making: TransformOutput) -> None:
        then = making.then
        if then and then.revision.sha256 == text.revision.sha256:
            self.keep(text)
        elif then and (making.revision.sha256 == text.revision.sha256 or self._is_copy_of(then, text, rule)):
            self._outcomes[text.revision.path] = _Outcome(then, then.record)
        else:
            self._carry_back(text.revision.path, text, rule, making)

    def _take_copy(self, copy: Text, rule: KindMapping, making: TransformOutput) -> None:
        """Whichever of the copy and its original has changed wins. If both have, both stay."""
        path, then, now = copy.revision.path, making.then, making.now
        moved = path != making.revision.path
        if now and not moved and (making.is_as_made(copy) or self._is_copy_of_any([then, now], copy, rule)):
            self._outcomes[path], self.heirs[path] = None, now.revision.path
        elif original := making.unedited_original:
            # A copy that was moved stays where it was put, since paths decide who may read it.
            gone, stays = (original.revision.path, path) if moved else (path, original.revision.path)
            self._outcomes[gone], self.heirs[gone] = None, stays
            self._causes[original.revision.path] = copy.revision
            self._carry_back(stays, copy, rule, making._replace(then=then or now))
        else:
            self._carry_back(path, copy, rule, making)

    def _is_copy_of_any(self, olds: list[Text | None], copy: Text, rule: KindMapping) -> bool:
        return any(self._is_copy_of(old, copy, rule) for old in olds if old)

    def _is_copy_of(self, old: Text, copy: Text, rule: KindMapping) -> bool:
        fresh = with_fields(old.document, carried_forward(*old, rule, self._release, {}).fields)
        return _content(read_document(fresh)) == _content(copy.document)

    def _carry_back(self, path: str, text: Text, rule: KindMapping, making: TransformOutput) -> None:
        if making.then:
            original = making.then.record
            made = forward(original, rule, self._release.schema, {})
        else:
            original, made = self._without_additions(text.record, rule), None
        self._outcomes[path] = _Outcome(text, backward(text.record, rule, self._back_to, original, made))

    def _without_additions(self, record: Record, rule: KindMapping) -> Record:
        """Stand in for an original that was erased: the record without the fields that only the transform gives."""
        declared = self._back_to.kinds.get(rule.source, Kind()).fields
        added = {"migration", *rule.default, *rule.set} - declared.keys()
        return Record({name: value for name, value in record.fields.items() if name not in added})

    def result(self) -> Rewrite:
        result = Rewrite(causes=self._causes)
        for path, outcome in self._outcomes.items():
            if outcome is None:
                result.texts[path] = None
                continue
            text, fields = outcome.text, self._settled(outcome.record)
            if fields != text.document.fields or not outcome.is_there:
                if self._rules.slot_of(Record(fields)):
                    fields.setdefault("valid_from", dated(*text)["valid_from"])
                result.texts[path] = with_fields(text.document, fields)
            if reason := self._rules.unknown(Record(fields)) or next(self._rules.faults(fields), None):
                result.lost[path] = reason
        return result

    def _settled(self, record: Record) -> dict[str, Any]:
        """Its fields, naming no schema and no path that is gone."""
        fields, standing = dict(record.fields), self._rules.lineage
        if "schema_version" in fields and str(fields["schema_version"]) not in standing:
            fields["schema_version"] = self._back_to.version
        if "to_version" in record.migration and str(record.migration["to_version"]) not in standing:
            del fields["migration"]
        if isinstance(named := fields.get("supersedes"), str):
            fields["supersedes"] = self.heirs.get(named, named)
        return fields


def _contradicts(record: Record, rule: KindMapping) -> bool:
    """Whether the record gives a field another value than the rule's `when` does."""
    return bool(differs(rule.when, record.fields, record.fields))


def _content(document: Document) -> object:
    return document.body.strip(), {name: value for name, value in document.fields.items() if name not in _BOOKKEEPING}
