"""Scores how similar two lines are. Words weigh more than characters, so `fact 12` is not similar to `fact 13`."""

import re
from typing import NamedTuple

from rapidfuzz import fuzz

from memory.text.terms import query_terms

_COMPARED_CHARACTERS = 1000
_LIST_MARKER = re.compile(r"\A(?:[-*+]|\d+[.)])\s+")
_NAME_OR_NUMBER = re.compile(r"\d+|(?<=\s)[A-Z]\w*")
_WEIGHT_OF_A_NAME_OR_NUMBER = 3
_MOSTLY = 0.7


class Wording(NamedTuple):
    """A line's text and words, prepared for comparing it with other lines."""

    text: str
    words: frozenset[str]
    """The line's plain terms."""
    names_and_numbers: frozenset[str]

    @classmethod
    def of(cls, line: str) -> "Wording":
        text = _LIST_MARKER.sub("", line.strip())[:_COMPARED_CHARACTERS]
        names_and_numbers = query_terms(" ".join(_NAME_OR_NUMBER.findall(text)))
        return cls(text.casefold(), frozenset(query_terms(text)), frozenset(names_and_numbers))

    def without(self, other: "Wording") -> "Wording":
        return self._replace(words=self.words - other.words)

    def share_found_in(self, other: "Wording") -> float:
        """Return the fraction of this line's words that `other` also has. Names and numbers count extra."""
        if not (shared := self.words & other.words):
            return 0
        heavy, extra = self.names_and_numbers | other.names_and_numbers, _WEIGHT_OF_A_NAME_OR_NUMBER - 1
        if len(shared) == 1 and shared <= heavy and len(self.words) > 1:
            # `Rooms: 2` is not like `Floors: 2`.
            return 0
        return (len(shared) + extra * len(shared & heavy)) / (len(self.words) + extra * len(self.words & heavy))

    def is_mostly_in(self, other: "Wording") -> bool:
        return self.share_found_in(other) >= _MOSTLY


def similarity(one: Wording, other: Wording) -> float:
    """Return how similar two lines are, from 0 to 1. A line that only gained or only lost words scores high."""
    if one.words.isdisjoint(other.words):
        return _shared_characters(one, other) / 3
    return (2 * max(one.share_found_in(other), other.share_found_in(one)) + _shared_characters(one, other)) / 3


def resemble(one: Wording, other: Wording) -> bool:
    """Return whether two lines probably say the same. If they share just one word, their characters must agree too."""
    if one.words.isdisjoint(other.words) or not (one.is_mostly_in(other) or other.is_mostly_in(one)):
        return False
    return len(one.words & other.words) > 1 or _shared_characters(one, other) >= _MOSTLY


def _shared_characters(one: Wording, other: Wording) -> float:
    return fuzz.ratio(one.text, other.text) / 100
