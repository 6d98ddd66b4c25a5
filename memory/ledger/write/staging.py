"""Stages the next state of a memory, and builds and saves the database rows of its revision."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from memory.db import bulk
from memory.db.statements import Statement
from memory.ledger.models import OPEN, Before, CarriedHistory, Link, Memory, Payload, RecordEntry, Ref, Revision, Store
from memory.ledger.progress import in_chunks
from memory.ledger.read.content import fits_in_segment
from memory.ledger.refs import is_inherited
from memory.ledger.write.provenance import Origin
from memory.records.record import Record, is_record, own_fields
from memory.text.diff.edits import count_changed_lines
from memory.text.encoding import decode, printable, sha256
from memory.text.format.delta_chain import make_reverse_diff
from memory.text.format.fields import read_document
from memory.text.format.history_block import Op
from memory.text.format.links import linked_paths
from memory.text.format.memory_file import MemoryFile
from memory.text.format.values import decoder, to_json

_CLAIM_CHARACTERS = 200
# One statement can carry 1 GB, and a text can have 4 MB.
_PAYLOADS_AT_ONCE = 100


@dataclass(frozen=True)
class FileObservation:
    """What Pastview noticed about a file when it recorded the file's text, such as its time and its history block."""

    mtime: datetime | None = None
    overwrote_version: int | None = None
    problem: str = ""
    legacy: bool = False
    before: Before = Before.NOTHING
    entry_keys: dict[str, Any] = field(default_factory=dict)
    carried: MemoryFile | None = None
    carried_versions: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class StagedRevision:
    """The next state of one memory, ready to be committed."""

    base: Revision | None
    """The memory's newest revision, or None to create a memory."""
    base_text: bytes | None
    """The text of `base`. It is None if that text is damaged; the new revision is then stored without a diff."""
    path: str
    text: bytes
    deleted: bool = False
    observation: FileObservation | None = None
    origin: Origin | None = None
    memory_id: int | None = None
    """The id of the memory on another branch, if there is no base. The memory keeps that id on this branch."""

    @property
    def paths(self) -> set[str]:
        return {self.path, self.base.path} if self.base and self.base.path_until == OPEN else {self.path}

    @property
    def alters_something(self) -> bool:
        base = self.base
        return base is None or (base.path, self.base_text, base.deleted) != (self.path, self.text, self.deleted)


@dataclass(frozen=True)
class RevisionRows:
    """The unsaved rows of one revision. They are built before the store's row is locked, since diffing is slow."""

    base: Revision | None
    revision: Revision
    payload: Payload
    carried: CarriedHistory | None
    origin: Origin | None = None
    links: Sequence[str] = ()
    fields: dict[str, Any] = field(default_factory=dict)

    @property
    def continues_segment(self) -> bool:
        return self.revision.segment_length > 1

    @property
    def brings_text(self) -> bool:
        """Whether the revision gives a live memory a text that it did not have just before."""
        base = self.base
        return not self.revision.deleted and (base is None or base.deleted or base.sha256 != self.revision.sha256)

    @property
    def keeps_path(self) -> bool:
        """Whether the memory was already at this path."""
        return self.base is not None and self.base.path_until == OPEN and self.base.path == self.revision.path

    @property
    def claims_path(self) -> bool:
        """Whether the revision occupies its path. A memory that stays deleted at a reused path does not."""
        return self.base is None or self.keeps_path or bool(self.revision.former_path) or not self.revision.deleted


def build_rows(staged: StagedRevision, ref: Ref, *, new_memory: Memory) -> RevisionRows:
    """Build the rows for a staged revision. `new_memory` is used if the revision creates a memory."""
    base, observation = staged.base, staged.observation or FileObservation()
    document = read_document(staged.text, ref.store.encodings)
    added, removed = _line_counts(staged, ref.store.encodings)
    edited_on_disk = observation.mtime and staged.text != staged.base_text
    claim = _claimed_source(staged, document.fields, ref.store) if edited_on_disk else ""
    revision = Revision(
        branch_id=ref.branch_id,
        op=Op.DELETE if staged.deleted else Op.UPDATE if base else Op.CREATE,
        path=staged.path,
        former_path=base.path if base and base.path != staged.path else "",
        sha256=sha256(staged.text),
        size=len(staged.text),
        lines_added=added,
        lines_removed=removed,
        legacy=observation.legacy,
        before=observation.before,
        mtime=observation.mtime,
        overwrote_version=observation.overwrote_version,
        claimed_source=printable(claim)[:_CLAIM_CHARACTERS],
        problem=printable(" ".join([observation.problem, *document.problems_at(staged.path)]).strip()),
    )
    payload = Payload(revision=revision, full_text=staged.text, unknown_keys=keys_to_json(observation.entry_keys))
    if base is None:
        revision.memory = Memory.objects.get(id=staged.memory_id) if staged.memory_id else new_memory
    elif is_inherited(ref, base):
        # No diff leads out of a branch, so erasing on one branch never has to repair another.
        revision.memory = base.memory
    else:
        revision.memory = base.memory
        reverse_diff = None if staged.base_text is None else make_reverse_diff(staged.text, staged.base_text)
        payload.reverse_diff = None if reverse_diff is None else reverse_diff.encode()
        _place_in_segment(revision, base, reverse_diff)
    links = linked_paths(document.fields, staged.path) if document.fields and not staged.deleted else []
    carried = carried_history(revision, observation)
    return RevisionRows(base, revision, payload, carried, staged.origin, links, document.fields)


def _line_counts(staged: StagedRevision, encodings: Sequence[str]) -> tuple[int, int]:
    """Return the lines added and removed, as the diff of the change shows them.

    A deleted memory counts as empty, except in an edit of a file that stays deleted.
    """
    old, new = staged.base_text or b"", staged.text
    was_deleted = staged.base is not None and staged.base.deleted
    if was_deleted != staged.deleted:
        old, new = (b"", new) if was_deleted else (old, b"")
    return count_changed_lines(decode(old, encodings).text, decode(new, encodings).text)


def _claimed_source(staged: StagedRevision, fields: dict[str, Any], store: Store) -> str:
    """Return the source that an outside edit names in its fields. Only a field that the edit changed counts."""
    named = [(name, value) for name in store.source_fields if (value := _source_field(fields, name))]
    earlier = read_document(staged.base_text, store.encodings).fields if named and staged.base_text else {}
    return next((value for name, value in named if value != _source_field(earlier, name)), "")


def _source_field(fields: dict[str, Any], name: str) -> str:
    value: Any = fields
    for key in [name] if name in fields else name.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return str(value) if value and isinstance(value, str | int) else ""


def carried_history(revision: Revision, observation: FileObservation) -> CarriedHistory | None:
    if observation.carried is None:
        return None
    file = observation.carried.block_text + b"\n\n" + observation.carried.block_source
    return CarriedHistory(revision=revision, versions=observation.carried_versions, file=file)


def _place_in_segment(revision: Revision, base: Revision, reverse_diff: str | None) -> None:
    """Let the revision continue its base's segment, a run of revisions that share one full text, if there is room."""
    size = base.segment_bytes + len(reverse_diff or "")
    if reverse_diff is not None and fits_in_segment(base.segment_length + 1, size, base.size):
        revision.segment_length, revision.segment_bytes = base.segment_length + 1, size


def save_rows(batch_rows: list[RevisionRows]) -> None:
    """Insert the revisions with their new memories, payloads, links and record entries."""
    bulk.together(*id_reservations(batch_rows))
    insert_rows(batch_rows)


def id_reservations(batch_rows: list[RevisionRows]) -> list[Statement]:
    """Return the statements that give ids to the revisions and to their new memories."""
    return [bulk.id_reservation(_new_memories(batch_rows)), bulk.id_reservation([r.revision for r in batch_rows])]


def _new_memories(batch_rows: list[RevisionRows]) -> list[Memory]:
    revisions = (rows.revision for rows in batch_rows if rows.revision.memory_id is None)
    return list({id(revision.memory): revision.memory for revision in revisions}.values())


def insert_rows(batch_rows: list[RevisionRows], *others: Statement) -> None:
    """Insert the rows of revisions that `id_reservations` gave ids. The statements `others` share the round trip."""
    memories = _new_memories(batch_rows)
    for rows in batch_rows:
        if rows.revision.memory_id is None:
            # Assigning the memory again copies its new id into `memory_id`.
            rows.revision.memory = rows.revision.memory
        rows.payload.revision_id = rows.revision.id
    # Foreign keys are checked at the commit, so the order does not matter.
    bulk.together(
        *others,
        bulk.insertion(memories, with_ids=True),
        bulk.insertion([rows.revision for rows in batch_rows], with_ids=True),
        *(bulk.insertion([rows.payload for rows in chunk]) for chunk in in_chunks(batch_rows, _PAYLOADS_AT_ONCE)),
    )
    bulk.insert([Link(revision_id=rows.revision.id, path=path) for rows in batch_rows for path in rows.links])
    if entries := [record_entry(rows.revision, rows.fields) for rows in batch_rows if is_record(rows.fields)]:
        RecordEntry.objects.bulk_create(entries, 1000)
    if carried := [rows.carried for rows in batch_rows if rows.carried]:
        CarriedHistory.objects.bulk_create(carried)


def record_entry(revision: Revision, fields: dict[str, Any]) -> RecordEntry:
    keys = Record(fields).keys
    names = [printable(name) for name in keys]
    return RecordEntry(revision=revision, fields=own_fields(fields), names=names, keys=list(keys.values()))


def keys_to_json(keys: dict[str, Any]) -> str:
    return to_json(keys).encode(errors="backslashreplace").decode() if keys else ""


def keys_from_json(stored: str | None) -> dict[str, Any]:
    return decoder.decode(stored) if stored else {}
