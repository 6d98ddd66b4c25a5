"""Taking out what a transform made, and carrying what was written since back to the old schema.

It goes by what the texts say, since any number of batches may have rewritten a record without changing that.
"""

from typing import Any, NamedTuple

from memory.access.audit import Action
from memory.ledger.models import OPEN, Revision
from memory.ledger.schemas import rules_at
from memory.ledger.texts import sound_texts
from memory.ledger.views import View
from memory.records.record import Record, with_fields
from memory.records.rules import Rules, differs
from memory.records.schema import SKILL_KIND, Schema
from memory.records.transform import KindMapping, backward
from memory.releases.definitions import Release
from memory.releases.migrating import MIGRATIONS, Rewrite, carried_forward, dated, is_made_by, records_in
from memory.text.fields import Document, read_document

_BOOKKEEPING = ("schema_version", "migration")
_UNDOINGS = (Action.RESTORE, Action.REVERT, Action.ROLLBACK, Action.MIGRATE)
"""When these delete a copy, they take back its making, and say nothing against its original."""


class _Text(NamedTuple):
    revision: Revision
    document: Document

    @property
    def record(self) -> Record:
        return Record(self.document.fields)


class _Origin(NamedTuple):
    """Of a memory that the transform made."""

    making: Revision
    source: Revision | None
    """What it was made from. A skill has none."""
    then: _Text | None
    """That, unless it is erased."""
    now: _Text | None
    """That memory today, if it is still a live record of an old kind."""

    @property
    def made(self) -> Record:
        """With only the fields that every schema knows."""
        return Record(self.making.record.fields)

    @property
    def is_copy(self) -> bool:
        return self.source is not None and self.source.memory_id != self.making.memory_id


class _Outcome(NamedTuple):
    text: _Text
    record: Record
    """The fields that it is to have."""
    is_there: bool = False
    """The text is the one that the path has."""


def undone(view: View, release: Release, back_to: Schema, published: int = 0, written: range = range(OPEN)) -> Rewrite:
    """Of the records that were last `written` at those versions. Those that are `lost` stay, and don't fit."""
    undoing = _Undoing(view, release, back_to)
    kinds = {SKILL_KIND, *release.reshaped_kinds, *(rule.to for rule in release.transform.rules)}
    found = dict(records_in(view, "schema_version", [release.schema.version]))
    found |= records_in(view, "kind", kinds, deleted=True)
    for revision, document in found.items():
        # What was deleted before then belongs to an earlier release of the same candidate.
        if revision.data_version in written and not (revision.deleted and revision.data_version <= published):
            undoing.take(_Text(revision, document))
    for revision, document in records_in(view, "supersedes", undoing.heirs):
        undoing.keep(_Text(revision, document))
    return undoing.result()


class _Undoing:
    def __init__(self, view: View, release: Release, back_to: Schema) -> None:
        self._release, self._back_to, self._origins = release, back_to, _origins(view, release)
        today = rules_at(view.store, view.version)
        standing = {back_to.version, *([today.schema.version, *today.lineage] if today else [])}
        retired = release.schema.kinds.keys() - back_to.kind_names
        self._rules = Rules(back_to, retired, standing - {release.schema.version})
        self._outcomes: dict[str, _Outcome | None] = {}
        """By path. None deletes."""
        self.heirs: dict[str, str] = {}
        """Of a copy and its original, by the path of the one that goes, that of the one that stays."""

    def take(self, text: _Text) -> None:
        revision, record = text.revision, text.record
        origin = self._origins.get(revision.memory_id)
        rule = self._rule_for(record, origin)
        if origin and rule and origin.is_copy and not rule.in_place:
            self._take_copy(text, rule, origin)
        elif revision.deleted or (origin and not origin.source and record.skill and _is_as_made(text, origin)):
            self._outcomes.setdefault(revision.path, None)
        elif origin and rule and origin.source and not origin.is_copy and rule.in_place:
            self._take_migrated(text, rule, origin)
        elif rule and self._needs_carrying_back(record, rule):
            self._outcomes[revision.path] = _Outcome(text, backward(record, rule, self._back_to, None, None))
        else:
            self.keep(text)

    def keep(self, text: _Text) -> None:
        self._outcomes.setdefault(text.revision.path, _Outcome(text, text.record, is_there=True))

    def _rule_for(self, record: Record, origin: _Origin | None) -> KindMapping | None:
        """The one that made it or, for what a writer made, the one that could have."""
        old = (origin.then or origin.now) if origin and origin.made.kind == record.kind else None
        if old and (own := self._release.transform.rule_for(old.record)):
            return own
        rules = [rule for rule in self._release.transform.rules if rule.to == record.kind]
        return min(rules, key=lambda rule: bool(differs(rule.when, record.fields, record.fields)), default=None)

    def _needs_carrying_back(self, record: Record, rule: KindMapping) -> bool:
        renamed = rule.in_place and not record.fields.keys().isdisjoint(rule.rename.values())
        return renamed or record.kind not in self._back_to.kind_names

    def _take_migrated(self, text: _Text, rule: KindMapping, origin: _Origin) -> None:
        then = origin.then
        if then and then.revision.sha256 == text.revision.sha256:
            self.keep(text)
        elif then and self._is_copy_of(then, text, rule):
            self._outcomes[text.revision.path] = _Outcome(then, then.record)
        else:
            self._carry_back(text.revision.path, text, rule, origin)

    def _take_copy(self, copy: _Text, rule: KindMapping, origin: _Origin) -> None:
        """Whichever of the copy and its original has changed wins. If both have, both stay."""
        path, (making, source, then, now) = copy.revision.path, origin
        spare = now.revision.path if now and source and now.revision.sha256 == source.sha256 else None
        moved = path != making.path
        if copy.revision.deleted:
            if spare and copy.revision.batch.action not in _UNDOINGS:
                self._outcomes[spare] = None
        elif now and not moved and (_is_as_made(copy, origin) or self._is_copy_of_any([then, now], copy, rule)):
            self._outcomes[path], self.heirs[path] = None, now.revision.path
        elif spare:
            # A copy that was moved stays where it was put, since paths decide who may read it.
            gone, stays = (spare, path) if moved else (path, spare)
            self._outcomes[gone], self.heirs[gone] = None, stays
            self._carry_back(stays, copy, rule, origin._replace(then=then or now))
        else:
            self._carry_back(path, copy, rule, origin)

    def _is_copy_of_any(self, olds: list[_Text | None], copy: _Text, rule: KindMapping) -> bool:
        return any(self._is_copy_of(old, copy, rule) for old in olds if old)

    def _is_copy_of(self, old: _Text, copy: _Text, rule: KindMapping) -> bool:
        fresh = with_fields(old.document, carried_forward(*old, rule, self._release, {}).fields)
        return _content(read_document(fresh)) == _content(copy.document)

    def _carry_back(self, path: str, text: _Text, rule: KindMapping, origin: _Origin) -> None:
        original = origin.then.record if origin.then else None
        self._outcomes[path] = _Outcome(text, backward(text.record, rule, self._back_to, original, origin.made))

    def result(self) -> Rewrite:
        result = Rewrite()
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


def _is_as_made(text: _Text, origin: _Origin) -> bool:
    return text.revision.sha256 == origin.making.sha256


def _content(document: Document) -> object:
    return document.body.strip(), {name: value for name, value in document.fields.items() if name not in _BOOKKEEPING}


def _origins(view: View, release: Release) -> dict[int, _Origin]:
    """By memory. A mark counts only as Pastview wrote it, since writers copy marks and drop them."""
    own = view.revisions().filter(batch__action__in=MIGRATIONS, record__fields__migration__transform=release.name)
    makings = {
        revision.memory_id: revision
        for revision in own.select_related("record").order_by("data_version")
        if is_made_by(Record(revision.record.fields), release)
    }
    marks = {memory: Record(revision.record.fields).migration for memory, revision in makings.items()}
    places = {memory: (str(mark["record"]), mark["data_version"]) for memory, mark in marks.items() if "record" in mark}
    named = view.revisions().filter(
        path__in={path for path, _ in places.values()}, data_version__in={version for _, version in places.values()}
    )
    sources = {(revision.path, revision.data_version): revision for revision in named}
    texts = sound_texts(sources.values())
    old_kinds = [rule.source for rule in release.transform.rules if not rule.in_place]
    today = {revision.memory_id: _Text(revision, doc) for revision, doc in records_in(view, "kind", old_kinds)}
    found = {}
    for memory, making in makings.items():
        source = sources.get(places[memory]) if memory in places else None
        then = _Text(source, read_document(texts[source.id])) if source and source.id in texts else None
        found[memory] = _Origin(making, source, then, today.get(source.memory_id) if source else None)
    return found
