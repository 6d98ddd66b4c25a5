"""A task in a canary reads a candidate's copy of the store, and writes to the main line, under the stable schema."""

from collections.abc import Sequence
from dataclasses import replace

from django.db.models import QuerySet

from memory.access.audit import Action
from memory.core.errors import Conflict
from memory.core.messages import Message
from memory.ledger.models import Derivation, Revision
from memory.ledger.read.content import readable_texts
from memory.ledger.read.views import View, head_of
from memory.ledger.refs import revisions_of
from memory.ledger.schemas import schema_version_at
from memory.ledger.worktree.path_state import current_heads
from memory.ledger.write.requests import ChangeRequest
from memory.merging.inputs import MergeInput
from memory.records.record import Record
from memory.text.encoding import decode, printable
from memory.text.format.fields import read_document
from memory.text.merge.document import merge_documents


def _is_canary(view: View) -> bool:
    return bool(view.ref.branch and view.ref.branch.managed)


def _migrated(view: View, paths: list[str]) -> QuerySet[Revision]:
    return view.memories().filter(path__in=paths, batch__action=Action.MIGRATE, batch__branch=view.branch_id)


def refuse_canary_copies(view: View, writes: Sequence[ChangeRequest]) -> None:
    """Until the release, the main line lacks the records that its transform makes."""
    if not _is_canary(view):
        return
    named = [read_document(write.text, view.store.encodings).fields.get("supersedes") for write in writes]
    paths = [*(path for write in writes for path in write.paths), *(printable(n) for n in named if isinstance(n, str))]
    made = _migrated(view, paths).exclude(derivations__kind=Derivation.Kind.CARRIED)
    for path, memory, source in made.values_list("path", "memory_id", "record__fields__migration__record"):
        if (head := current_heads(view.store.main, [memory]).get(memory)) is None or head.deleted:
            raise Conflict(
                "{path} exists only in the canary. Change what it was made from: {source}.",
                path=path,
                source=source or Message("a trace"),
            )


def unmigrated(view: View, candidates: list[MergeInput]) -> list[MergeInput]:
    """The writer's own changes, without what the transform had done to a record in its place."""
    if not _is_canary(view):
        return candidates
    main, pairs = view.store.main, {}
    in_force = schema_version_at(main, head_of(main))
    for revision in _migrated(view, [c.path for c in candidates]).filter(record__isnull=False).select_related("record"):
        mark = Record(revision.record.fields).migration
        if mark.get("from_version") == in_force and isinstance(version := mark.get("data_version"), int):
            both = [revision, *revisions_of(main).filter(memory=revision.memory_id, data_version=version)]
            if len(texts := readable_texts(both)) > 1:
                pairs[revision.path] = [texts[one.id] for one in both]
    return [
        replace(
            c,
            base=_without(c.base, c.path, main.store.encodings, *pairs[c.path]),
            text=_without(c.text, c.path, main.store.encodings, *pairs[c.path]),
        )
        if c.path in pairs
        else c
        for c in candidates
    ]


def _without(text: bytes | None, path: str, encodings: Sequence[str], migrated: bytes, original: bytes) -> bytes | None:
    if text == migrated:
        return original
    if text is None or "migration" not in read_document(text, encodings).fields:
        return text
    merge = merge_documents(*(decode(side, encodings).text for side in (migrated, original, text)))
    if merge.overlaps:
        raise Conflict("This changes a field of {path} that only the canary has. Wait for the release.", path=path)
    return merge.text.encode()
