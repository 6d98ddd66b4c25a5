"""Decodes the escapes in a text, such as `%20`, and maps positions in each decoded form (*reading*) back to it."""

import html
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from typing import NamedTuple
from urllib.parse import unquote

from memory.text.paths import composed

Span = tuple[int, int]
"""A start and an end position, as in a slice."""


class _Rewrite(NamedTuple):
    pattern: re.Pattern[str]
    replace: Callable[[str], str]


class _Edit(NamedTuple):
    """The position of one replacement in a reading, and that of the source text which it replaced."""

    start: int
    end: int
    source_start: int
    source_end: int


class Reading:
    """One form of a text: the original, or another reading with one kind of escape decoded."""

    def __init__(self, text: str, source: "Reading | None" = None, rewrite: _Rewrite | None = None) -> None:
        self.text, self._source, self._rewrite = text, source, rewrite

    def original_span(self, start: int, end: int) -> Span:
        """Return the positions in the original text that correspond to `text[start:end]`."""
        if self._source is None:
            return start, end
        return self._source.original_span(self._source_of(start)[0], self._source_of(end - 1)[1])

    def _source_of(self, position: int) -> Span:
        edit = self._edits[bisect_right(self._edits, position, key=lambda edit: edit.start) - 1]
        if position < edit.end and edit.end - edit.start != edit.source_end - edit.source_start:
            return edit.source_start, edit.source_end
        start = edit.source_end + position - edit.end
        return start, start + 1

    @cached_property
    def _edits(self) -> list[_Edit]:
        """The replacements that turned the source into this reading. They are needed only once there is a match."""
        assert self._source is not None
        assert self._rewrite is not None
        edits, (pattern, replace) = [_Edit(0, 0, 0, 0)], self._rewrite
        for match in pattern.finditer(self._source.text):
            if (replacement := replace(match[0])) != match[0]:
                start = edits[-1].end + match.start() - edits[-1].source_end
                edits.append(_Edit(start, start + len(replacement), *match.span()))
        return edits


def readings_of(text: str) -> Iterator[Reading]:
    """Yield the text, and then the text after decoding each kind of escape that it has. All are normalised to NFC."""
    reading = Reading(text)
    yield _in_nfc(reading)
    for sign, rewrite in _LAYERS:
        if sign in reading.text and (unescaped := _apply(rewrite, reading.text)) != reading.text:
            reading = Reading(unescaped, reading, rewrite)
            yield _in_nfc(reading)


def may_have_escaped_letters(text: str) -> bool:
    """Return False if the text's readings can differ from it only in doubled quotes and in pluses for spaces."""
    return "&" in text or "\\" in text or "%" in text


def _apply(rewrite: _Rewrite, text: str) -> str:
    return rewrite.pattern.sub(lambda match: rewrite.replace(match[0]), text)


def _in_nfc(reading: Reading) -> Reading:
    text = composed(reading.text)
    return reading if text == reading.text else Reading(text, reading, _composition())


@cache
def _composition() -> _Rewrite:
    """Return a rewrite that applies NFC to one letter and its marks at a time. Hangul vowels and finals are marks."""
    marks = "".join(mark for mark in map(chr, range(0x20000)) if unicodedata.category(mark).startswith("M"))
    return _Rewrite(re.compile(f"(?s).[{marks}\u1160-\u11ff]+|[^\\x00-\\x7f]"), composed)


def _utf8_character(prefix: str) -> str:
    """Return a regex for one UTF-8 character of two to four bytes, each written in hexadecimal after `prefix`."""
    digit, rest = "[0-9a-fA-F]", f"(?:{prefix}[89abAB][0-9a-fA-F])"
    return f"{prefix}(?:[cdCD]{digit}{rest}|[eE]{digit}{rest}{{2}}|[fF][0-4]{rest}{{3}})"


def _undo_backslash(escape: str) -> str:
    kind = escape[1]
    if kind == "u":
        return bytes.fromhex(escape.replace("\\u", "")).decode("utf-16-be", errors="replace")
    if kind == "U":
        return bytes.fromhex(escape[2:]).decode("utf-32-be", errors="replace")
    if kind == "x":
        data = bytes.fromhex(escape.replace("\\x", ""))
        return data.decode("latin-1" if len(data) == 1 else "utf-8", errors="replace")
    # In YAML, a backslash at the end of a line joins it to the next.
    return "" if kind in "\r\n" else {"n": "\n", "r": "\r", "t": "\t"}.get(kind, kind)


_BACKSLASH_ESCAPES = [
    r"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}",
    r"\\u[0-9a-fA-F]{4}",
    r"\\U[0-9a-fA-F]{8}",
    _utf8_character(r"\\x"),
    r"\\x[0-9a-fA-F]{2}",
    r"\\\r?\n[ \t]*",
    r"\\[nrt -/:-@\[-`{-~]",
]
_BACKSLASHES = _Rewrite(re.compile("|".join(_BACKSLASH_ESCAPES)), _undo_backslash)
_PERCENTS = _Rewrite(re.compile(f"%[0-7][0-9a-fA-F]|{_utf8_character('%')}"), unquote)
_ENTITIES = _Rewrite(re.compile("&(?:[a-zA-Z]{2,32}|#[0-9]{1,7}|#[xX][0-9a-fA-F]{1,6});"), html.unescape)
_YAML_QUOTES = _Rewrite(re.compile("''"), lambda _: "'")
# A plus is a space only in the query of a URL, so "1+2" is not read as "1 2".
_QUERY_VALUES = _Rewrite(re.compile(r"[?&][\w.-]{1,64}=[^\s&]*"), lambda value: value.replace("+", " "))
# Each rewrite applies only to a text that contains its string. Two repeat, for JSON in JSON and a URL in a URL.
# If you add one that can hide a letter, add its string to `may_have_escaped_letters` too.
_LAYERS = [
    ("&", _ENTITIES),
    ("''", _YAML_QUOTES),
    ("\\", _BACKSLASHES),
    ("+", _QUERY_VALUES),
    ("%", _PERCENTS),
    ("\\", _BACKSLASHES),
    ("%", _PERCENTS),
]
