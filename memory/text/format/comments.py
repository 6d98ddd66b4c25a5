"""Finds the `<!-- NAME {json} -->` comments of a memory file, ignoring those that a code block quotes."""

import re
from bisect import bisect_right
from typing import Any

from memory.core.limits import LIMITS
from memory.text.format.values import decoder

LINE_START = r"(?:\A\ufeff?|(?<=[\r\n]))"
LINE_END = r"(?:\r\n?|\n)"
FIELDS_OPENER = re.compile(rf"{LINE_START}<!--[ \t]*MEMORY_FIELDS(?!\w)(?!\s*-->)\s*")
_FENCE = re.compile(rf"{LINE_START} {{0,3}}(`{{3,}}+(?![^\r\n]*`)|~{{3,}})([^\r\n]*)")
_CLOSER = re.compile(r"\s*-->")


class Fences:
    """The positions of the fenced code blocks in a Markdown text."""

    def __init__(self, text: str) -> None:
        self._edges: list[int] = []
        opener = ""
        for fence in _FENCE.finditer(text):
            marks, rest = fence.groups()
            if not opener:
                opener = marks
                self._edges.append(fence.start())
            elif marks.startswith(opener) and not rest.strip():
                opener = ""
                self._edges.append(fence.end())

    def unquoted(self, openers: list[re.Match[str]]) -> list[re.Match[str]]:
        """Return the matches that are outside code blocks. An unclosed code block does not hide the last match."""
        return [
            opener
            for opener in openers
            if (edges := bisect_right(self._edges, opener.start())) % 2 == 0
            or (edges == len(self._edges) and opener is openers[-1])
        ]


def read_json_comment(text: str, start: int, limit: int) -> tuple[dict[str, Any], int]:
    """Parse the JSON object of a comment, from `start`, and return it with the position after the closing `-->`.

    Raises ValueError, with the cause, if the comment is malformed or the object does not end before `limit`.
    """
    try:
        value, length = decoder.raw_decode(text[start:limit])
    except RecursionError:
        raise ValueError(too_deep()) from None
    closer = _CLOSER.match(text, start + length)
    if not isinstance(value, dict) or closer is None:
        raise ValueError("expected one JSON object, then -->")
    level: list[Any] = [value]
    for _ in range(LIMITS.nesting):
        children = (item.values() if isinstance(item, dict) else item for item in level)
        level = [child for group in children for child in group if isinstance(child, dict | list)]
        if not level:
            return value, closer.end()
    raise ValueError(too_deep())


def too_deep() -> str:
    return f"nested deeper than the limit of {LIMITS.nesting} levels"


def without_separator(text: str) -> str:
    """Remove the blank line at the end of `text`, which separated it from a comment."""
    return text[:-2] if text.endswith(("\n\n", "\r\r")) else text.removesuffix("\r\n\r\n")


def join_on_new_lines(pieces: list[str]) -> str:
    """Join the pieces of text around removed comments, so that each starts on a new line."""
    *leading, last = [piece for piece in pieces if piece] or [""]
    return "".join(piece if piece.endswith("\n") else f"{piece}\n" for piece in leading) + last


def past_line_end(text: str, position: int) -> int:
    return position + next((len(end) for end in ("\r\n", "\n", "\r") if text.startswith(end, position)), 0)
