"""Cutting a body into passages that fit the embedding model's window."""

import re
from collections.abc import Iterator

from memory.text.encoding import printable
from memory.text.terms import CJK

# 128 tokens hold about 420 Latin characters or 140 Chinese ones.
WINDOW = 420
_CJK_WEIGHT = 3
_CJK_CHARACTER = re.compile(f"[{CJK}]")
_HEADING = re.compile(r" {0,3}#{1,6}\s")
# The parts of a line that is too long: sentences, else words, else short runs of characters.
_SPLITTERS = (
    re.compile(r".+?(?:[.!?;]\s+|[。！？；]|$)"),
    re.compile(r"\S+\s*|\s+"),
    re.compile(r".{1,20}"),
)


def split_passages(body: str) -> list[str]:
    """Distinct passages, in order. A heading starts one, so an edit stays within its section."""
    passages: list[str] = []
    current, used, has_content = "", 0, False
    for line in printable(body).removeprefix("\ufeff").splitlines():
        is_heading = bool(_HEADING.match(line))
        for piece in _pieces(line.rstrip()):
            size = _size(piece)
            if used + size > WINDOW or (is_heading and has_content):
                passages.append(current)
                current, used, has_content = "", 0, False
            current, used = current + piece, used + size
            has_content = has_content or not is_heading
        current, used = current + "\n", used + 1
    return list(dict.fromkeys(filter(None, map(str.strip, [*passages, current]))))


def _size(text: str) -> int:
    return len(text) + (0 if text.isascii() else (_CJK_WEIGHT - 1) * len(_CJK_CHARACTER.findall(text)))


def _pieces(text: str, level: int = 0) -> Iterator[str]:
    if _size(text) > WINDOW:
        for part in _SPLITTERS[level].findall(text):
            yield from _pieces(part, level + 1)
    elif text:
        yield text
