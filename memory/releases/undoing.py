"""Taking out what a transform made, and carrying what was written since back to the old schema.

It goes by what the texts say, since any number of batches may have rewritten a record without changing that.
"""

from typing import Any, NamedTuple

from memory.access.audit import Action
from memory.ledger.models import Revision
from memory.ledger.texts import sound_texts
from memory.ledger.views import View
from memory.records.record import Record, with_fields
from memory.records.rules import Rules
from memory.records.schema import SKILL_KIND, Schema
from memory.records.transform import KindMapping, backward
from memory.releases.definitions import Release
from memory.releases.migrating import Rewrite, carried_forward, dated, is_made_by, records_in
from memory.text.fields import Document, read_document

_BOOKKEEPING = ("schema_version", "migration")


class _Text(NamedTuple):
    revision: Revision
    document: Document


class _Origin(NamedTuple):
    """Of a memory that the transform made."""

    made: Record
    """As it was made, with only the fields that every schema knows."""
    then: _Text | None
    """What it was made from. None if that is erased."""
    now: _Text | None
    """That memory today, if it is still a live record of an old kind."""


def undone(view: View, release: Release, back_to: Schema, *, after: int = 0) -> Rewrite:
    """Of the records that were last written after the version `after`."""
    undoing = _Undoing(view, release, back_to)
    found = dict(records_in(view, "schema_version", [release.schema.version]))
    found |= records_in(view, "kind", {SKILL_KIND, *(rule.to for rule in release.transform.rules)}, deleted=True)
    found |= records_in(view, "supersedes", undoing.old_paths)
    for revision, document in found.items():
        if revision.data_version > after:
            undoing.take(_Text(revision, document))
    return Rewrite(undoing.texts)


class _Undoing:
    def __init__(self, view: View, release: Release, back_to: Schema) -> None:
        self._release, self._back_to, self._origins = release, back_to, _origins(view, release)
        self.texts: dict[str, bytes | None] = {}
        copies = view.memories().filter(memory__in=self._origins).values_list("memory_id", "path")
        self.old_paths = {path: now.revision.path for memory, path in copies if (now := self._origins[memory].now)}
        """By a copy's path, its original's."""

    def take(self, text: _Text) -> None:
        revision, record = text.revision, Record(text.document.fields)
        origin = self._origins.get(revision.memory_id)
        rule = next((rule for rule in self._release.transform.rules if rule.to == record.kind), None)
        if origin and rule and origin.made.kind == record.kind:
            old = origin.then or origin.now
            rule = (old and self._release.transform.rule_for(Record(old.document.fields))) or rule
            if not rule.in_place:
                self._take_copy(text, rule, origin)
            elif not revision.deleted:
                self._write(revision.path, text, rule, origin.made, origin.then)
        elif revision.deleted or (origin and record.skill):
            self.texts.setdefault(revision.path, None)
        elif rule and (record.kind not in self._back_to.kind_names or record.fields.keys() & rule.rename.values()):
            self._write(revision.path, text, rule)
        elif str(record.fields.get("schema_version")) == self._release.schema.version or self._old_target(record):
            self._write(revision.path, text)

    def _take_copy(self, copy: _Text, rule: KindMapping, origin: _Origin) -> None:
        """Whichever of the copy and its original has changed wins. If both have, both stay."""
        path, (made, then, now) = copy.revision.path, origin
        original_stands = now is not None and (then is None or then.revision.sha256 == now.revision.sha256)
        if copy.revision.deleted:
            by_a_writer = copy.revision.batch.action not in (Action.RELEASE_ROLLBACK, Action.MIGRATE)
            if now and original_stands and by_a_writer:
                self.texts[now.revision.path] = None
        elif now and any(self._is_copy_of(old, copy, rule) for old in (then, now) if old):
            self.texts[path] = None
        elif now and original_stands:
            self.texts[path] = None
            self._write(now.revision.path, copy, rule, made, then or now)
        else:
            self._write(path, copy, rule, made, then)

    def _is_copy_of(self, old: _Text, copy: _Text, rule: KindMapping) -> bool:
        def content(fields: Any, document: Document) -> object:
            return document.prose.strip(), {name: v for name, v in fields.items() if name not in _BOOKKEEPING}

        fresh = carried_forward(*old, rule, self._release, {})
        return content(fresh.fields, old.document) == content(copy.document.fields, copy.document)

    def _old_target(self, record: Record) -> str | None:
        named = record.fields.get("supersedes")
        return self.old_paths.get(named) if isinstance(named, str) else None

    def _write(
        self,
        path: str,
        text: _Text,
        rule: KindMapping | None = None,
        made: Record | None = None,
        old: _Text | None = None,
    ) -> None:
        record = Record(text.document.fields)
        if rule:
            record = backward(record, rule, self._back_to, old and Record(old.document.fields), made)
        fields = dict(record.fields)
        if "schema_version" in fields:
            fields["schema_version"] = self._back_to.version
        if target := self._old_target(record):
            fields["supersedes"] = target
        if Rules(self._back_to).slot_of(record):
            fields.setdefault("valid_from", dated(*text)["valid_from"])
        self.texts[path] = with_fields(text.document, fields)


def _origins(view: View, release: Release) -> dict[int, _Origin]:
    """By memory. A mark counts only as Pastview wrote it, since writers copy marks and drop them."""
    own = view.revisions().filter(
        batch__action__in=[Action.MIGRATE, Action.RELEASE], record__fields__migration__transform=release.name
    )
    rows = own.order_by("data_version").values_list("memory_id", "record__fields")
    made = {memory: Record(fields) for memory, fields in rows if is_made_by(Record(fields), release)}
    places = {
        memory: (str(record.migration["record"]), record.migration["data_version"])
        for memory, record in made.items()
        if "record" in record.migration
    }
    named = view.revisions().filter(
        path__in={path for path, _ in places.values()}, data_version__in={version for _, version in places.values()}
    )
    sources = {(revision.path, revision.data_version): revision for revision in named}
    texts = sound_texts(sources.values())
    old_kinds = [rule.source for rule in release.transform.rules if not rule.in_place]
    today = {revision.memory_id: _Text(revision, doc) for revision, doc in records_in(view, "kind", old_kinds)}
    found = {}
    for memory, record in made.items():
        source = sources.get(places[memory]) if memory in places else None
        then = _Text(source, read_document(texts[source.id])) if source and source.id in texts else None
        found[memory] = _Origin(record, then, today.get(source.memory_id) if source else None)
    return found
