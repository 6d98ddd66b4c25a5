"""Picks out the texts that may contain a phrase, many times quicker than searching each. Forgetting does not use it."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from memory.text.phrases.charsets import plain_utf8
from memory.text.phrases.finder import Phrase
from memory.text.phrases.readings import may_have_escaped_letters, readings_of

# In a text, a plus can stand for a space and a quote can be doubled. So the sieve takes both as gaps between words.
_GAP_CHARACTERS = "+'" + "".join(filter(str.isspace, map(chr, range(0x3001))))
_GAP = f"(?:{'|'.join(map(re.escape, _GAP_CHARACTERS))})+"
_LIKE_ASCII = "\u0130\u0131\u017f\u037e\u1fef\u212a"
"""The characters outside ASCII that can match one inside it, such as the long s and the Kelvin sign."""
_CASE_BIT = 0x20


class Sieve:
    """A test that passes every text in which `Phrase.matches` finds the phrase, and few others."""

    def __init__(self, phrase: Phrase) -> None:
        words = re.split(_GAP, _fold(phrase.text).strip(_GAP_CHARACTERS))
        self._longest_word = max((word.encode() for word in words), key=len)
        self._pattern = re.compile(_GAP.join(map(re.escape, words)).encode())
        outside_ascii = "".join(character for character in phrase.text if not character.isascii())
        self._is_ascii = not outside_ascii
        self._has_only_ascii_case = outside_ascii.lower() == outside_ascii == outside_ascii.upper()

    def passes(self, data: bytes) -> bool:
        return self._has_pattern(self._searchable(data))

    def passing(self, texts: Sequence[bytes]) -> set[int]:
        """Return the indexes of the texts that pass. For short texts, this is quicker than testing each alone."""
        forms = list(map(self._searchable, texts))
        with_word = _containing([form or b"" for form in forms], self._longest_word)
        undecoded = {index for index, form in enumerate(forms) if form is None}
        return undecoded | {index for index in with_word if self._has_pattern(forms[index])}

    def _has_pattern(self, form: bytes | None) -> bool:
        return form is None or self._pattern.search(form.lower()) is not None

    def _searchable(self, data: bytes) -> bytes | None:
        """Return UTF-8 that has the folded phrase, apart from ASCII case, if `data` has the phrase.

        Return None if `data` may be in another encoding.
        """
        if (text := plain_utf8(data)) is None:
            return None
        if not may_have_escaped_letters(text) and (text.isascii() or self._needs_no_folding(text)):
            return data
        return "\n".join(_fold(reading.text) for reading in readings_of(text)).encode()

    def _needs_no_folding(self, text: str) -> bool:
        if not self._has_only_ascii_case or any(map(text.__contains__, _LIKE_ASCII)):
            return False
        return self._is_ascii or unicodedata.is_normalized("NFC", text)


def _fold(text: str) -> str:
    """Return a form of the text in which characters are equal if they match under `re.IGNORECASE`."""
    return text.replace("\u0130", "i").replace("\u0131", "i").casefold()


def _containing(texts: Sequence[bytes], word: bytes) -> set[int]:
    """Return the indexes of the texts that contain `word` in any ASCII case, and perhaps of a few others."""
    if len(word) < 2:
        return set(range(len(texts)))
    # numpy compares many bytes at once, which is quicker than `bytes.lower` and `bytes.find`.
    data = np.frombuffer(b"".join([*texts, bytes(len(word))]), np.uint8) | _CASE_BIT
    wanted, last = [byte | _CASE_BIT for byte in word], len(word) - 1
    starts = np.flatnonzero((data[:-last] == wanted[0]) & (data[last:] == wanted[last]))
    for offset in range(1, last):
        if not starts.size:
            break
        starts = starts[data[starts + offset] == wanted[offset]]
    ends = np.cumsum(list(map(len, texts)))
    return set(np.searchsorted(ends, starts, side="right").tolist()) - {len(texts)}
