"""Lists the lines that differ between two sets of files, and applies any subset of those changes."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from typing import Literal

from pastview_client import _excerpt

Files = Mapping[str, str]
"""Texts by path."""
Overlay = Mapping[str, str | None]
"""The texts that replace some files, with None for a file that is absent."""
Renames = Mapping[str, str]
"""The new path of each renamed memory, by its old path."""

_BYTE_ORDER_MARK = "\ufeff"


@dataclass(frozen=True)
class LineChange:
    path: str
    text: str
    """The line, without its ending."""
    change: Literal["added", "removed"]
    number: int
    """Where the line is in the new text if it was added, and else in the old one. It counts from 1."""

    @property
    def wording(self) -> tuple[str, str, str]:
        """What identifies the change in another diff, where the line may have another number."""
        return self.path, self.text, self.change

    def after(self, renames: Renames) -> "LineChange":
        """Return the change at the path that its memory has after the renames, if it is an added line."""
        # A removed line is found by its place in the good version, so it keeps that version's path.
        return replace(self, path=renames.get(self.path, self.path)) if self.change == "added" else self


def split_lines(text: str) -> list[str]:
    """Return the lines with their endings. Only LF ends a line, and a byte order mark is not part of the first."""
    return _excerpt.split_lines(text.removeprefix(_BYTE_ORDER_MARK))


def join_lines(lines: Sequence[str], like: str) -> str:
    """Return the lines as a text, which has a byte order mark if `like` has one."""
    # A line that was its text's last may lack an ending.
    ended = (line if line.endswith("\n") else f"{line}\n" for line in lines[:-1])
    return _BYTE_ORDER_MARK * like.startswith(_BYTE_ORDER_MARK) + "".join([*ended, *lines[-1:]])


def without_ending(line: str) -> str:
    return line.removesuffix("\n").removesuffix("\r")


class Diff:
    """The changes from one set of files to another. An edited line is one removed and one added line."""

    def __init__(self, old: Files, new: Files) -> None:
        self._old, self._new = old, new
        paths = sorted(path for path in {*old, *new} if old.get(path) != new.get(path))
        self._rows = {path: _rows(path, old.get(path), new.get(path)) for path in paths}
        self.changes = [change for rows in self._rows.values() for _, change in rows if change]

    def overlay(self, applied: Collection[LineChange]) -> Overlay:
        """Return the old files that these changes touch, with the changes applied."""
        applied = set(applied)
        return {path: self._text(path, applied) for path in {change.path for change in applied}}

    def _text(self, path: str, applied: set[LineChange]) -> str | None:
        rows = self._rows[path]
        if all(change in applied for _, change in rows if change):
            return self._new.get(path)
        lines = [line for line, change in rows if not change or (change in applied) == (change.change == "added")]
        return join_lines(lines, like=self._old.get(path) or self._new.get(path, ""))


def _rows(path: str, old_text: str | None, new_text: str | None) -> list[tuple[str, LineChange | None]]:
    """Return the lines of both texts in their order, each with its change if only one text has it."""
    if not old_text and not new_text:
        # An empty file has no lines, so one empty line stands for its coming or going.
        return [("", LineChange(path, "", "added" if old_text is None else "removed", 1))]
    old, new = split_lines(old_text or ""), split_lines(new_text or "")
    old_words, new_words = list(map(without_ending, old)), list(map(without_ending, new))
    rows: list[tuple[str, LineChange | None]] = []
    for kind, old_start, old_end, new_start, new_end in SequenceMatcher(None, old_words, new_words).get_opcodes():
        if kind == "equal":
            rows += [(line, None) for line in old[old_start:old_end]]
        else:
            rows += [(old[i], LineChange(path, old_words[i], "removed", i + 1)) for i in range(old_start, old_end)]
            rows += [(new[i], LineChange(path, new_words[i], "added", i + 1)) for i in range(new_start, new_end)]
    return rows
