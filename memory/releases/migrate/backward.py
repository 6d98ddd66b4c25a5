"""Plans the rollback of a release: removes what its transform made, and converts later writes to the old schema.

It compares texts and not revisions, since any number of batches may have rewritten a record without changing it.
"""

from itertools import groupby, takewhile
from operator import attrgetter
from typing import Any, NamedTuple

from memory.access.audit import UNDOING_ACTIONS, Action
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
_UNDO_ACTIONS = (*UNDOING_ACTIONS, Action.MIGRATE)
"""When one of these actions deletes a copy, it undoes the migration, and does not mean to delete the original."""


class _Outcome(NamedTuple):
    text: Text
    record: Record
    """The fields that the memory must end up with."""
    is_current: bool = False
    """Whether `text` is already the current text at the path."""


def undone(view: View, release: Release, back_to: Schema, published: int = 0, written: range = range(OPEN)) -> Rewrite:
    """Plan the writes that convert records back to the schema `back_to`.

    Only records whose current version is in `written` count. `published` is the version of the release's batch. Records
    that don't fit the schema stay, and are listed in the result's `lost`.
    """
    outputs = outputs_in(view, release, published)
    planner = _RollbackPlanner(view, release, back_to, outputs, published)
    kinds = {SKILL_KIND, *release.reshaped_kinds, *(rule.to for rule in release.transform.rules)}
    records = dict(records_in(view, "schema_version", [release.schema.version]))
    records |= records_in(view, "kind", kinds)
    for revision, document in records.items():
        if revision.data_version in written:
            planner.add(Text(revision, document))
    for deletion in _deletions(view, [memory for memory, output in outputs.items() if output.is_copy]):
        original = outputs[deletion.memory_id].now
        # A delete before the release belongs to an earlier release of the same candidate.
        if deletion.data_version in written and deletion.data_version > published:
            planner.add_deleted_copy(deletion)
        elif original and deletion.data_version == written.stop:
            # The rollback's own batch deleted it, but a record that was written meanwhile may still refer to it.
            planner.new_paths[deletion.path] = original.revision.path
    for revision, document in records_in(view, "supersedes", planner.new_paths):
        planner.keep(Text(revision, document))
    return planner.result()


def _deletions(view: View, memories: list[int]) -> list[Revision]:
    """Return the revision that deleted each currently deleted memory, and not a later one that forgetting added."""
    deleted = view.revisions().filter(memory__in=memories, op="delete", valid_until__gt=view.version)
    chains = view.revisions().filter(memory__in=list(deleted.values_list("memory", flat=True)))
    newest_first = chains.select_related("batch").order_by("memory", "-data_version")
    return [
        list(takewhile(attrgetter("deleted"), chain))[-1] for _, chain in groupby(newest_first, attrgetter("memory_id"))
    ]


class _RollbackPlanner:
    def __init__(
        self, view: View, release: Release, back_to: Schema, outputs: dict[int, TransformOutput], published: int
    ) -> None:
        self._release, self._back_to, self._outputs, self._published = release, back_to, outputs, published
        current = rules_at(view.ref, view.version)
        valid_versions = {back_to.version, *([current.schema.version, *current.lineage] if current else [])}
        retired = release.schema.kinds.keys() - back_to.kind_names
        self._rules = Rules(back_to, retired, valid_versions - {release.schema.version})
        self._outcomes: dict[str, _Outcome | None] = {}
        """What becomes of each path. None means that it is deleted."""
        self._causes: dict[str, Revision] = {}
        """Maps each path to the revision that decides its outcome. For an original, that can be one of its copy."""
        self.new_paths: dict[str, str] = {}
        """For each copy or original that is deleted, the path of its counterpart that stays."""

    def add(self, text: Text) -> None:
        revision, record = text.revision, text.record
        output = self._output_for(text)
        rule = self._rule_for(record, output)
        self._causes.setdefault(revision.path, revision)
        if output and rule and output.is_copy and not rule.in_place:
            self._add_copy(text, rule, output)
        elif output and not output.source and record.skill and output.is_as_made(text):
            self._outcomes[revision.path] = None
        elif output and rule and output.source and not output.is_copy and rule.in_place:
            self._add_migrated_in_place(text, rule, output)
        elif rule and self._needs_converting(text, rule):
            self._outcomes[revision.path] = _Outcome(text, backward(record, rule, self._back_to, None, None))
        else:
            self.keep(text)

    def add_deleted_copy(self, deletion: Revision) -> None:
        """Plan to delete the unedited original of a copy that a writer deleted, since both are one record."""
        original = self._outputs[deletion.memory_id].unedited_original
        if original and deletion.batch.action not in _UNDO_ACTIONS:
            self._outcomes[original.revision.path], self._causes[original.revision.path] = None, deletion

    def keep(self, text: Text) -> None:
        self._outcomes.setdefault(text.revision.path, _Outcome(text, text.record, is_current=True))
        self._causes.setdefault(text.revision.path, text.revision)

    def _output_for(self, text: Text) -> TransformOutput | None:
        """Return what the transform wrote to this memory, or None if nothing, or if a rollback has undone it."""
        output = self._outputs.get(text.revision.memory_id)
        outdated = output and output.revision.data_version < self._published and not output.is_copy
        return None if outdated and not is_made_by(text.record, self._release) else output

    def _rule_for(self, record: Record, output: TransformOutput | None) -> KindMapping | None:
        """Return the transform rule that made the record or, if a writer made the record, a rule that could have."""
        old = (output.then or output.now) if output else None
        if old and (own := self._release.transform.rule_for(old.record)) and own.to == record.kind:
            return own
        rules = [rule for rule in self._release.transform.rules if rule.to == record.kind]
        return min(rules, key=lambda rule: _contradicts(record, rule), default=None)

    def _needs_converting(self, text: Text, rule: KindMapping) -> bool:
        """Return whether a record that the transform did not make has the new schema's shape."""
        record = text.record
        if record.kind not in self._back_to.kind_names:
            return True
        renamed = rule.in_place and not record.fields.keys().isdisjoint(rule.rename.values())
        return renamed and text.revision.data_version > self._published and not _contradicts(record, rule)

    def _add_migrated_in_place(self, text: Text, rule: KindMapping, output: TransformOutput) -> None:
        then = output.then
        if then and then.revision.sha256 == text.revision.sha256:
            self.keep(text)
        elif then and (output.revision.sha256 == text.revision.sha256 or self._is_copy_of(then, text, rule)):
            self._outcomes[text.revision.path] = _Outcome(then, then.record)
        else:
            self._convert_back(text.revision.path, text, rule, output)

    def _add_copy(self, copy: Text, rule: KindMapping, output: TransformOutput) -> None:
        """Plan the outcome of a migrated copy and its original: keep those that were edited, or else the original."""
        path, then, now = copy.revision.path, output.then, output.now
        moved, olds = path != output.revision.path, filter(None, [then, now])
        if now and not moved and (output.is_as_made(copy) or any(self._is_copy_of(t, copy, rule) for t in olds)):
            self._outcomes[path], self.new_paths[path] = None, now.revision.path
        elif original := output.unedited_original:
            # A copy that was moved stays where it was put, since paths decide who may read it.
            gone, stays = (original.revision.path, path) if moved else (path, original.revision.path)
            self._outcomes[gone], self.new_paths[gone] = None, stays
            self._causes[original.revision.path] = copy.revision
            self._convert_back(stays, copy, rule, output._replace(then=then or now))
        else:
            self._convert_back(path, copy, rule, output)

    def _is_copy_of(self, old: Text, copy: Text, rule: KindMapping) -> bool:
        fresh = with_fields(old.document, carried_forward(*old, rule, self._release, {}).fields)
        return _content(read_document(fresh)) == _content(copy.document)

    def _convert_back(self, path: str, text: Text, rule: KindMapping, output: TransformOutput) -> None:
        if output.then:
            original = output.then.record
            made = forward(original, rule, self._release.schema, {})
        else:
            original, made = self._without_additions(text.record, rule), None
        self._outcomes[path] = _Outcome(text, backward(text.record, rule, self._back_to, original, made))

    def _without_additions(self, record: Record, rule: KindMapping) -> Record:
        """Return the record without the fields that only the transform adds, to stand in for its erased original."""
        declared = self._back_to.kinds.get(rule.source, Kind()).fields
        added = {"migration", *rule.default, *rule.set} - declared.keys()
        return Record({name: value for name, value in record.fields.items() if name not in added})

    def result(self) -> Rewrite:
        result = Rewrite(causes=self._causes)
        for path, outcome in self._outcomes.items():
            if outcome is None:
                result.texts[path] = None
                continue
            text, fields = outcome.text, self._without_stale_references(outcome.record)
            if fields != text.document.fields or not outcome.is_current:
                if self._rules.slot_of(Record(fields)):
                    fields.setdefault("valid_from", dated(*text)["valid_from"])
                result.texts[path] = with_fields(text.document, fields)
            if reason := self._rules.unknown(Record(fields)) or next(self._rules.faults(fields), None):
                result.lost[path] = reason
        return result

    def _without_stale_references(self, record: Record) -> dict[str, Any]:
        """Return the record's fields, with references to a withdrawn schema or a deleted path replaced or removed."""
        fields, valid_versions = dict(record.fields), self._rules.lineage
        if "schema_version" in fields and str(fields["schema_version"]) not in valid_versions:
            fields["schema_version"] = self._back_to.version
        if "to_version" in record.migration and str(record.migration["to_version"]) not in valid_versions:
            del fields["migration"]
        if isinstance(named := fields.get("supersedes"), str):
            fields["supersedes"] = self.new_paths.get(named, named)
        return fields


def _contradicts(record: Record, rule: KindMapping) -> bool:
    """Return whether one of the record's fields has a different value than the rule's `when` requires."""
    return bool(differs(rule.when, record.fields, record.fields))


def _content(document: Document) -> object:
    return document.body.strip(), {name: value for name, value in document.fields.items() if name not in _BOOKKEEPING}
