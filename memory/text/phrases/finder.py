"""Finds a literal phrase in a text, for phrase history, reports and forgetting.

The search ignores letter case, the kind of white space, Unicode normalisation, escapes and the text's encoding.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from memory.core.errors import InvalidInput
from memory.core.limits import LIMITS
from memory.core.messages import Message
from memory.text.encoding import check_label, printable
from memory.text.paths import composed
from memory.text.phrases.charsets import EncodedMatch, encodings_for, plain_utf8, search_bytes
from memory.text.phrases.readings import Span, readings_of

_CONTEXT_CHARACTERS = 200


class PhraseMatch(NamedTuple):
    line: int
    before: str
    found: str
    after: str

    @property
    def text(self) -> str:
        """The line that contains the match, shortened if it is long."""
        return self.before + self.found + self.after


class Phrase:
    """A phrase to search for. Bytes are searched in the common encodings and in `encodings`.

    Without `any_length`, a phrase that is longer than a query may be is refused.
    """

    def __init__(self, phrase: str, encodings: Sequence[str] = (), *, any_length: bool = False) -> None:
        limit = len(phrase) if any_length else LIMITS.query_characters
        words = composed(check_label(phrase, what=Message("The phrase"), limit=limit)).split()
        if not words:
            raise InvalidInput("The phrase is empty.")
        self.text = " ".join(words)
        self._pattern = re.compile(r"\s+".join(map(re.escape, words)), re.IGNORECASE)
        self._ascii_clue = max((word.lower() for word in words if word.isascii()), key=len, default="")
        self._encodings = encodings_for("".join(words), encodings)

    def spans(self, text: str) -> list[Span]:
        """Return the positions of the phrase in `text`, in order and without overlaps."""
        spans = [
            reading.original_span(*hit.span())
            for reading in readings_of(text)
            # A plain search is many times quicker than a pattern that ignores case.
            if not reading.text.isascii() or self._ascii_clue in reading.text.lower()
            for hit in self._pattern.finditer(reading.text)
        ]
        merged: list[Span] = []
        for start, end in sorted(spans):
            if merged and start < merged[-1][1]:
                merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
            else:
                merged.append((start, end))
        return merged

    def search(self, data: bytes) -> EncodedMatch | None:
        return search_bytes(data, self.spans, self._encodings)

    def matches(self, data: bytes, shown: str) -> list[PhraseMatch]:
        """Return each match with its line. `shown` is `data` as it is displayed, and is searched first."""
        if (spans := self.spans(shown)) or plain_utf8(data) == shown:
            return _in_context(shown, spans)
        occurrences = self.search(data)
        return _in_context(occurrences.text, occurrences.spans) if occurrences else []


def _in_context(text: str, spans: list[Span]) -> list[PhraseMatch]:
    matches, line, position = [], 1, 0
    for start, end in spans:
        line, position = line + text.count("\n", position, start), start
        before = text[max(0, start - _CONTEXT_CHARACTERS) : start].rpartition("\n")[2]
        after = text[end : end + _CONTEXT_CHARACTERS].partition("\n")[0].removesuffix("\r")
        matches.append(PhraseMatch(line, *map(printable, (before, text[start:end], after))))
    return matches
