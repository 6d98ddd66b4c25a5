"""Finds the words of a normalized text, and the parts of its identifiers, by the Unicode properties of characters.

Scripts without spaces are split into *clusters*, which no word boundary falls within, and are searched by adjacent
pairs of clusters. A dictionary would split a short query differently from a sentence, and would miss the match.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto
from itertools import pairwise
from typing import NamedTuple

import regex

from memory.text.words.characters import NON_JOINER, SYLLABLE, UNSPACED_LETTER

LONGEST_WORD = 64
LETTER_OR_DIGIT = rf"[[\p{{L}}\p{{N}}]--{SYLLABLE}--{UNSPACED_LETTER}]"
_WORD = rf"{LETTER_OR_DIGIT}[{LETTER_OR_DIGIT}\p{{M}}{NON_JOINER}]*+"
# A letter with its marks. In Thai and Lao, the vowels that are written before and after a consonant belong to it too.
_LETTER_CLUSTER = rf"(?:\p{{Logical_Order_Exception}}(?={UNSPACED_LETTER}))?{UNSPACED_LETTER}[\p{{M}}ะาๅະາຽ]{{0,12}}+"
_LETTER_AND_SIGN = r"[a-zA-Z](?:\+\+|#(?![a-zA-Z]))"


def _dot_net(letter: str) -> str:
    """Return a pattern for the ".NET" that stands alone or in "ASP.NET", but not in "example.net"."""
    return rf"(?i:\.net(?![a-z])(?:(?<!{letter}\.net)(?<!\.\.net)|(?<=asp\.net|ado\.net)|(?<=vb\.net)))"


def _compound(letter: str, word: str) -> str:
    """Return a pattern for a name such as "C++", or for a word and all that are joined to it, as in "os.path"."""
    joiner = rf"(?:-|_++|(?!{_dot_net(letter)})\.|(?<=\d)[/:](?=\d))"
    return rf"{_LETTER_AND_SIGN}|{word}(?:{joiner}(?!{_LETTER_AND_SIGN}){word})*+|{_dot_net(letter)}"


_SPACED_WORD = f"{_LETTER_AND_SIGN}|{_WORD}|{_dot_net(LETTER_OR_DIGIT)}"
_UNSPACED_RUN = f"{SYLLABLE}++|(?:{_LETTER_CLUSTER})++"
CLUSTER = regex.compile(f"{SYLLABLE}|{_LETTER_CLUSTER}", regex.V1)
WORD_OR_CLUSTER = regex.compile(f"{_SPACED_WORD}|{CLUSTER.pattern}", regex.V1)
# These two match a run of clusters as their second group, and anything else as their first.
WORD_OR_RUN = regex.compile(f"({_SPACED_WORD})|({_UNSPACED_RUN})", regex.V1)
COMPOUND_OR_RUN = regex.compile(f"({_compound(LETTER_OR_DIGIT, _WORD)})|({_UNSPACED_RUN})", regex.V1)
# On ASCII text this finds the same, several times faster.
ASCII_COMPOUND = re.compile(_compound("[a-zA-Z0-9]", "[a-zA-Z0-9]++"))

_WORD_OF_COMPOUND = re.compile(r"[^-_./:]+")
_NAME = re.compile(r"[^./:]+")
_NUMBER = regex.compile(r"(?<!\d)(?:\d{4}[-/]\d\d[-/]\d\d(?!\d)|\d++(?:\.\d++)++|\d++(?:[-/:]\d++)++)")
_FIRST_TWO_NUMBERS = regex.compile(r"\d+\D\d+")
_PART_BOUNDARY = regex.compile(
    # "fetch|Total", "HTTP|Server" but not "UR|Ls", "utf|8", "8|bit", and within a Persian word.
    r"(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll})(?!.s(?!\p{Ll}))|(?<=\p{L})(?=\d)|(?<=\d)(?=\p{L})"
    rf"|(?<={NON_JOINER})(?=\p{{L}})"
)
# Hashes and keys, whose parts mean nothing.
_RANDOM = re.compile(r"[0-9a-f]{7,}\Z|(?:[^0-9]*+[0-9]++){3}")
_LOWER_CAMEL_CASE = regex.compile(r"\p{Ll}{2,}\p{Lu}\p{Ll}")


class Use(Enum):
    """Where a piece of a compound becomes a term."""

    INDEX_AND_QUERY = auto()
    INDEX = auto()
    """It lets a shorter query find the compound, and would only weaken a query for the whole."""


class Piece(NamedTuple):
    """A stretch of a compound that is searchable by itself."""

    start: int
    end: int
    text: str
    use: Use = Use.INDEX_AND_QUERY


def clusters_of(run: str) -> list[str]:
    """Split a run of a script without spaces into its clusters."""
    return list(run) if _is_syllable(run) else CLUSTER.findall(run)


_is_syllable = regex.compile(SYLLABLE, regex.V1).match


def pieces_of(compound: str) -> Iterator[Piece]:
    """Yield a compound's words, the parts of each word, and the identifiers, dates and versions that the words form."""
    words = list(_WORD_OF_COMPOUND.finditer(compound))
    if len(words) == 1:
        yield from _word_and_parts(compound, 0)
        return
    for word in words:
        yield from _word_and_parts(word[0], word.start())
    numbers = list(_NUMBER.finditer(compound))
    for number in numbers:
        text = number[0].replace("/", "-")
        yield Piece(*number.span(), text)
        # The month of a date, or "3.11" of "3.11.7".
        if (prefix := _FIRST_TWO_NUMBERS.match(text)) and prefix[0] != text:
            yield Piece(number.start(), number.start() + prefix.end(), prefix[0], Use.INDEX)
    if not numbers:
        yield from _identifiers(compound)


def _identifiers(compound: str) -> Iterator[Piece]:
    """Yield "a.b_c" and its "b_c" without their punctuation, so that snake_case and camelCase find each other."""
    spans = [name.span() for name in _NAME.finditer(compound) if "-" in name[0] or "_" in name[0]]
    for start, end in [*spans, (0, len(compound))] if "." in compound else spans:
        yield Piece(start, end, "".join(_WORD_OF_COMPOUND.findall(compound, start, end)))
    if compound.endswith(".NET"):
        yield Piece(len(compound) - len(".NET"), len(compound), ".NET", Use.INDEX)


def _word_and_parts(word: str, offset: int) -> Iterator[Piece]:
    yield Piece(offset, offset + len(word), word)
    is_plain = word.isascii() and (word.isdigit() or (word.isalpha() and word[1:].islower()))
    if is_plain or len(word) > LONGEST_WORD or _RANDOM.match(word):
        return
    edges = [0, *(boundary.start() for boundary in _PART_BOUNDARY.finditer(word)), len(word)]
    parts = list(pairwise(edges))
    if len(parts) == 1:
        return
    # A word of two parts is mostly a name, such as "GitHub" or "utf8". A query for it does not ask for "hub".
    is_identifier = (len(parts) > 2 and not word.islower()) or _LOWER_CAMEL_CASE.match(word) or NON_JOINER in word
    use = Use.INDEX_AND_QUERY if is_identifier else Use.INDEX
    for start, end in parts:
        if end - start > 1 or word[start].isdigit():
            yield Piece(offset + start, offset + end, word[start:end], use)
    if len(parts) > 2:
        # Each two adjacent parts, so that "github" finds "GitHubClient".
        for (start, _), (_, end) in pairwise(parts):
            yield Piece(offset + start, offset + end, word[start:end], Use.INDEX)
