"""Searches bytes of unknown encoding by trying every common encoding, so that a wrong guess can't hide a match."""

import codecs
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from memory.text.phrases.readings import Span

_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_UTF16 = ("utf-16-le", "utf-16-be")
_EAST_ASIAN = ("gb18030", "cp950", "big5hkscs", "cp932", "euc_jp", "cp949")
_SINGLE_BYTE = (
    *("cp1252", "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp1258", "cp874"),
    *("iso8859_2", "iso8859_5", "iso8859_7", "iso8859_15", "koi8_u", "cp866"),
)

# Fewer bytes than this occur by chance in a text of another encoding.
_SHORTEST_UNLIKELY_MATCH = 4
_EAST_ASIAN_WORD = re.compile("[\u3000-\u9fff\uac00-\ud7af]{2}")
_SAMPLE_BYTES, _NOT_TEXT = 64 * 1024, re.compile("[\x00-\x08\x0e-\x1a\ue000-\uf8ff\ufffd]")
_PRINTABLE_RUN = re.compile("[^\x00-\x08\x0e-\x1f\udc80-\udcff]{4,}")


class EncodedMatch(NamedTuple):
    """The matches that were found by decoding some bytes in one encoding."""

    encoding: str
    text: str
    spans: list[Span]
    """The matches' positions in `text`."""
    byte_spans: list[Span]


def encodings_for(phrase: str, likely: Sequence[str] = ()) -> list[str]:
    """Return the encodings in which to search for `phrase`: the common and the `likely` ones that can encode it."""
    # The single-byte encodings agree on ASCII, so one stands for all.
    common = [*_EAST_ASIAN, *(_SINGLE_BYTE[:1] if phrase.isascii() else _SINGLE_BYTE)]
    usable = [name for name in [*common, *_uncommon(likely)] if all(_can_encode(char, name) for char in set(phrase))]
    return ["utf-8", *usable, *_UTF16]


def _uncommon(encodings: Sequence[str]) -> Iterator[str]:
    """Yield the `encodings` that are not tried by default, except stateful ones, in which redacting is unsafe."""
    for encoding in encodings:
        with suppress(LookupError):
            name = codecs.lookup(encoding).name
            is_stateful = name.startswith(("utf", "iso2022", "hz"))
            if name not in (*_EAST_ASIAN, *_SINGLE_BYTE) and not is_stateful and "a".encode(name) == b"a":
                yield name


def _can_encode(character: str, encoding: str) -> bool:
    """Return whether the encoding has the character or its base letter. Windows-1258 encodes accents separately."""
    return any(form.encode(encoding, "ignore") for form in (character, unicodedata.normalize("NFD", character)[0]))


def decodings(data: bytes, likely: Sequence[str] = ()) -> Iterator[str]:
    """Yield `data` decoded in each encoding that it may be in."""
    if (text := plain_utf8(data)) is not None:
        yield text
        return
    for encoding, offset in _attempts(data, ["utf-8", *_EAST_ASIAN, *_SINGLE_BYTE, *_uncommon(likely), *_UTF16]):
        yield _decode(data[offset:], encoding)


def plain_utf8(data: bytes) -> str | None:
    """Return `data` decoded if it is certainly UTF-8, or else None. Bytes with a NUL may be UTF-16."""
    try:
        return None if b"\0" in data else data.decode()
    except UnicodeDecodeError:
        return None


def search_bytes(data: bytes, find: Callable[[str], list[Span]], encodings: Sequence[str]) -> EncodedMatch | None:
    """Return the matches in the first encoding that has any. `find` returns the matches in a decoded text, in order."""
    if (text := plain_utf8(data)) is not None:
        return _locate_in_bytes("utf-8", text, find(text), 0)
    checker = _MatchChecker(data)
    for encoding, offset in _attempts(data, encodings):
        text = _decode(data[offset:], encoding)
        # Searching a whole binary file is slow, so its printable runs are searched first.
        if _is_binary(data, encoding) and not find("\0".join(_PRINTABLE_RUN.findall(text))):
            continue
        if located := _locate_in_bytes(encoding, text, find(text), offset):
            pairs = [
                pair
                for pair in zip(located.spans, located.byte_spans, strict=True)
                if checker.accepts(encoding, *pair[1])
            ]
            if pairs:
                return EncodedMatch(encoding, text, [pair[0] for pair in pairs], [pair[1] for pair in pairs])
    return None


def _attempts(data: bytes, encodings: Sequence[str]) -> Iterator[tuple[str, int]]:
    """Yield each encoding to try, with the offset at which to start decoding."""
    if marked := _encoding_from_bom(data):
        # A shell may have appended UTF-8 to a file of another encoding.
        yield from [(marked, 0), ("utf-8", 0)]
        return
    for encoding in encodings:
        if encoding == "utf-8" or not _is_binary(data, encoding):
            yield encoding, 0
    if len(data) % 2 and data.endswith(b"\0"):
        # Windows PowerShell may have appended UTF-16 to a file of another encoding.
        yield "utf-16-le", 1


def _encoding_from_bom(data: bytes) -> str | None:
    return next((encoding for mark, encoding in _BYTE_ORDER_MARKS.items() if data.startswith(mark)), None)


def _is_binary(data: bytes, encoding: str) -> bool:
    """Return whether `data` is large and looks binary in this encoding, so that decoding all of it is a waste."""
    if len(data) <= _SAMPLE_BYTES:
        return False
    sample = _decode(data[:_SAMPLE_BYTES], encoding)
    return len(_NOT_TEXT.findall(sample)) > len(sample) // 20


def _decode(data: bytes, encoding: str) -> str:
    return data.decode(encoding, errors=_error_handler(encoding))


def _error_handler(encoding: str) -> str:
    """Return a codec error handler that preserves the length of invalid bytes, so that offsets can be mapped back."""
    return "replace" if encoding.startswith(("utf-16", "utf-32")) else "surrogateescape"


def _locate_in_bytes(encoding: str, text: str, spans: list[Span], offset: int) -> EncodedMatch | None:
    if not spans:
        return None
    edges = [edge for span in spans for edge in span]
    pieces = (text[start:end] for start, end in zip([0, *edges], edges, strict=False))
    positions = [
        offset + size for size in accumulate(len(p.encode(encoding, _error_handler(encoding))) for p in pieces)
    ]
    return EncodedMatch(encoding, text, spans, list(zip(positions[::2], positions[1::2], strict=True)))


class _MatchChecker:
    """Rejects a match whose bytes are really parts of other characters, since redacting it would corrupt the text."""

    def __init__(self, data: bytes) -> None:
        self._data = data

    def accepts(self, encoding: str, start: int, end: int) -> bool:
        data = self._data
        if marked := _encoding_from_bom(data):
            return encoding == marked or end - start > _SHORTEST_UNLIKELY_MATCH
        if encoding in _UTF16:
            return b"\0" in data or end - start > _SHORTEST_UNLIKELY_MATCH
        if not self._boundaries or encoding in self._boundaries:
            return True
        is_ascii = data[start:end].isascii()
        on_boundaries = all(start in edges and end in edges for edges in self._boundaries.values())
        if on_boundaries and (is_ascii or end - start >= _SHORTEST_UNLIKELY_MATCH):
            return True
        return encoding == "utf-8" and self._follows_utf8(start)

    def _follows_utf8(self, position: int) -> bool:
        """Return whether the line is valid UTF-8 up to `position`. One file can mix lines of different encodings."""
        try:
            self._data[self._data.rfind(b"\n", 0, position) + 1 : position].decode()
        except UnicodeDecodeError:
            return False
        return True

    @cached_property
    def _boundaries(self) -> dict[str, set[int]]:
        """The byte offsets between characters, for each East Asian encoding in which the data is valid text."""
        boundaries = {}
        for encoding in _EAST_ASIAN:
            with suppress(UnicodeError):
                if _EAST_ASIAN_WORD.search(text := self._data.decode(encoding)):
                    sizes = {character: len(character.encode(encoding)) for character in set(text)}
                    boundaries[encoding] = set(accumulate(map(sizes.__getitem__, text), initial=0))
        return boundaries
