"""Turning text into search terms. PostgreSQL's own parser takes a Chinese sentence for one word."""

import re
import unicodedata
from functools import lru_cache
from itertools import groupby, pairwise

import Stemmer

# Han, kana and Hangul: scripts that are searched and compared by character.
CJK = "\u3005\u3007\u3040-\u30fa\u30fc-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U000323af"
_TOKEN = re.compile(f"([{CJK}]+)|[^\\W_{CJK}]+")
_LONGEST_WORD = 64
_ASCII_WORD = re.compile("[a-z0-9]+")
_FILLER_WORDS = "a an and are as at be by for from in is it of on or that the this to was were with"


def text_terms(text: str) -> list[str]:
    """Stems, and for CJK every character and every pair of neighbours."""
    if text.isascii():
        return list(map(_stem, _ASCII_WORD.findall(text.lower())))
    terms = []
    for token in _TOKEN.finditer(_normalized(text)):
        run = token.group()
        terms += [*run, *_pairs(run)] if token.group(1) else [_stem(run)]
    return terms


def query_terms(query: str) -> list[str]:
    """As `text_terms`, once each; a CJK character counts alone only where it stands alone.

    Words such as "the" are the dearest to look up and hardly move a score, so they count only if there is no other.
    """
    terms = []
    for token in _TOKEN.finditer(_normalized(query)):
        run = token.group()
        terms += (_pairs(run) or [run]) if token.group(1) else [_stem(run)]
    fillers = _FILLER_WORDS.split()
    return list(dict.fromkeys([term for term in terms if term not in fillers] or terms))


def mark_matches(text: str, query: str) -> list[tuple[str, bool]]:
    """`text` in pieces, each with whether it matches a term of the query."""
    wanted = set(query_terms(query))
    hits: set[int] = set()
    for token in _TOKEN.finditer(text):
        start, end = token.span()
        spans = (
            [(i, i + n) for i in range(start, end) for n in (1, 2) if i + n <= end]
            if token.group(1)
            else [(start, end)]
        )
        for left, right in spans:
            if wanted.intersection(query_terms(text[left:right])):
                hits.update(range(left, right))
    runs = groupby(enumerate(text), key=lambda item: item[0] in hits)
    return [("".join(character for _, character in run), hit) for hit, run in runs]


def _normalized(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _pairs(run: str) -> list[str]:
    return [first + second for first, second in pairwise(run)]


@lru_cache(maxsize=65_536)
def _stem(word: str) -> str:
    # A stemmer keeps state while it works, so threads can't share one.
    return str(Stemmer.Stemmer("english", 0).stemWord(word[:_LONGEST_WORD]))
