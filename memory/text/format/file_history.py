"""Reads the past versions of a memory from the history block in its file, without the database."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from memory.core.errors import Damaged, Deleted, NotFound, Pruned, VersionUnknown
from memory.text.format.delta_chain import Delta, replay
from memory.text.format.history_block import Block, HistoryEntry, Op
from memory.text.format.memory_file import MemoryFile


@dataclass(frozen=True)
class FileVersion:
    data_version: int
    op: Op
    text: bytes
    former_path: str | None = None
    legacy: bool = False
    unknown_keys: dict[str, Any] = field(default_factory=dict)


def entries_of(block: Block) -> list[HistoryEntry]:
    """Return the block's entries. If it has a version but no entries, return one entry for that version."""
    if block.entries or block.data_version is None:
        return block.entries
    return [HistoryEntry(block.data_version, Op.DELETE if block.deleted else Op.CREATE, None)]


def file_versions(file: MemoryFile) -> Iterator[FileVersion]:
    """Yield the file's versions, newest first, and last its legacy text, if any. Raises Damaged at a corrupt one."""
    entries = entries_of(file.block) if file.block else []
    links = [Delta(entry.sha256, entry.reverse_diff) for entry in entries]
    legacy = entries[-1].legacy if entries else None
    texts = replay(file.block_text, [*links, Delta(legacy.sha256, None)] if legacy else links)
    for entry, text in zip(entries, texts, strict=False):
        yield FileVersion(entry.data_version, entry.op, text, entry.former_path, unknown_keys=entry.unknown_keys)
    if legacy:
        yield FileVersion(legacy.seen_at, Op.CREATE, next(texts), legacy=True)


def read_file_at(file: MemoryFile, version: int | None, *, include_legacy: bool = False) -> bytes:
    """Return the file's text at `version`, or its current text if `version` is None."""
    if version is None:
        if file.block and file.block.deleted:
            raise Deleted("The memory is marked deleted.")
        return file.text
    if file.damage:
        raise Damaged(f"The history block is damaged: {file.damage}.")
    if file.block is None or file.block.newest_version is None:
        raise VersionUnknown("This is a legacy file: it has no version, so it has no part in past views.")
    for past in file_versions(file):
        if past.legacy and not (include_legacy and past.data_version <= version):
            raise VersionUnknown(f"At {version} this was a legacy file, with no version.")
        if past.data_version <= version:
            if past.op == Op.DELETE:
                raise Deleted(f"The memory was deleted at {past.data_version}.")
            return past.text
    if file.block.truncated:
        raise Pruned(f"The file's history only reaches back to {file.block.versions[-1]}.")
    raise NotFound(f"The memory did not exist yet at {version}.")
