"""Adapts the writes of a canary task, which reads a release's preview branch but writes to main's old schema."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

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
    """Refuse a write to a record that the release's transform made, since main has no such record yet."""
    if not _is_canary(view):
        return
    named = [read_document(write.text, view.store.encodings).fields.get("supersedes") for write in writes]
    paths = [*(path for write in writes for path in write.paths), *(printable(n) for n in named if isinstance(n, str))]
    copies = _migrated(view, paths).exclude(derivations__kind=Derivation.Kind.CARRIED)
    for path, memory, source in copies.values_list("path", "memory_id", "record__fields__migration__record"):
        if (head := current_heads(view.store.main, [memory]).get(memory)) is None or head.deleted:
            raise Conflict(
                "{path} exists only in the canary. Change what it was made from: {source}.",
                path=path,
                source=source or Message("a trace"),
            )


def unmigrated(view: View, inputs: list[MergeInput]) -> list[MergeInput]:
    """Take the transform's changes out of edits to records that it migrated in place, leaving the writer's own."""
    if not _is_canary(view):
        return inputs
    main, by_path = view.store.main, {change.path: change for change in inputs}
    in_force = schema_version_at(main, head_of(main))
    for revision in _migrated(view, list(by_path)).filter(record__isnull=False).select_related("record"):
        mark = Record(revision.record.fields).migration
        if mark.get("from_version") == in_force and isinstance(version := mark.get("data_version"), int):
            original = revisions_of(main).filter(memory=revision.memory_id, data_version=version).first()
            if original and len(texts := readable_texts([revision, original])) > 1:
                undo = partial(_undo, revision.path, main.store.encodings, texts[revision.id], texts[original.id])
                change = by_path[revision.path]
                by_path[revision.path] = replace(change, base=undo(change.base), text=undo(change.text))
    return list(by_path.values())


def _undo(path: str, encodings: Sequence[str], migrated: bytes, original: bytes, text: bytes | None) -> bytes | None:
    """Return `text` without the changes that turned `original` into `migrated`."""
    if text == migrated:
        return original
    if text is None or "migration" not in read_document(text, encodings).fields:
        return text
    merge = merge_documents(*(decode(side, encodings).text for side in (migrated, original, text)))
    if merge.overlaps:
        raise Conflict("This changes a field of {path} that only the canary has. Wait for the release.", path=path)
    return merge.text.encode()
