"""Finds the words of a normalized text, and the parts of its identifiers, by the Unicode properties of characters.

Scripts without spaces are split into *clusters*, which no word boundary falls within, and are searched by adjacent
pairs of clusters. A dictionary would split a short query differently from a sentence, and would miss the match.
"""

import re
from collections.abc import Iterator
from enum import Enum, auto
from itertools import pairwise
from string import digits
from typing import NamedTuple

import regex

from memory.text.words.characters import NON_JOINER, SYLLABLE, UNSPACED_LETTER

LONGEST_WORD = 64
LETTER_OR_DIGIT = rf"[[\p{{L}}\p{{N}}]--{SYLLABLE}--{UNSPACED_LETTER}]"
_WORD = rf"{LETTER_OR_DIGIT}[{LETTER_OR_DIGIT}\p{{M}}{NON_JOINER}]*+"
# A letter with its marks. In Thai and Lao, the vowels that are written before and after a consonant belong to it too.
TRAILING_VOWEL = "[ะาๅະາຽ]"
LEADING_VOWEL = rf"\p{{Logical_Order_Exception}}(?={UNSPACED_LETTER})"
_LETTER_CLUSTER = rf"(?:{LEADING_VOWEL})?{UNSPACED_LETTER}[\p{{M}}{TRAILING_VOWEL}]{{0,12}}+"
LETTER_AND_SIGN = r"[a-zA-Z](?:\+\+|#(?![a-zA-Z]))"


def _dot_net(letter: str) -> str:
    """Return a pattern for the ".NET" that stands alone or in "ASP.NET", but not in "example.net"."""
    return rf"\.(?i:net(?![a-z])(?:(?<!{letter}\.net)(?<!\.\.net)|(?<=asp\.net|ado\.net)|(?<=vb\.net)))"


def _compound(letter: str, word: str) -> str:
    """Return a pattern for a *compound*: a word and all that are joined to it, as in "os.path", or a name like C++."""
    joiner = rf"(?:-|_++|(?!{_dot_net(letter)})\.|(?<=\d)[/:](?=\d))"
    return rf"{LETTER_AND_SIGN}|{word}(?>{joiner}(?!{LETTER_AND_SIGN}){word})*+|{_dot_net(letter)}"


_SPACED_WORD = f"{LETTER_AND_SIGN}|{_WORD}|{_dot_net(LETTER_OR_DIGIT)}"
# The common Han characters come first only because a range is much faster to test than a property.
_UNSPACED_RUN = f"(?:[\u4e00-\u9fff]++|{SYLLABLE})++|(?:{_LETTER_CLUSTER})++"
CLUSTER = regex.compile(f"{SYLLABLE}|{_LETTER_CLUSTER}", regex.V1)
WORD_OR_CLUSTER = regex.compile(f"{_SPACED_WORD}|{CLUSTER.pattern}", regex.V1)
# These two match a run of clusters as their second group, and anything else as their first.
WORD_OR_RUN = regex.compile(f"({_SPACED_WORD})|({_UNSPACED_RUN})", regex.V1)
COMPOUND_OR_RUN = regex.compile(f"({_compound(LETTER_OR_DIGIT, _WORD)})|({_UNSPACED_RUN})", regex.V1)
# On ASCII text these two find the same, several times faster.
ASCII_WORD = re.compile(f"[a-zA-Z0-9]{{2,}}+|{LETTER_AND_SIGN}|[a-zA-Z0-9]|{_dot_net('[a-zA-Z0-9]')}")
ASCII_COMPOUND = re.compile(_compound("[a-zA-Z0-9]", "[a-zA-Z0-9]++"))

# The dot of ".NET" is part of the word.
WORD_OF_COMPOUND = re.compile(r"^\.[^.]+|[^-_./:]+")
_SYLLABLE = regex.compile(SYLLABLE, regex.V1)
_NAME = re.compile(r"[^./:]+")
_NUMBER = regex.compile(r"(?<!\d)(?:\d{4}[-/]\d\d[-/]\d\d(?!\d)|\d++(?:\.\d++)++|\d++(?:[-/:]\d++)++)")
_FIRST_TWO_NUMBERS = regex.compile(r"\d+\D\d+")
_ONE_PART = re.compile(r"[A-Z]?[a-z]++|[A-Z]++|[0-9]++")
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
    return list(run) if _SYLLABLE.match(run) else CLUSTER.findall(run)


def pieces_of(compound: str) -> Iterator[Piece]:
    """Yield a compound's words, the parts of each word, and the identifiers, dates and versions that the words form."""
    words = list(WORD_OF_COMPOUND.finditer(compound))
    for word in words:
        yield Piece(word.start(), word.end(), word[0])
        for start, end, text, use in parts_of(word[0]):
            yield Piece(word.start() + start, word.start() + end, text, use)
    if len(words) > 1:
        yield from joined_words(compound)


def parts_of(word: str) -> list[Piece]:
    """Return the parts of a word such as "fetchInvoiceTotal" or "utf8". A single letter is left out."""
    if _ONE_PART.fullmatch(word) or len(word) > LONGEST_WORD or _RANDOM.match(word):
        return []
    parts = list(pairwise([0, *(boundary.start() for boundary in _PART_BOUNDARY.finditer(word)), len(word)]))
    if len(parts) == 1:
        return []
    # A word of two parts is mostly a name, such as "GitHub". A query for it does not ask for "hub".
    is_identifier = (len(parts) > 2 and not word.islower()) or _LOWER_CAMEL_CASE.match(word) or NON_JOINER in word
    use = Use.INDEX_AND_QUERY if is_identifier else Use.INDEX
    pieces = [
        Piece(start, end, word[start:end], use) for start, end in parts if end - start > 1 or word[start] in digits
    ]
    if len(parts) > 2:
        # Each two adjacent parts, so that "github" finds "GitHubClient".
        pieces += [Piece(start, end, word[start:end], Use.INDEX) for (start, _), (_, end) in pairwise(parts)]
    return pieces


def joined_words(compound: str) -> list[Piece]:
    """Return the dates and versions in a compound of several words or, if there are none, its identifiers."""
    pieces = []
    for number in _NUMBER.finditer(compound):
        text = number[0].replace("/", "-")
        pieces.append(Piece(number.start(), number.end(), text))
        # The month of a date, or "3.11" of "3.11.7".
        if (prefix := _FIRST_TWO_NUMBERS.match(text)) and prefix[0] != text:
            pieces.append(Piece(number.start(), number.start() + prefix.end(), prefix[0], Use.INDEX))
    return pieces or _identifiers(compound)


def _identifiers(compound: str) -> list[Piece]:
    """Return "a.b_c" and its "b_c" without their punctuation, so that snake_case and camelCase find each other."""
    spans = [(0, len(compound))]
    if "." in compound:
        spans += [name.span() for name in _NAME.finditer(compound) if "-" in name[0] or "_" in name[0]]
    pieces = [Piece(start, end, "".join(WORD_OF_COMPOUND.findall(compound, start, end))) for start, end in spans]
    if compound.endswith(".NET"):
        pieces.append(Piece(len(compound) - len(".NET"), len(compound), ".NET", Use.INDEX))
    return pieces
