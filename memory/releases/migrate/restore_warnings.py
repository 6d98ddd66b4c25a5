"""Warns when a restore or a revert, neither of which changes the schema, would leave records that don't fit it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from memory.access.roles import Caller, Permission
from memory.access.visibility import Visibility
from memory.core.messages import Message
from memory.ledger.models import OPEN, RecordEntry, Ref, Revision
from memory.ledger.read.content import readable_texts
from memory.ledger.refs import revisions_of
from memory.ledger.schemas import activation_at, rules_at, schema_version_at
from memory.operations.restore import RestorePlan
from memory.operations.revert import RevertPlan
from memory.records.record import Record
from memory.records.rules import Rules
from memory.releases.migrate.forward import migration_copies
from memory.releases.models import Candidate, Stage
from memory.text.format.fields import read_document

_COPIES_DELETED = Message(
    "Agents lose the records whose migrated copies it deletes, since their originals are no longer "
    "served: {count:,}, such as {path}."
)
_RECORDS_UNFIT = Message(
    "Records that come back don't fit schema {version}, and may not be served: {count:,}, such as {path}."
)
_COPIES_UNCHANGED = Message(
    "Agents are served migrated copies of records that it changes, and those stay as they are: "
    "{count:,}, such as {path}."
)


@dataclass(frozen=True)
class SchemaWarning:
    sentences: list[Message] = field(default_factory=list)
    """The warnings. The list is empty if there is nothing to warn of."""
    release: Candidate | None = None
    """The newest release after the version that is restored. Rolling that back would restore the schema too."""


@dataclass(frozen=True)
class _Undo:
    version: int
    """The version that the texts go back to."""
    changed: Sequence[Revision]
    deleted: Sequence[Revision]
    texts: dict[str, bytes]
    """The texts that the restore or revert writes, by path."""
    is_about_the_schema: bool
    """Whether it covers the whole store, or undoes the batch that changed the schema."""


def warn_of_restore(ref: Ref, plan: RestorePlan, *, by: Caller) -> SchemaWarning:
    if not ref.store.has_schema:
        return SchemaWarning()
    target, returning = plan.target, {c.then.id: c for c in plan.changes if c.then}
    records = Revision.objects.filter(id__in=returning, record__isnull=False)
    texts = {returning[key].target_path: text for key, text in readable_texts(records).items()}
    whole = target.paths is None and not target.prefix and target.undo is None
    about_schema = whole or (target.undo is not None and _changes_schema(ref, plan.version + 1))
    deleted = [change.now for change in plan.changes if change.then is None]
    return _warning(ref, _Undo(plan.version, [c.now for c in plan.changes], deleted, texts, about_schema), by)


def warn_of_revert(ref: Ref, plan: RevertPlan, *, by: Caller) -> SchemaWarning:
    if not ref.store.has_schema:
        return SchemaWarning()
    texts = {change.target_path: change.text for change in plan.changes if change.text is not None}
    deleted, about_schema = [c.now for c in plan.changes if c.text is None], _changes_schema(ref, plan.version)
    return _warning(ref, _Undo(plan.version - 1, [c.now for c in plan.changes], deleted, texts, about_schema), by)


def _changes_schema(ref: Ref, version: int) -> bool:
    activation = activation_at(ref, version)
    return activation is not None and activation.data_version == version


def _warning(ref: Ref, undo: _Undo, by: Caller) -> SchemaWarning:
    if (rules := rules_at(ref)) is None:
        return SchemaWarning()
    now, then = rules.schema.version, schema_version_at(ref, undo.version)
    consequences = _consequences(ref, rules, undo, by.visibility)
    if then in (None, now) or not (consequences or undo.is_about_the_schema or _undoes_a_migration(undo)):
        return SchemaWarning(consequences)
    opening = Message(
        "This changes only texts, so schema {now} stays in force, although {then} was in force then.",
        now=now,
        then=then,
    )
    if ref.branch or by.confined or not by.may(Permission.PUBLISH):
        return SchemaWarning([opening, *consequences])
    later = Candidate.objects.filter(store=ref.store, stage=Stage.FULL, published_version__gt=undo.version)
    if release := later.order_by("published_version").last():
        advice = Message(
            "To take the schema back too, roll back the release {name} (candidate {number}).",
            name=release.name,
            number=release.id,
        )
    else:
        advice = Message("To put schema {then} in force again, propose it as a new candidate.", then=then)
    return SchemaWarning([opening, *consequences, advice], release)


def _consequences(ref: Ref, rules: Rules, undo: _Undo, visibility: Visibility) -> list[Message]:
    records = {path: Record(read_document(text, ref.store.encodings).fields) for path, text in undo.texts.items()}
    unfit = [path for path, record in records.items() if rules.unknown(record) or any(rules.faults(record.fields))]
    derivations, changed = migration_copies(), {revision.memory_id for revision in undo.changed}
    made = derivations.filter(revision__memory__in=[revision.memory_id for revision in undo.deleted])
    originals = _live(ref, set(made.values_list("source_memory_id", flat=True)), rules, retired=True)
    copies = {copy for copy, source in made.values_list("revision__memory", "source_memory_id") if source in originals}
    untouched = (
        set(derivations.filter(source_memory_id__in=changed).values_list("revision__memory", flat=True)) - changed
    )
    staying = [path for path in _live(ref, untouched, rules, retired=False).values() if visibility.allows(path)]
    gone = [revision.path for revision in undo.deleted if revision.memory_id in copies]
    return [
        Message(warning.template, version=rules.schema.version, count=len(paths), path=min(paths))
        for warning, paths in [(_COPIES_DELETED, gone), (_RECORDS_UNFIT, unfit), (_COPIES_UNCHANGED, staying)]
        if paths
    ]


def _live(ref: Ref, memories: set[int], rules: Rules, *, retired: bool) -> dict[int, str]:
    """Return {memory id: path} for the live records among `memories`: of retired kinds if `retired`, else the rest."""
    heads = revisions_of(ref).filter(memory__in=memories, valid_until=OPEN, record__isnull=False)
    rows = heads.exclude(op="delete").values_list("memory", "path", "record__fields")
    return {memory: path for memory, path, fields in rows if (Record(fields).kind in rules.retired) == retired}


def _undoes_a_migration(undo: _Undo) -> bool:
    later = [revision.id for revision in undo.changed if revision.data_version > undo.version]
    return RecordEntry.objects.filter(revision__in=later, fields__has_key="migration").exists()
