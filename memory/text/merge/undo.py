"""Undoes some of a memory's edits and keeps the others: in its prose by line, and in its MEMORY_FIELDS by key."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from memory.text.diff.edits import split_lines
from memory.text.diff.line_matching import has_words
from memory.text.format.fields import count_problems, read_document
from memory.text.format.front_matter import read_front_matter
from memory.text.merge.document import find_fields_comment, merge_documents
from memory.text.merge.line_undo import LineUndo
from memory.text.merge.lines import Overlap, newline_of

# A placeholder for MEMORY_FIELDS among the lines. It can't collide, since no decoded text has a lone surrogate.
_PLACEHOLDER = "\ud800\n"
_HEADING = re.compile(r"#{1,6}\s")


class Version(NamedTuple):
    """One version of a memory's text, and whether the edit that produced it is to be undone."""

    text: str
    undone: bool = False
    anew: bool = False
    """The memory was deleted just before, and this text was written from scratch."""
    delete_undone: bool = False
    """The delete just before this version is to be undone, although this text stays."""
    restoring: bool = False
    """A restore, a revert or a rollback wrote it, so it may already be the text without the undone edits."""


@dataclass(frozen=True)
class Undone:
    """The result of `undo_edits`: the text without the undone edits, and what a person should check in it."""

    text: str
    overlaps: list[Overlap]
    """The places where a later edit is lost too, because it changed what an undone edit wrote.

    `base` is the undone edit's text, `ours` is the current text, and `theirs` is what replaces it.
    """
    removes_moved_lines: bool
    keeps_copies: bool
    """A line that was removed also occurs elsewhere in the text, and stays there."""
    approximate: bool
    """Two versions differed too much to be aligned, so some lines may have been mistaken for others."""


class _Parts(NamedTuple):
    lines: str
    """The text with a placeholder for its MEMORY_FIELDS comment, and with a line end after its last line."""
    comment: str
    ended: bool


def undo_edits(versions: Iterable[Version]) -> Undone:
    """Return the last version's text without the edits that are marked `undone`. Pass the versions oldest first."""
    now, now_text, first = _split(""), "", None
    lines, ended = LineUndo(), True
    comment_edits: list[tuple[str, str]] = []
    for version in _with_deletes_as_edits(versions):
        if version.undone and first is None:
            first = now_text
        before, before_text, now, now_text = now, now_text, _split(version.text), version.text
        if version.restoring and not version.undone and now.lines == _clean_lines(lines, before_text):
            lines.settle(now.lines)
        else:
            lines.add_version(now.lines, undone=version.undone, anew=version.anew)
        if version.anew and not version.undone:
            lines.keep(framing_lines(now.lines.replace(_PLACEHOLDER, "\n")))
        if version.undone and before.comment != now.comment:
            comment_edits.append((before.comment, now.comment))
        if not version.undone and before.ended != now.ended:
            ended = now.ended
    comment, overlaps = now.comment, lines.overlaps()
    for earlier, edited in reversed(comment_edits):
        merged = merge_documents(edited, comment, earlier)
        comment, overlaps = merged.text, overlaps + merged.overlaps
    text = _join(_Parts(_clean_lines(lines, now_text), comment, ended))
    if not any(map(_mixes_line_ends, (first or "", now_text))) and _mixes_line_ends(text):
        text = text.replace("\r\n", "\n").replace("\n", newline_of(now_text))
    if not overlaps and count_problems(text) > max(count_problems(first or ""), count_problems(now_text)):
        overlaps = [Overlap(1, "", now_text, text)]
    overlaps = list(map(_without_placeholder, overlaps))
    return Undone(text, overlaps, lines.removes_moved_lines, lines.keeps_copies, lines.approximate)


def framing_lines(text: str) -> set[int]:
    """Return the numbers, from 0, of the front matter lines and headings, which a recreated memory often repeats."""
    headings = (number for number, line in enumerate(split_lines(text)) if _HEADING.match(line))
    return {*range(_front_matter_length(text)), *headings}


def _front_matter_length(text: str) -> int:
    return len(split_lines(read_front_matter(text).source))


def _with_deletes_as_edits(versions: Iterable[Version]) -> Iterator[Version]:
    """Yield the versions, replacing each undone delete by an undone edit that removes what the next version lacks."""
    previous = ""
    for version in versions:
        if version.delete_undone:
            yield Version(_shared_part(previous, version.text), undone=True)
        yield version
        previous = version.text


def _shared_part(old: str, new: str) -> str:
    """Return the old text with only the lines that the new text also has. Its fields stay if the new text has any."""
    old_parts, new_parts = _split(old), _split(new)
    front = _front_matter_length(old) if _front_matter_length(new) else 0
    again = set(map(str.strip, split_lines(new_parts.lines)))
    shared = (
        line for number, line in enumerate(split_lines(old_parts.lines)) if number < front or line.strip() in again
    )
    return _join(_Parts("".join(shared), old_parts.comment if new_parts.comment else "", ended=True))


def _mixes_line_ends(text: str) -> bool:
    return 0 < text.count("\r\n") < text.count("\n")


def _without_placeholder(overlap: Overlap) -> Overlap:
    base, ours, theirs = (side.replace(_PLACEHOLDER, "") for side in (overlap.base, overlap.ours, overlap.theirs))
    return Overlap(overlap.line, base, ours, theirs)


def has_prose(text: str) -> bool:
    """Return whether a text has any words apart from its fields."""
    return has_words(read_document(text.encode()).prose)


def _split(text: str) -> _Parts:
    ended = text.endswith("\n") or not text
    whole = text if ended else text + newline_of(text)
    if (comment := find_fields_comment(whole)) is None:
        return _Parts(whole, "", ended)
    return _Parts(
        whole[: comment.start] + _PLACEHOLDER + whole[comment.end :], whole[comment.start : comment.end], ended
    )


def _join(parts: _Parts) -> str:
    before, _, after = parts.lines.partition(_PLACEHOLDER)
    text = before + parts.comment + after.replace(_PLACEHOLDER, "")
    return text if parts.ended else text.removesuffix(newline_of(text))


def _clean_lines(undo: LineUndo, now: str) -> str:
    """Return the text without the undone edits. The front matter's `---` lines stay as long as it has a field."""
    lines = undo.result()
    present = [index for index, (text, _) in enumerate(lines) if text is not None]
    front = present[: _front_matter_length(now)]
    kept = (front[0], front[-1]) if any(lines[index][1] for index in front[1:-1]) else ()
    return "".join((clean or text or "") if index in kept else clean or "" for index, (text, clean) in enumerate(lines))
