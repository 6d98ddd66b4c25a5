"""Plans the migration of records to a new schema, for the replay, the preview branch and the release itself."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from django.db.models import QuerySet

from memory.access.audit import Action
from memory.core.messages import Message
from memory.ledger.models import Derivation, Revision
from memory.ledger.read.content import readable_texts
from memory.ledger.read.views import View
from memory.records.record import Record, key_of, with_fields
from memory.records.rules import Rules
from memory.records.traces import Trace, skills_of
from memory.records.transform import KindMapping, forward
from memory.releases.migrate.rewrite import Rewrite
from memory.releases.spec.definitions import Release
from memory.text import versions
from memory.text.format.fields import Document, read_document

MIGRATIONS = (Action.MIGRATE, Action.RELEASE)
"""The actions of the batches in which a transform writes."""


def migration_copies() -> QuerySet[Derivation]:
    """Return the derivations that lead from a record to the copy that a transform made of it."""
    return Derivation.objects.filter(kind=Derivation.Kind.DECLARED, revision__batch__action__in=MIGRATIONS)


def paths_of(revisions: Iterable[Revision]) -> set[str]:
    return {path for revision in revisions for path in (revision.path, revision.former_path) if path}


def _having(view: View, name: str, values: Iterable[str]) -> QuerySet[Revision]:
    return view.memories().filter(record__keys__overlap=[key_of(name, value) for value in values]).order_by("path")


def records_in(view: View, name: str, values: Iterable[str]) -> Iterator[tuple[Revision, Document]]:
    """Yield the live records whose field `name` has one of these values. Damaged ones are left out."""
    revisions, encodings = list(_having(view, name, values)), view.store.encodings
    texts = readable_texts(revisions)
    return ((revision, read_document(texts[revision.id], encodings)) for revision in revisions if revision.id in texts)


def is_made_by(record: Record, release: Release) -> bool:
    mark = record.migration
    return (mark.get("transform"), mark.get("to_version")) == (release.name, release.schema.version)


def _mark(release: Release, reviewed: bool) -> dict[str, object]:
    between = {"from_version": release.parent.version, "to_version": release.schema.version}
    return between | {"transform": release.name, "reviewed": reviewed}


def dated(revision: Revision, document: Document) -> dict[str, Any]:
    """Return a record's fields with `valid_from` filled in, since records rewritten in one batch lose their order."""
    # A record may have expired before it was written, and must not end before it begins.
    start = min(revision.data_version, Record(document.fields).valid_until or revision.data_version)
    return {"valid_from": versions.to_iso(start)} | document.fields


def carried_forward(
    revision: Revision, document: Document, rule: KindMapping, release: Release, mark: Mapping[str, object]
) -> Record:
    return forward(Record(dated(revision, document)), rule, release.schema, mark)


def _fault_under(rules: Rules, record: Record) -> Message | None:
    return next(rules.faults({name: v for name, v in record.fields.items() if name != "schema_version"}), None)


def migrated(
    view: View,
    release: Release,
    paths: Collection[str] | None = None,
    *,
    deferred: Collection[str] = (),
    reviewed: bool = False,
    replacing: Collection[str] = (),
) -> Rewrite:
    """Plan the migration of the view's records, or of those at `paths`, except for the `deferred` kinds.

    A copy never overwrites a live memory, except at the paths in `replacing`.
    """
    before = Rules(release.parent)
    after = Rules(release.schema, release.parent.kinds.keys() - release.schema.kind_names)
    kinds = {*release.reshaped_kinds, *(rule.source for rule in release.transform.rules)} - set(deferred)
    result, records = Rewrite(), _having(view, "kind", kinds)
    revisions = list(records if paths is None else records.filter(path__in=paths))
    texts = readable_texts(revisions)
    for revision in revisions:
        if revision.id not in texts:
            result.lost[revision.path] = Message("Its text is damaged, and can't be read.")
            continue
        document = read_document(texts[revision.id], view.store.encodings)
        old = Record(document.fields)
        if (rule := release.transform.rule_for(old)) is None or is_made_by(old, release):
            if (fault := _fault_under(after, old)) and (old.kind in after.retired or not _fault_under(before, old)):
                result.lost[revision.path] = fault
            continue
        mark = _mark(release, reviewed) | {"record": revision.path, "data_version": revision.data_version}
        if earlier := {version: path for version, path in old.former_paths.items() if path != revision.path}:
            mark["earlier"] = earlier
        new, path = carried_forward(revision, document, rule, release, mark), rule.path_for(revision.path)
        if fault := _fault_under(after, new):
            result.lost[revision.path] = fault
        elif rule.overwrites(old):
            result.lost[revision.path] = Message("The transform would replace a value that a person had reviewed.")
        elif path in result.texts:
            result.lost[revision.path] = _taken(path)
        else:
            result.texts[path], result.sources[path] = with_fields(document, new.fields), revision
    result.drop_unwritable(view.store)
    _place_copies(view, release, result, replacing)
    return result


def _place_copies(view: View, release: Release, result: Rewrite, replacing: Collection[str]) -> None:
    """Drop from `result` each migrated copy whose path is taken, and note those that must become a new memory."""
    copies = {path for path, source in result.sources.items() if path != source.path}
    taken = view.memories().filter(path__in=copies - set(replacing))
    for path, mark in taken.values_list("path", "record__fields__migration"):
        source, there = result.sources[path], Record({"migration": mark})
        result.drop(path)
        # It is no conflict if a restore has brought back this same copy, which writers may have edited since.
        made_from = there.migration.get("record"), there.migration.get("data_version")
        if not (is_made_by(there, release) and made_from == (source.path, source.data_version)):
            result.lost[source.path] = _taken(path)
    at_paths = dict(view.at_paths().filter(path__in=copies).values_list("path", "memory_id"))
    result.replaced = at_paths.keys() - continuable(at_paths, result).keys()


def continuable(at_paths: Mapping[str, int], wanted: Rewrite) -> dict[str, int]:
    """Return the entries of `at_paths`, {path: memory id}, whose memory may get the planned text as a new revision.

    A migrated copy may only be written over an earlier copy of the same original. Forgetting treats a copy and its
    original as one record, so a memory that had been the copy of two records would get one of them erased with the
    other.
    """
    copies = migration_copies().filter(revision__memory__in=at_paths.values())
    known = set(copies.values_list("revision__memory", "source_memory_id"))
    return {
        path: memory
        for path, memory in at_paths.items()
        if not (source := wanted.sources.get(path)) or source.path == path or (memory, source.memory_id) in known
    }


def _taken(path: str) -> Message:
    return Message("Its new path, {path}, is taken.", path=path)


def new_skills(release: Release, traces: Iterable[Trace], *, reviewed: bool) -> dict[str, bytes]:
    """Return a dict from path to text, of the records that the release's new skills make of existing traces."""
    written = [w for trace in traces for w in skills_of(trace, release.schema) if w.record.skill in release.new_skills]
    mark = {"migration": _mark(release, reviewed)}
    return {w.path: w._replace(record=Record({**w.record.fields, **mark})).text for w in written}


def made_in(view: View, release: Release, paths: Collection[str] | None = None) -> dict[str, Record]:
    """Return {path: record} for the live records that the transform wrote. Each has only its built-in fields."""
    records = view.memories().filter(record__fields__migration__transform=release.name).order_by("path")
    rows = (records if paths is None else records.filter(path__in=paths)).values_list("path", "record__fields")
    return {path: Record(fields) for path, fields in rows if is_made_by(Record(fields), release)}
