"""Finding a phrase literally. Letter case does not count, and any run of white space equals any other."""

import re
from typing import NamedTuple

from memory.errors import InvalidInput
from memory.limits import LIMITS
from memory.sentences import Sentence
from memory.text.encoding import check_label

_CONTEXT_CHARACTERS = 200


class Match(NamedTuple):
    line: int
    before: str
    found: str
    after: str

    @property
    def text(self) -> str:
        """The line, cut short if it is long."""
        return self.before + self.found + self.after


class Phrase:
    def __init__(self, phrase: str) -> None:
        words = check_label(phrase, what=Sentence("The phrase"), limit=LIMITS.query_characters).split()
        if not words:
            raise InvalidInput("The phrase is empty.")
        self._pattern = re.compile(r"\s+".join(map(re.escape, words)), re.IGNORECASE)
        self._ascii_clue = max((word.lower() for word in words if word.isascii()), key=len, default="")

    def matches(self, text: str) -> list[Match]:
        # A plain search is many times quicker than a pattern that ignores case.
        if text.isascii() and self._ascii_clue not in text.lower():
            return []
        found, line, position = [], 1, 0
        for hit in self._pattern.finditer(text):
            start, end = hit.span()
            line, position = line + text.count("\n", position, start), start
            before = text[max(0, start - _CONTEXT_CHARACTERS) : start].rpartition("\n")[2]
            after = text[end : end + _CONTEXT_CHARACTERS].partition("\n")[0].removesuffix("\r")
            found.append(Match(line, before, hit.group(), after))
        return found
