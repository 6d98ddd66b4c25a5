"""Parses and writes the VERSION_HISTORY block, the JSON comment in which a memory file carries its own history."""

import json
import re
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import Any
from uuid import UUID

from memory.text import versions
from memory.text.format.values import to_json

FORMAT = 1
ENTRY_CAP = 100
# Unless the store sets a limit, a block may be this large, or this many times as large as its text.
_DEFAULT_BLOCK_BYTES, _DEFAULT_BLOCK_TO_TEXT = 1_000_000, 4
_BETWEEN_ENTRIES = ",\n"
_UNSAFE_CHARACTER = re.compile("[\ud800-\udfff\x85\u2028\u2029]")
_quoted = json.JSONEncoder(ensure_ascii=False).encode
_MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdown", ".mkd", ".mdc")
BLOCK_KEYS = ("data_version", "updated_at", "status", "pastview_format", "pastview_id", "truncated", "versions")
ENTRY_KEYS = ("data_version", "op", "sha256", "former_path", "legacy", "reverse_diff")


class Op(StrEnum):
    CREATE = "create"
    UPDATE = "update"
    DELETE = "delete"


class NewerFormat(Exception):
    """A newer Pastview wrote the history block, so this one must neither interpret nor rewrite it."""


@dataclass(frozen=True)
class LegacyMark:
    """Marks the entry that upgraded a legacy file. That entry's diff gives the text first seen at `seen_at`."""

    seen_at: int
    sha256: str


@dataclass(frozen=True)
class HistoryEntry:
    data_version: int
    op: Op
    reverse_diff: str | None
    sha256: str | None = None
    former_path: str | None = None
    legacy: LegacyMark | None = None
    unknown_keys: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Block:
    """A parsed history block."""

    data_version: int | None
    deleted: bool
    entries: list[HistoryEntry]
    """The versions, newest first."""
    memory_id: UUID | None = None
    truncated: bool = False
    unknown_keys: dict[str, Any] = field(default_factory=dict)

    @property
    def newest_version(self) -> int | None:
        return self.entries[0].data_version if self.entries else self.data_version

    @property
    def versions(self) -> list[int]:
        listed = [entry.data_version for entry in self.entries]
        return listed if listed or self.data_version is None else [self.data_version]


def is_markdown(path: str) -> bool:
    """Return whether the path is a Markdown file. Other files get no history block, which would break JSON, say."""
    return path.lower().endswith(_MARKDOWN_SUFFIXES)


def block_limit(setting: int, text_bytes: int) -> int:
    """Return the largest size, in bytes, of a text's history block. `setting` is the store's `max_block_bytes`."""
    return setting or max(_DEFAULT_BLOCK_BYTES, _DEFAULT_BLOCK_TO_TEXT * text_bytes)


def read_block(source: dict[str, Any]) -> Block:
    """Build a `Block` from its JSON. Raises ValueError if it is malformed, and NewerFormat if it is too new."""
    if (number := _optional(source, "pastview_format", int) or FORMAT) > FORMAT:
        raise NewerFormat(f"Its history block has format {number}, and this Pastview knows format {FORMAT}.")
    status = source.get("status", "active")
    if status not in ("active", "deleted"):
        raise ValueError("status is neither active nor deleted")
    entries = sorted(map(_read_entry, _optional(source, "versions", list) or []), key=lambda e: -e.data_version)
    if len({entry.data_version for entry in entries}) != len(entries):
        raise ValueError("two entries have one data_version")
    memory_id = _optional(source, "pastview_id", str)
    # Other programs drop old entries without setting `truncated`.
    starts_midway = bool(entries) and entries[-1].op != Op.CREATE and entries[-1].legacy is None
    return Block(
        data_version=_block_version(source),
        deleted=status == "deleted" or ("status" not in source and bool(entries) and entries[0].op == Op.DELETE),
        entries=entries,
        memory_id=UUID(memory_id) if memory_id else None,
        truncated=source.get("truncated") is True or starts_midway,
        unknown_keys={key: value for key, value in source.items() if key not in BLOCK_KEYS},
    )


def _block_version(source: dict[str, Any]) -> int | None:
    if source.get("data_version") is not None:
        return _version(source["data_version"])
    try:
        return _version(versions.from_time(datetime.fromisoformat(source["updated_at"])))
    except (KeyError, TypeError, ValueError):
        return None


def _read_entry(source: Any) -> HistoryEntry:
    if not isinstance(source, dict):
        raise ValueError("an entry is not an object")
    if source.get("op") not in list(Op):
        raise ValueError("an entry's op is not create, update or delete")
    op, version = Op(source["op"]), _version(source.get("data_version"))
    reverse_diff = _optional(source, "reverse_diff", str)
    legacy = None
    if mark := _optional(source, "legacy", dict):
        legacy = LegacyMark(_version(mark.get("seen_at")), _optional(mark, "sha256", str) or "")
        if legacy.seen_at >= version:
            raise ValueError("a legacy text is not older than the entry that follows it")
    return HistoryEntry(
        data_version=version,
        op=op,
        reverse_diff="" if reverse_diff is None and op == Op.DELETE else reverse_diff,
        sha256=_optional(source, "sha256", str),
        former_path=_optional(source, "former_path", str),
        legacy=legacy,
        unknown_keys={key: value for key, value in source.items() if key not in ENTRY_KEYS},
    )


def _version(value: Any) -> int:
    if type(value) is not int or not 0 <= value <= versions.LAST_VERSION:
        raise ValueError("a data_version is not a whole number of milliseconds")
    return value


def _optional(source: dict[str, Any], key: str, kind: type) -> Any:
    value = source.get(key)
    if value is not None and type(value) is not kind:
        raise ValueError(f"{key} has the wrong type")
    return value


def write_block(block: Block, max_bytes: int | None = None) -> str:
    """Return the block as a comment, dropping its oldest entries until it fits `max_bytes`. The newest always stays."""
    lines = [_entry_line(entry) for entry in block.entries]
    whole = _comment(block, lines)
    if max_bytes is None or len(whole.encode()) <= max_bytes:
        return whole
    truncated = replace(block, truncated=True)
    room = max_bytes - len(_comment(truncated, []).encode())
    kept = [_entry_line(_as_oldest(block.entries[0]))]
    for line, older in zip(lines, block.entries[1:], strict=False):
        room -= len(line.encode()) + len(_BETWEEN_ENTRIES)
        last = _entry_line(_as_oldest(older))
        if len(last.encode()) > room:
            break
        kept[-1:] = [line, last]
    return _comment(truncated, kept)


def _as_oldest(entry: HistoryEntry) -> HistoryEntry:
    """Return the entry without its reverse diff, for use as the oldest entry of a truncated block."""
    return replace(entry, reverse_diff="" if entry.op == Op.DELETE else None, legacy=None)


def _comment(block: Block, entry_lines: list[str]) -> str:
    newest = block.entries[0].data_version
    header = {
        "data_version": newest,
        "updated_at": versions.to_iso(newest),
        "status": "deleted" if block.deleted else "active",
        "pastview_format": FORMAT,
        **({"pastview_id": str(block.memory_id)} if block.memory_id else {}),
        **({"truncated": True} if block.truncated else {}),
        **block.unknown_keys,
    }
    members = "".join(f"  {_escaped(to_json(key))}: {_escaped(to_json(value))},\n" for key, value in header.items())
    entries = _BETWEEN_ENTRIES.join(entry_lines)
    return f'<!-- VERSION_HISTORY\n{{\n{members}  "versions": [\n{entries}\n  ]\n}}\n-->'


def _entry_line(entry: HistoryEntry) -> str:
    if entry.unknown_keys or entry.legacy or entry.former_path or not entry.sha256:
        return "    " + _escaped(to_json(_entry_json(entry)))
    # Every write renders up to 100 entries, nearly all of this form, and this is several times as fast.
    members = f'"data_version": {entry.data_version}, "op": "{entry.op}", "sha256": {_quoted(entry.sha256)}'
    reverse_diff = "null" if entry.reverse_diff is None else _quoted(entry.reverse_diff)
    return _escaped(f'    {{{members}, "reverse_diff": {reverse_diff}}}')


def _entry_json(entry: HistoryEntry) -> dict[str, Any]:
    optional = {"sha256": entry.sha256, "former_path": entry.former_path, "legacy": entry.legacy and vars(entry.legacy)}
    return {
        "data_version": entry.data_version,
        "op": entry.op,
        **{key: value for key, value in optional.items() if value},
        **entry.unknown_keys,
        "reverse_diff": entry.reverse_diff,
    }


def _escaped(source: str) -> str:
    written = source.replace("-->", "--\\u003e")
    return written if written.isascii() else _UNSAFE_CHARACTER.sub(lambda match: f"\\u{ord(match[0]):04x}", written)
