"""Splits a memory's body into passages that fit the embedding model's input, so that an edit changes few of them.

Filling passages from the top would let one inserted line shift every later boundary. Instead, the text is split into
small pieces, and neighbours are joined in an order that depends only on the text at each boundary.
"""

import re
import string
from collections.abc import Iterable, Iterator
from enum import IntEnum
from zlib import crc32

from memory.text.encoding import printable

# The largest size of a passage, in units of about a quarter of a token. The model takes 128 tokens.
WINDOW = 440
_PUNCTUATION, _PUNCTUATION_EXTRA = string.punctuation.encode(), 3
# Spaces cost the model next to nothing, but a passage's length must have a bound.
_SPACES_PER_UNIT = 4
_HEADING = re.compile(r" {0,3}#{1,6}\s")
_FENCE = re.compile(r"(\s*+(?>[-*+] ++|\d{1,9}[.)] ++)?+)(`{3,}+(?!.*`)|~{3,}+)(.*)")
_CODE_INDENT = 4


class _Boundary(IntEnum):
    """The kind of boundary before a piece of text. Weaker ones are joined first, and SECTION is never joined."""

    CHARACTERS = 0
    WORD = 1
    SENTENCE = 2
    UNDER_HEADING = 3
    LINE = 4
    PARAGRAPH = 5
    SECTION = 6


_SPLITTERS = {
    _Boundary.SENTENCE: re.compile(r".+?(?:[.!?;]\s+|[。！？；]|$)"),
    _Boundary.WORD: re.compile(r"\S+\s*|\s+"),
    _Boundary.CHARACTERS: re.compile(r".{1,20}"),
}
_Piece = tuple[_Boundary, str, int]


def split_passages(body: str, *, headings_in_code: bool = False) -> list[str]:
    """Split a body into passages that each fit the embedding model's input. Return them in order, without repeats.

    With `headings_in_code`, a `#` line in a fenced code block counts as a heading, as in tokenizer version 1.
    """
    pieces = list(_pieces(body, headings_in_code))
    sizes = [size for _, _, size in pieces]
    # For the first and the last piece of a run, the index of the other one.
    other_end = list(range(len(pieces)))
    joinable = ((kind, crc32(text.encode()), i) for i, (kind, text, _) in enumerate(pieces) if kind < _Boundary.SECTION)
    for _, _, right in sorted(joinable):
        left, last = other_end[right - 1], other_end[right]
        if sizes[left] + sizes[right] <= WINDOW:
            sizes[left] += sizes[right]
            other_end[left], other_end[last] = last, left
    passages, start = [], 0
    while start < len(pieces):
        end = other_end[start] + 1
        passages.append("".join([text for _, text, _ in pieces[start:end]]).strip())
        start = end
    return list(dict.fromkeys(filter(None, passages)))


def flag_code_lines(lines: Iterable[str]) -> Iterator[tuple[str, bool]]:
    """Yield each line with whether it is in a fenced code block. The fences count as part of their block.

    An unclosed block runs to the end of the text or, if it is in a list, to the next line that is not indented.
    Stored indexes depend on this rule, so a change needs a new version in `memory/text/tokenizer.py`.
    """
    opener, column, is_in_list = "", 0, False
    for line in lines:
        fence = _FENCE.match(line) if "```" in line or "~~~" in line else None
        if opener and fence and fence[2].startswith(opener) and not (fence[1] + fence[3]).strip():
            if len(fence[1].expandtabs(_CODE_INDENT)) < column + _CODE_INDENT:
                opener = ""
            yield line, True
            continue
        if is_in_list and line[:1].strip():
            opener = ""
        if fence and not opener:
            opener, column = fence[2], len(fence[1].expandtabs(_CODE_INDENT))
            is_in_list = column >= _CODE_INDENT or bool(fence[1].strip())
        yield line, bool(opener)


def _pieces(body: str, headings_in_code: bool) -> Iterator[_Piece]:
    boundary, gap = _Boundary.SECTION, ""
    for line, is_code in flag_code_lines(printable(body).removeprefix("\ufeff").splitlines()):
        if not (line := line.rstrip()):
            boundary, gap = _Boundary.PARAGRAPH if boundary == _Boundary.LINE else boundary, "\n\n"
            continue
        is_heading = (headings_in_code or not is_code) and _HEADING.match(line)
        if is_heading and boundary != _Boundary.UNDER_HEADING:
            boundary = _Boundary.SECTION
        for piece_boundary, text, size in _split_to_fit(boundary, line, _Boundary.SENTENCE):
            yield piece_boundary, gap + text, size
            gap = ""
        boundary, gap = _Boundary.UNDER_HEADING if is_heading else _Boundary.LINE, "\n"


def _split_to_fit(boundary: _Boundary, text: str, finer: int) -> Iterator[_Piece]:
    if (size := _size(text)) <= WINDOW:
        yield boundary, text, size
        return
    for part in _SPLITTERS[_Boundary(finer)].findall(text):
        yield from _split_to_fit(boundary, part, finer - 1)
        boundary = _Boundary(finer)


def _size(text: str) -> int:
    """Estimate a text's length in quarters of a token. A Chinese character's three UTF-8 bytes are about its cost."""
    data = text.encode()
    spaces, punctuation = data.count(b" "), len(data) - len(data.translate(None, _PUNCTUATION))
    return len(data) - spaces + spaces // _SPACES_PER_UNIT + punctuation * _PUNCTUATION_EXTRA + 1
