"""Replaces a phrase with a placeholder word, in strings and in bytes of any common encoding."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, repeat
from typing import AnyStr

from memory.core.errors import InvalidInput
from memory.text.paths import composed
from memory.text.phrases.finder import Phrase
from memory.text.phrases.readings import Span

# The placeholders are plain words, which stay valid in a path, in YAML and in a JSON string.
FORGOTTEN = "FORGOTTEN"
_STAND_INS = (FORGOTTEN, "XXXXX", "_____")


class Redaction:
    def __init__(self, phrase: str, encodings: Sequence[str] = (), *, any_length: bool = False) -> None:
        if len("".join(composed(phrase).split())) < 2:
            raise InvalidInput("The phrase must have at least two characters.")
        self._phrase = Phrase(phrase, encodings, any_length=any_length)
        self.stand_in = next(word for word in _STAND_INS if not self._phrase.spans(word))

    def is_in(self, value: object) -> bool:
        """Return whether the phrase occurs in a string, in bytes, or in the keys or values of JSON data."""
        if isinstance(value, dict):
            return any(map(self.is_in, value.items()))
        if isinstance(value, list | tuple):
            return any(map(self.is_in, value))
        if isinstance(value, bytes | memoryview):
            return self._phrase.search(bytes(value)) is not None
        return isinstance(value, str) and bool(self._phrase.spans(value))

    def byte_spans(self, data: bytes) -> list[tuple[int, int, bytes]]:
        """Return (start, end, replacement) for one occurrence of each distinct spelling of the phrase in `data`."""
        if (match := self._phrase.search(data)) is None:
            return []
        distinct = {data[start:end]: (start, end) for start, end in match.byte_spans}
        return [(start, end, self.stand_in.encode(match.encoding)) for start, end in distinct.values()]

    def without(self, value: AnyStr) -> AnyStr:
        """Return `value` with the phrase replaced by the placeholder. Bytes keep their encoding."""
        # A placeholder and its neighbours can form the phrase again, so after two rounds it is just removed.
        stand_ins: dict[str, Iterator[str]] = defaultdict(lambda: chain([self.stand_in] * 2, repeat("")))
        if isinstance(value, bytes):
            while match := self._phrase.search(value):
                value = _spliced(value, match.byte_spans, next(stand_ins[match.encoding]).encode(match.encoding))
        else:
            while spans := self._phrase.spans(value):
                value = _spliced(value, spans, next(stand_ins[""]))
        return value


def _spliced(value: AnyStr, spans: list[Span], stand_in: AnyStr) -> AnyStr:
    starts, ends = [0, *(end for _, end in spans)], [*(start for start, _ in spans), len(value)]
    return stand_in.join(value[start:end] for start, end in zip(starts, ends, strict=True))
