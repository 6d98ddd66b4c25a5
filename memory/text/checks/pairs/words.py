"""Splits a sentence into normalized words, and tells numbers, dates, names and negations from the other words."""

import re
from collections.abc import Iterator
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from memory.text.checks.pairs import vocabulary
from memory.text.terms import CJK, text_terms


class Kind(StrEnum):
    """The part that a word plays in a comparison. The values are stored in the index."""

    PLAIN = "p"
    CHARACTER = "h"
    """One Chinese character. Only the words in the vocabulary are kept whole."""
    FILLER = "f"
    NEGATION = "x"
    NUMBER = "n"
    DATE = "d"
    NAME = "m"
    CHOICE = "o"
    CODE = "c"
    """A code span, a path or an address."""
    REFERENCE = "r"
    """A number that identifies something, as in "PR 12" or "ADR-7"."""


class Word(NamedTuple):
    """A word in normalized form: its stem, or the first of its synonyms."""

    kind: Kind
    text: str


def _groups(entries: str) -> Iterator[list[str]]:
    return (entry.split("/") for entry in entries.split())


def _stem(word: str) -> str:
    return text_terms(word)[0] if word.isascii() and word.isalpha() else word


def _meanings(entries: str, kind: Kind) -> dict[str, tuple[Word, ...]]:
    """Return, by stem, what each word of a list stands for, which is the first word of its group."""
    return {_stem(word): (Word(kind, _stem(group[0])),) for group in _groups(entries) for word in group}


_NOT = Word(Kind.NEGATION, "not")
# These are looked up as they are written, because other words have the same stems.
_BY_SPELLING = {
    **{word: (Word(Kind.FILLER, group[0]),) for group in _groups(vocabulary.FILLERS + " , : =") for word in group},
    **{word: (_NOT,) for group in _groups(vocabulary.NEGATIONS) for word in group},
    **{
        word: (Word(Kind.NUMBER, str(n)),) for n, group in enumerate(_groups(vocabulary.NUMBER_WORDS)) for word in group
    },
    **{word: (Word(Kind.NUMBER, word),) for word in vocabulary.OTHER_NUMBER_WORDS.split()},
    **{
        word + plural: (Word(Kind.DATE, group[0]),)
        for group in _groups(vocabulary.DATES)
        for word in group
        for plural in ("", "s")[: 1 + word.isascii()]
    },
}
_BY_STEM = {
    **{
        word: (Word(Kind.PLAIN, word),)
        for entries in (vocabulary.COMPOUNDS, vocabulary.ROLES, vocabulary.MANY_VALUED, vocabulary.SETTINGS)
        for word in f"{entries} {vocabulary.EVENT_WORDS} {vocabulary.NUMBERED}".split()
        if not word.isascii()
    },
    **_meanings(vocabulary.QUALIFIERS, Kind.PLAIN),
    **_meanings(vocabulary.SYNONYMS, Kind.PLAIN),
    **{
        _stem(word): (Word(Kind.CHOICE, f"{number}:{group[0]}"),)
        for number, choices in enumerate(vocabulary.CHOICES)
        for group in _groups(choices)
        for word in group
    },
    **{
        _stem(word): (_NOT, Word(Kind.PLAIN, _stem(opposite)))
        for word, opposite in (entry.split(":") for entry in vocabulary.OPPOSITES.split())
    },
}
_CHINESE_WORDS = sorted((word for word in _BY_SPELLING | _BY_STEM if not word.isascii()), key=len, reverse=True)
_NUMERALS = "零一二三四五六七八九"
_LETTER = rf"[^\W{CJK}]"
# A code span, a word such as `v1.2` or `ada@example.com`, a Chinese word of the vocabulary, a Chinese numeral, any
# other Chinese character, or a mark.
_TOKEN = re.compile(
    rf"`(?P<code>[^`]+)`|(?P<word>[#$]?{_LETTER}++(?>(?:[-./@+]|://|(?<=\d)[:,](?=\d)){_LETTER}++)*+)"
    rf"|(?P<chinese>(?=[{CJK}])(?:{'|'.join(word for word in _CHINESE_WORDS if len(word) > 1)}))"
    rf"|(?P<numeral>[{_NUMERALS}两十][{_NUMERALS}两十百千万]*+)|(?P<character>[{CJK}])|(?P<mark>[,:=])"
)
# A number and its unit: "30s", "$1,200", "v2.1" or "3rd".
_QUANTITY = re.compile(r"[$v]?(\d[\d.,:/-]*+)(?:st|nd|rd|th)?([a-z]{0,7})")
_DATE = re.compile(r"\d{4}[-/]\d\d?[-/]\d\d?|\d\d?:\d\d")
# "#12", "ADR-7", "P1" or a commit hash.
_REFERENCE = re.compile(r"#\d+|[A-Z][A-Za-z-]*-\d+|P\d|(?=[a-f]*\d)[0-9a-f]{7,40}")
# The ending of "organise" or "organisation", which is given its American spelling.
_BRITISH_ENDING = re.compile(r"(?<=\w{4})is(e[sdr]?|ing|ations?)$")
# Phrases that are replaced before a sentence is split, so that they compare as single words.
_REWRITES = [
    (re.compile(phrase, re.IGNORECASE), replacement)
    for phrase, replacement in [
        (r"\b(?:can|won|shan)['’]t\b|n['’]t\b", " not"),
        (r"\btakes? place\b", "happen"),
        (r"\bpull request", "pr"),
        (r"\b(?:make sure|at all|at the moment|from now on)\b", ""),
        (r"\bthe second\b", "the 2"),
        ("每(?=周|星期)", "每 "),
        ("有一个", "有1个"),
    ]
]


def split_words(sentence: str) -> tuple[Word, ...]:
    """Return the words of a sentence that is in Unicode's form NFKC."""
    for phrase, replacement in _REWRITES:
        sentence = phrase.sub(replacement, sentence)
    words: list[Word] = []
    for token in _TOKEN.finditer(sentence):
        text = token[token.lastgroup or 0]
        if token.lastgroup == "code":
            found = _code(text)
        elif token.lastgroup == "numeral":
            found = (Word(Kind.NUMBER, _numeral(text)),)
        else:
            found = _classify(text, bool(words) and words[-1].text != ":")
        if found and found[0].kind == Kind.NUMBER and words and words[-1].text in _NUMBERED:
            found = (Word(Kind.REFERENCE, found[0].text), *found[1:])
        words += found
    return tuple(words)


def texts_of(entries: str) -> frozenset[str]:
    """Return the `Word.text` of each entry of a list such as those in `vocabulary`."""
    return frozenset(word.text for group in _groups(entries) for word in _classify(group[0], False))


def _code(text: str) -> tuple[Word, ...]:
    """Return the words of a code span. A plain number or value counts as if it had no backticks."""
    if text.isalnum() or _QUANTITY.fullmatch(text):
        words = _classify(text, False)
        if len(words) == 1 and words[0].kind == Kind.PLAIN:
            return (Word(Kind.CODE, words[0].text),)
        return words
    return (Word(Kind.CODE, "_".join(text.casefold().split())),)


def _numeral(text: str) -> str:
    """Convert a Chinese numeral to digits."""
    total = digits = 0
    for character in text.replace("两", "二"):
        if character in _NUMERALS:
            digits = digits * 10 + _NUMERALS.index(character)
        elif character == "万":
            total, digits = (total + digits) * 10_000, 0
        else:
            total, digits = total + (digits or 1) * 10 ** ("十百千".index(character) + 1), 0
    return str(total + digits)


@lru_cache(maxsize=65_536)
def _classify(text: str, is_inside_sentence: bool) -> tuple[Word, ...]:
    """Return the words that one token stands for: "30s" gives two. A capital makes a name only inside a sentence."""
    lower = text.casefold()
    if text == "May" and is_inside_sentence:
        return (Word(Kind.DATE, lower),)
    # "US", and the "A" of "plan A", are names and not fillers.
    if lower in _BY_SPELLING and not (text == "US" or (len(text) == 1 and text in "ADMST" and is_inside_sentence)):
        return _BY_SPELLING[lower]
    if _DATE.match(lower):
        return (Word(Kind.DATE, lower.lstrip("0")),)
    if _REFERENCE.fullmatch(text) and not text.isdigit():
        return (Word(Kind.REFERENCE, lower.lstrip("#")),)
    if quantity := _QUANTITY.fullmatch(lower):
        return (
            Word(Kind.NUMBER, quantity[1].replace(",", "")),
            *(_classify(quantity[2], False) if quantity[2] else ()),
        )
    parts = text.split("-")
    if len(parts) > 1 and all(part.isalpha() or part.isdigit() for part in parts) and not parts[-1].isdigit():
        return tuple(word for part in parts for word in _classify(part, is_inside_sentence))
    if not text.isalpha():
        return (Word(Kind.CODE, lower),)
    stem = _stem(_BRITISH_ENDING.sub(r"iz\1", lower))
    is_name = is_inside_sentence and text != lower
    if stem in _BY_STEM:
        meaning = _BY_STEM[stem]
        if is_name and meaning[0].kind == Kind.PLAIN and not text.isupper():
            return (Word(Kind.NAME, meaning[0].text),)
        return meaning
    if re.match(f"[{CJK}]", text):
        return (Word(Kind.CHARACTER, text),)
    return (Word(Kind.NAME if is_name else Kind.PLAIN, stem),)


_NUMBERED = texts_of(vocabulary.NUMBERED)
