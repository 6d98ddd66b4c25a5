"""Carrying a line's records to a new schema. The replay, the shadow and the release all use this."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Exists, OuterRef, Q

from memory.access.audit import Action
from memory.access.roles import PASTVIEW
from memory.errors import Conflict
from memory.ledger.commit import Authorship
from memory.ledger.mirror.holding import holding
from memory.ledger.mirror.slots import base_texts
from memory.ledger.models import Revision, Store
from memory.ledger.origins import Origin
from memory.ledger.steps import Step
from memory.ledger.texts import sound_texts
from memory.ledger.views import View, open_view
from memory.ledger.writes import commit_requested
from memory.records.record import Record, key_of, with_fields
from memory.records.rules import Rules
from memory.records.traces import Trace, skills_of
from memory.records.transform import KindMapping, forward
from memory.releases.definitions import Release
from memory.sentences import Sentence
from memory.text import versions
from memory.text.fields import Document, read_document

MIGRATIONS = (Action.MIGRATE, Action.RELEASE)
"""The batches in which a transform writes."""


@dataclass
class Rewrite:
    texts: dict[str, bytes | None] = field(default_factory=dict)
    """By path. None deletes."""
    sources: dict[str, Revision] = field(default_factory=dict)
    """What each was made from."""
    lost: dict[str, Sentence] = field(default_factory=dict)
    """By path, why a record can't be carried to the schema."""
    memories: dict[str, int] = field(default_factory=dict)
    """For a new one, the memory of another line whose identity it keeps."""

    def require_nothing_lost(self) -> None:
        for path, reason in self.lost.items():
            raise Conflict("{path} can't be carried to the new schema. {reason}", path=path, reason=reason)


def paths_of(revisions: Iterable[Revision]) -> set[str]:
    return {path for revision in revisions for path in (revision.path, revision.former_path) if path}


def needed_by_a_rollback() -> Q:
    """A condition on a revision: a transform wrote it on the main line, or wrote over it."""
    successor = Revision.objects.filter(
        memory=OuterRef("memory"), line=OuterRef("line"), data_version=OuterRef("valid_until")
    )
    written_over = Exists(successor.filter(batch__action__in=MIGRATIONS))
    return Q(line__parent=None) & (Q(batch__action__in=MIGRATIONS) | Q(written_over))


def records_in(
    view: View, name: str, values: Iterable[str], paths: Collection[str] | None = None, *, deleted: bool = False
) -> Iterator[tuple[Revision, Document]]:
    """Those whose field has one of these values."""
    found = view.memories(deleted=deleted).filter(record__keys__overlap=[key_of(name, value) for value in values])
    revisions = list(
        (found if paths is None else found.filter(path__in=paths)).select_related("batch").order_by("path")
    )
    texts = sound_texts(revisions)
    return ((revision, read_document(texts[revision.id])) for revision in revisions if revision.id in texts)


def is_made_by(record: Record, release: Release) -> bool:
    mark = record.migration
    return (mark.get("transform"), mark.get("to_version")) == (release.name, release.schema.version)


def _mark(release: Release, reviewed: bool) -> dict[str, object]:
    between = {"from_version": release.parent.version, "to_version": release.schema.version}
    return between | {"transform": release.name, "reviewed": reviewed}


def dated(revision: Revision, document: Document) -> dict[str, Any]:
    """Its fields. Records that are rewritten are all of one batch, so their order has to be written down."""
    return {"valid_from": versions.to_iso(revision.data_version)} | document.fields


def carried_forward(
    revision: Revision, document: Document, rule: KindMapping, release: Release, mark: Mapping[str, object]
) -> Record:
    return forward(Record(dated(revision, document)), rule, release.schema, mark)


def _fault_under(rules: Rules, record: Record) -> Sentence | None:
    return next(rules.faults({name: v for name, v in record.fields.items() if name != "schema_version"}), None)


def migrated(
    view: View,
    release: Release,
    paths: Collection[str] | None = None,
    *,
    held: Collection[str] = (),
    reviewed: bool = False,
    replacing: Collection[str] = (),
) -> Rewrite:
    """What the transform makes of a view's records, but for the kinds that are `held` on the old schema.

    No copy takes the place of a live memory, but at the paths that it is `replacing`.
    """
    before, after = (
        Rules(release.parent),
        Rules(release.schema, release.parent.kinds.keys() - release.schema.kind_names),
    )
    kinds = {*release.reshaped_kinds, *(rule.source for rule in release.transform.rules)} - set(held)
    result = Rewrite()
    for revision, document in records_in(view, "kind", kinds, paths):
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
            result.lost[revision.path] = Sentence("The transform would replace a value that a person had reviewed.")
        elif path in result.texts:
            result.lost[revision.path] = _taken(path)
        else:
            result.texts[path], result.sources[path] = with_fields(document, new.fields), revision
    copies = [path for path, source in result.sources.items() if path != source.path and path not in replacing]
    for path, mark in view.memories().filter(path__in=copies).values_list("path", "record__fields__migration"):
        source, there = result.sources.pop(path), Record({"migration": mark})
        del result.texts[path]
        # A restore can bring back the very copy, and writers may have edited it.
        made_from = there.migration.get("record"), there.migration.get("data_version")
        if not (is_made_by(there, release) and made_from == (source.path, source.data_version)):
            result.lost[source.path] = _taken(path)
    return result


def _taken(path: str) -> Sentence:
    return Sentence("Its new path, {path}, is taken.", path=path)


def new_skills(release: Release, traces: Iterable[Trace], *, reviewed: bool) -> dict[str, bytes]:
    """What a new contract makes of traces that were written before it."""
    found = [w for trace in traces for w in skills_of(trace, release.schema) if w.record.skill in release.new_skills]
    mark = {"migration": _mark(release, reviewed)}
    return {w.path: w._replace(record=Record({**w.record.fields, **mark})).text for w in found}


def made_in(view: View, release: Release, paths: Collection[str] | None = None) -> dict[str, Record]:
    """By path, with only the fields that every schema knows."""
    found = view.memories().filter(record__fields__migration__transform=release.name).order_by("path")
    rows = (found if paths is None else found.filter(path__in=paths)).values_list("path", "record__fields")
    return {path: Record(fields) for path, fields in rows if is_made_by(Record(fields), release)}


def steps_in(view: View, wanted: Rewrite) -> list[Step]:
    """For a preview."""
    heads = {head.path: head for head in view.holders().filter(path__in=wanted.texts)}
    return _steps(wanted, heads, sound_texts(heads.values()))


def _steps(wanted: Rewrite, heads: Mapping[str, Revision | None], known: Mapping[int, bytes]) -> list[Step]:
    steps = []
    for path, text in wanted.texts.items():
        head, source = heads.get(path), wanted.sources.get(path)
        old = known.get(head.id) if head else b""
        origin = Origin(revisions=[source.id]) if source and source.path != path else None
        if text is not None:
            steps.append(Step(head, old, path, text, origin=origin, memory_id=wanted.memories.get(path)))
        elif head and not head.deleted:
            steps.append(Step(head, old, path, old or b"", deleted=True))
    return [step for step in steps if step.alters_something]


def rewrite(
    store: Store,
    plan: Callable[[View], Rewrite],
    authorship: Authorship,
    also: Callable[[int], object] | None = None,
    *,
    check: Callable[[Sequence[Step]], object] = bool,
    expected_head: int | None = None,
) -> int:
    """One batch. The plan is made under the locks of its paths, so it overwrites nothing unseen."""
    paths: set[str] = set()
    while True:
        with holding(store, paths) as slots:
            with open_view(store, PASTVIEW) as view:
                wanted = plan(view)
            if not wanted.texts.keys() <= slots.keys():
                paths |= wanted.texts.keys()
                continue
            heads = {path: slots[path].head for path in wanted.texts}
            check(steps := _steps(wanted, heads, base_texts(list(filter(None, heads.values())), slots)))
            return commit_requested(
                store,
                slots,
                steps,
                authorship,
                expected_head=expected_head,
                also=also or bool,
                even_if_empty=bool(also),
            )
