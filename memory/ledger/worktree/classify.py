"""Works out what a file that another program wrote means for its memory: its text, its status and its flags."""

from datetime import UTC, datetime
from typing import Any

from memory.disk.directory import FileContent
from memory.ledger.models import CarriedHistory, Memory, Revision
from memory.ledger.write.staging import FileObservation, StagedRevision, keys_from_json, keys_to_json
from memory.text import versions
from memory.text.encoding import decode, is_utf8
from memory.text.format.history_block import Block, Op
from memory.text.format.memory_file import MARKER, MemoryFile


def mtime_of(file: FileContent) -> datetime:
    return datetime.fromtimestamp(min(max(file.status.st_mtime, 0), versions.LAST_VERSION / 1000), UTC)


def classify_file(
    *,
    path: str,
    file: FileContent,
    parsed: MemoryFile,
    base: Revision | None,
    base_text: bytes | None,
    had_file: bool,
    stale: bool,
    store_id: int,
) -> StagedRevision | None:
    """Return the revision that records the file, or None if it needs none.

    `base` is the memory's newest revision. `stale` means that the file was written without seeing it.
    """
    block = parsed.block
    unknown = _unknown_versions(block, base) if block else []
    foreign = bool(block and unknown and block.newest_version in unknown)
    # A block that was copied from another memory of this store is not kept: it would bypass that one's access rules.
    carries = foreign and not _belongs_to_another(block, base, store_id)
    observation = FileObservation(
        mtime=mtime_of(file),
        overwrote_version=base.data_version if base and stale else None,
        entry_keys=block.entries[0].unknown_keys if block and block.entries and foreign else {},
        # A new memory has no revisions from which to rebuild its block, so even a damaged block is kept.
        carried=parsed if carries or (parsed.damage and base is None) else None,
        carried_versions=unknown if carries else [],
    )
    deleted = _is_deleted(parsed, base, had_file, foreign)
    staged = StagedRevision(base, base_text, path, parsed.text, deleted, observation)
    return staged if staged.alters_something or (foreign and not is_echo(parsed, base)) else None


def is_echo(parsed: MemoryFile, head: Revision | None) -> bool:
    """Return whether another Pastview wrote this history block for the head's text. Rewriting it would never end."""
    newest = parsed.block.entries[0] if parsed.block and parsed.block.entries else None
    return bool(newest and head and newest.sha256 == head.sha256 and newest.data_version > head.data_version)


def _is_deleted(parsed: MemoryFile, base: Revision | None, had_file: bool, foreign: bool) -> bool:
    """Return whether the memory counts as deleted after this file is recorded."""
    block = parsed.block
    if not parsed.block_source:
        # Saving a file as UTF-16 hides its block from the parser, and does not remove it.
        recoded = not is_utf8(parsed.text) and MARKER.decode() in decode(parsed.text).text
        return recoded and base is not None and base.deleted
    if base is None or not had_file or foreign:
        return bool(block and block.deleted)
    # Pastview never writes "deleted" without a delete entry. Such a block was marked on purpose, and is not stale.
    marked = block is not None and block.deleted and not (block.entries and block.entries[0].op == Op.DELETE)
    return marked or base.deleted


def _belongs_to_another(block: Block | None, base: Revision | None, store_id: int) -> bool:
    if block is None or block.memory_id is None or (base and base.memory.uid == block.memory_id):
        return False
    return Memory.objects.filter(store_id=store_id, uid=block.memory_id).exists()


def _unknown_versions(block: Block, base: Revision | None) -> list[int]:
    """Return the versions in the history block that the ledger does not have for this memory."""
    if base is None:
        return block.versions
    if block.newest_version == base.data_version:
        return []
    chain = Revision.objects.filter(branch_id=base.branch_id, memory_id=base.memory_id)
    known = set(chain.filter(data_version__in=block.versions).values_list("data_version", flat=True))
    for carried in CarriedHistory.objects.filter(revision__in=chain).values_list("versions", flat=True):
        known.update(carried)
    return [version for version in block.versions if version not in known]


def keep_unknown_keys(memory: Memory, block: Block | None) -> None:
    """Store the keys that other programs added to the history block, so that Pastview writes them back."""
    kept: dict[str, Any] = keys_from_json(memory.unknown_keys)
    if block and (merged := kept | block.unknown_keys) != kept:
        memory.unknown_keys = keys_to_json(merged)
        memory.save(update_fields=["unknown_keys"])
