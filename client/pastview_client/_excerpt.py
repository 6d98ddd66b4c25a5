"""Cuts a text down to a range of lines, and to a size that fits into one tool result."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from pastview_client.errors import InvalidInput

MOST_CHARACTERS = 16_000
"""The size limit of one tool result. Claude is told that a view stops here."""
NOTE_CHARACTERS = 300
"""The characters reserved for the note that says how to read the rest."""
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


class Position(NamedTuple):
    """A line and a column in a text, both counted from 1."""

    line: int
    column: int = 1


@dataclass(frozen=True)
class Excerpt:
    lines: list[str]
    """The lines, with their line endings. The first and the last may be parts of a long line."""
    span: range
    """The excerpt's position in the whole text, in characters."""
    total_lines: int
    rest: Position | None
    """Where to continue, if the size limit cut the excerpt short of the last line that was asked for."""


def split_lines(text: str) -> list[str]:
    """Split a text into lines after each LF, as editors number them, keeping the line endings."""
    return _LINE.findall(text)


def excerpt(text: str, start: Position, last_line: int | None, *, room: int, margin: int = 0) -> Excerpt:
    """Return the lines from `start` to `last_line` that fit into `room` characters, counting `margin` more for each.

    A line is cut only if it does not fit by itself.
    """
    lines = split_lines(text)
    if not 1 <= start.line <= max(len(lines), 1):
        raise InvalidInput(f"There is no line {start.line}. The last line is {len(lines)}.")
    if last_line is not None and last_line < start.line:
        raise InvalidInput(f"The range ends at line {last_line}, before it starts.")
    wanted = lines[start.line - 1 : last_line] or [""]
    if not 1 <= start.column <= max(len(wanted[0]), 1):
        raise InvalidInput(f"Line {start.line} has no column {start.column}.")
    wanted[0] = wanted[0][start.column - 1 :]
    taken: list[str] = []
    for line in wanted:
        if len(line) + margin > room:
            break
        taken.append(line)
        room -= len(line) + margin
    rest = Position(start.line + len(taken)) if len(taken) < len(wanted) else None
    if not taken:
        taken, rest = [wanted[0][: room - margin]], Position(start.line, start.column + room - margin)
    offset = sum(map(len, lines[: start.line - 1])) + start.column - 1
    return Excerpt(taken if lines else [], range(offset, offset + sum(map(len, taken))), len(lines), rest)


def shortened(text: str, most: int = MOST_CHARACTERS) -> str:
    """Return the text cut to at most `most` characters, ending with an ellipsis if it was cut."""
    return text if len(text) <= most else f"{text[: most - 1]}…"
