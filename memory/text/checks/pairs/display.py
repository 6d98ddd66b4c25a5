"""Prepares the two lines of a pair for being shown one above the other."""

import re
from collections.abc import Sequence

import regex
from rapidfuzz.distance import Postfix, Prefix

from memory.text.checks.pairs.statements import LONGEST_LINE, SHORTEST_WRAPPED_LINE
from memory.text.words.graphemes import CLUSTER, WORD

# An apostrophe, or the punctuation within a number, does not end a word.
_WORD = regex.compile(rf"{WORD}(?:['’.:,]{WORD})*+|(?=\p{{L}}){CLUSTER}", regex.V1)
# The number of a list item, which is no difference between two lines.
_ITEM_NUMBER = re.compile(r"(?:\d{1,3}[.)]\s)?")


def unwrapped(lines: Sequence[str]) -> str:
    """Return the first line, joined with those onto which its last sentence is wrapped."""
    joined = [lines[0].strip()]
    for line in map(str.strip, lines[1:]):
        is_wrapped = len(joined[-1]) >= SHORTEST_WRAPPED_LINE and not joined[-1].endswith((".", "!", "?", "。"))
        if not (is_wrapped and (line[:1].islower() or (line[:1] == "`" and not line.startswith("```")))):
            break
        joined.append(line)
    return " ".join(joined)


def differing_span(text: str, other: str) -> tuple[int, int]:
    """Return the range from the first to the last word in which `text` differs from `other`. It may be empty."""
    ours, theirs = _words(text), _words(other)
    first, second = ([word[0].casefold() for word in words] for words in (ours, theirs))
    start = Prefix.similarity(first, second)
    differing = ours[start : len(ours) - Postfix.similarity(first[start:], second[start:])]
    # Marking most of a line would point at nothing.
    return (differing[0].start(), differing[-1].end()) if 0 < len(differing) <= len(ours) * 0.6 else (0, 0)


def _words(text: str) -> list[regex.Match[str]]:
    number = _ITEM_NUMBER.match(text)
    return list(_WORD.finditer(text, number.end() if number else 0, LONGEST_LINE))
