"""Splits a memory file into its text and its history block, and joins the two again."""

import codecs
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import takewhile
from uuid import UUID

from memory.core.errors import Damaged
from memory.text.diff.edits import split_lines
from memory.text.encoding import is_utf8, sha256
from memory.text.format.comments import (
    FIELDS_OPENER,
    LINE_START,
    Fences,
    join_on_new_lines,
    past_line_end,
    read_json_comment,
    without_separator,
)
from memory.text.format.delta_chain import Delta, replay
from memory.text.format.history_block import BLOCK_KEYS, ENTRY_KEYS, Block, NewerFormat, read_block, write_block

MARKER = b"VERSION_HISTORY"
_OPENER = re.compile(LINE_START + r" {0,3}<!--[ \t]*VERSION_HISTORY(?!\w)\s*")
_LOOKAHEAD = 1000
_KEYS = [f'"{key}":' for key in BLOCK_KEYS + ENTRY_KEYS]
# A line of a history block: only brackets, one member of the object, or one entry.
_BLOCK_LINE = re.compile(rf'[{{}}\[\], ]+|(?:{"|".join(_KEYS)}) *(?:".*"|\w+|\[),?|\{{"data_version".*\}},?')
_MOST_BLOCKS_HASHED = 8


@dataclass(frozen=True)
class MemoryFile:
    text: bytes
    block: Block | None = None
    block_source: bytes = b""
    """The block's bytes in the file, even if it is damaged. Empty if there is no block."""
    block_text: bytes = b""
    """The text that the block's newest entry describes: `text` without anything that was appended after the block."""
    damage: str = ""
    """Why `block_source` could not be parsed. Empty if it could."""


@dataclass(frozen=True)
class _Comment:
    start: int
    end: int
    block: Block | None = None
    damage: str = ""
    stray_text: str = ""
    newer_format: NewerFormat | None = None


def render_file(text: bytes, block: Block, max_block_bytes: int | None = None) -> bytes:
    return text + b"\n\n" + write_block(block, max_block_bytes).encode() + b"\n" if is_utf8(text) else text


def parse_file(data: bytes, known_text: bytes = b"", known_id: UUID | None = None) -> MemoryFile:
    """Split a file into its text and its history block. Raises NewerFormat for a block of a later format.

    The memory's last recorded text and its id, if known, help to tell the real block from blocks that the text quotes.
    """
    if MARKER not in data:
        return MemoryFile(data)
    content = data.decode(errors="surrogateescape")
    comments = _real_blocks(content, known_text, known_id)
    if not comments:
        return MemoryFile(data)
    pieces, position = [], 0
    for comment in comments:
        if comment.newer_format:
            raise comment.newer_format
        pieces += [without_separator(content[position : comment.start]), comment.stray_text]
        position = past_line_end(content, comment.end)
    tail = content[position:]
    # If there are several blocks, use the first if its hash matches, and otherwise the newest.
    chosen = comments[0]
    if not _hash_matches(chosen, content):
        chosen = max(comments, key=lambda c: (c.block.newest_version or 0) if c.block else -1)
    if FIELDS_OPENER.match(tail.lstrip("\r\n")) and not _hash_matches(chosen, content):
        # The block was moved in front of the fields. The blank lines around it are not part of the text.
        blank_line = "\r\n\r\n" if "\r\n" in tail else "\n\n"
        text = block_text = join_on_new_lines(pieces).rstrip("\r\n") + blank_line + tail.lstrip("\r\n")
    else:
        text, block_text = join_on_new_lines([*pieces, tail]), pieces[0]
    return MemoryFile(
        text=_encode(text),
        block=chosen.block,
        block_source=_encode(content[chosen.start : chosen.end]),
        block_text=_undo_line_end_conversion(_encode(block_text), chosen.block),
        damage=chosen.damage,
    )


def without_block(decoded: str) -> str:
    """Return a decoded text without its history block, to display a file that is not UTF-8 and was recorded whole."""
    try:
        return parse_file(_encode(decoded)).text.decode()
    except NewerFormat:
        return decoded


def _undo_line_end_conversion(text: bytes, block: Block | None) -> bytes:
    """Return the text without a BOM or converted line ends, if the block's history matches only that form."""
    bare = text.removeprefix(codecs.BOM_UTF8)
    if block is None or not block.entries or (bare == text and b"\r" not in text):
        return text
    # The newest entry's hash decides. Without a hash, all the diffs must apply.
    entries = block.entries[:1] if block.entries[0].sha256 else block.entries
    deltas = [Delta(entry.sha256, entry.reverse_diff) for entry in entries]
    for form in (form.replace(end, b"\n") for form in (text, bare) for end in (b"\n", b"\r\n", b"\r")):
        with suppress(Damaged):
            for _ in replay(form, deltas):
                pass
            return form
    return text


def _real_blocks(content: str, known_text: bytes, known_id: UUID | None) -> list[_Comment]:
    """Return the comments that are the file's own history block, or duplicates of it, and not quotations of one."""
    openers, comments = _possible_blocks(content)
    if MARKER in known_text:
        known = known_text.decode(errors="surrogateescape")
        quoted = {known[comment.start : comment.end] for comment in _possible_blocks(known)[1].values()}
        comments = {start: c for start, c in comments.items() if content[start : c.end] not in quoted}
    real = [comments[opener.start()] for opener in Fences(content).unquoted(openers) if opener.start() in comments]
    last_first = list(reversed(comments.values()))[:_MOST_BLOCKS_HASHED]
    verified = next((comment for comment in last_first if _hash_matches(comment, content)), None)
    if verified:
        return [verified, *(later for later in real if later.start > verified.start)]
    if own := [c for c in last_first if known_id and c.block and c.block.memory_id == known_id]:
        doubles = [comment for comment in real if comment.start < own[0].start and comment in own]
        return [*doubles, own[0], *(later for later in real if later.start > own[0].start)]
    return real


def _possible_blocks(content: str) -> tuple[list[re.Match[str]], dict[int, _Comment]]:
    """Return the openers that look like a history block, not like prose, and their parsed comments by position."""
    openers = [
        opener
        for opener in _OPENER.finditer(content)
        if content.startswith(("{", '"'), opener.end())
        or '"data_version":' in content[opener.end() : opener.end() + _LOOKAHEAD].partition("-->")[0]
    ]
    limits = [*(opener.start() for opener in openers[1:]), len(content)]
    pairs = zip(openers, limits, strict=False)
    return openers, {opener.start(): _read_comment(content, opener, limit) for opener, limit in pairs}


def _hash_matches(comment: _Comment, content: str) -> bool:
    """Return whether the block's newest hash is that of all the text before it, which proves the block is real."""
    if comment.block is None or not comment.block.entries:
        return False
    return comment.block.entries[0].sha256 == sha256(_encode(without_separator(content[: comment.start])))


def _read_comment(content: str, opener: re.Match[str], limit: int) -> _Comment:
    try:
        source, end = read_json_comment(content, opener.end(), limit)
    except ValueError as error:
        return _salvage(content, opener, limit, str(error))
    try:
        return _Comment(opener.start(), end, read_block(source))
    except NewerFormat as error:
        return _Comment(opener.start(), end, newer_format=error)
    except ValueError as error:
        return _Comment(opener.start(), end, damage=str(error))


def _salvage(content: str, opener: re.Match[str], limit: int, damage: str) -> _Comment:
    """Find the end of a block that is not valid JSON, and keep as text any line that is not the block's own."""
    lines = split_lines(content[opener.end() : limit])
    if closer := next((number for number, line in enumerate(lines, 1) if line.strip() == "-->"), None):
        lines = lines[:closer]
        stray = "".join(line for line in lines[:-1] if not _is_block_line(line))
    else:
        lines, stray = list(takewhile(_is_block_line, lines)), ""
    return _Comment(opener.start(), opener.end() + sum(map(len, lines)), damage=damage, stray_text=stray)


def _is_block_line(line: str) -> bool:
    if _BLOCK_LINE.fullmatch(line.strip()):
        return True
    start = line.lstrip(" {")
    cut_off = not line.endswith("\n")
    return cut_off and any(key.startswith(start) or start.startswith(key) for key in [*_KEYS, "-->"])


def append_text(text: bytes, *, earlier: bytes, appended: bytes) -> bytes:
    """Return `text` followed by `appended`, which another program added to a file that contained `earlier`."""
    unfinished_line = earlier.rpartition(b"\n")[2]
    continues_line = bool(unfinished_line) and text.endswith(unfinished_line)
    if not text or text.endswith(b"\n") or continues_line:
        return text + appended
    return text + b"\n" + appended


def _encode(content: str) -> bytes:
    return content.encode(errors="surrogateescape")
