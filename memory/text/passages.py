"""Cutting a body into passages that fit the embedding model's window, and that an edit seldom moves.

Filling passages from the top would let one inserted line shift every later cut. Here a text starts as
pieces, and the seams between them are closed in an order that depends only on what stands at each seam.
"""

import re
import string
from collections.abc import Iterator
from enum import IntEnum
from zlib import crc32

from memory.text.encoding import printable

# Sizes are in about quarters of a token, and the model's window is 128 tokens.
WINDOW = 440
_PUNCTUATION, _PUNCTUATION_EXTRA = string.punctuation.encode(), 3
# Spaces cost the model next to nothing, but a passage's length must have a bound.
_SPACES_A_UNIT = 4
_HEADING = re.compile(r" {0,3}#{1,6}\s")


class _Seam(IntEnum):
    """What lies before a piece. The weakest seams are closed first, and SECTION never is."""

    CHARACTERS = 0
    WORD = 1
    SENTENCE = 2
    UNDER_HEADING = 3
    LINE = 4
    PARAGRAPH = 5
    SECTION = 6


_SPLITTERS = {
    _Seam.SENTENCE: re.compile(r".+?(?:[.!?;]\s+|[。！？；]|$)"),
    _Seam.WORD: re.compile(r"\S+\s*|\s+"),
    _Seam.CHARACTERS: re.compile(r".{1,20}"),
}
_Piece = tuple[_Seam, str, int]


def split_passages(body: str) -> list[str]:
    """Distinct passages, in order."""
    pieces = list(_pieces(body))
    sizes = [size for _, _, size in pieces]
    # For the first and the last piece of a run, the index of the other one.
    other_end = list(range(len(pieces)))
    seams = sorted((seam, crc32(text.encode()), i) for i, (seam, text, _) in enumerate(pieces) if seam < _Seam.SECTION)
    for _, _, right in seams:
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


def _pieces(body: str) -> Iterator[_Piece]:
    seam, gap = _Seam.SECTION, ""
    for line in printable(body).removeprefix("\ufeff").splitlines():
        if not (line := line.rstrip()):
            seam, gap = _Seam.PARAGRAPH if seam == _Seam.LINE else seam, "\n\n"
            continue
        is_heading = _HEADING.match(line)
        if is_heading and seam != _Seam.UNDER_HEADING:
            seam = _Seam.SECTION
        for piece_seam, text, size in _fitting(seam, line, _Seam.SENTENCE):
            yield piece_seam, gap + text, size
            gap = ""
        seam, gap = _Seam.UNDER_HEADING if is_heading else _Seam.LINE, "\n"


def _fitting(seam: _Seam, text: str, finer: int) -> Iterator[_Piece]:
    if (size := _size(text)) <= WINDOW:
        yield seam, text, size
        return
    for part in _SPLITTERS[_Seam(finer)].findall(text):
        yield from _fitting(seam, part, finer - 1)
        seam = _Seam(finer)


def _size(text: str) -> int:
    """In UTF-8 a Chinese character takes three bytes, which is also about its cost."""
    data = text.encode()
    spaces, punctuation = data.count(b" "), len(data) - len(data.translate(None, _PUNCTUATION))
    return len(data) - spaces + spaces // _SPACES_A_UNIT + punctuation * _PUNCTUATION_EXTRA + 1
