"""Turns text into search terms. PostgreSQL's own parser would treat a whole Chinese sentence as one word."""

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
_STOP_WORDS = "a an and are as at be by for from in is it of on or that the this to was were with"


def text_terms(text: str) -> list[str]:
    """Return the terms to index for a text: word stems, and for CJK text each character and each adjacent pair."""
    if text.isascii():
        return list(map(_stem, _ASCII_WORD.findall(text.lower())))
    terms = []
    for token in _TOKEN.finditer(_normalized(text)):
        run = token.group()
        terms += [*run, *_pairs(run)] if token.group(1) else [_stem(run)]
    return terms


def query_terms(query: str) -> list[str]:
    """Return the distinct terms to look up for a query: word stems, and adjacent pairs or lone characters of CJK.

    Stop words such as "the" are slow to look up and hardly change a score, so they are used only if there is no other.
    """
    terms = []
    for token in _TOKEN.finditer(_normalized(query)):
        run = token.group()
        terms += (_pairs(run) or [run]) if token.group(1) else [_stem(run)]
    stop_words = _STOP_WORDS.split()
    return list(dict.fromkeys([term for term in terms if term not in stop_words] or terms))


def mark_matches(text: str, query: str) -> list[tuple[str, bool]]:
    """Split `text` into (piece, whether it matches a term of the query), for highlighting."""
    wanted = set(query_terms(query))
    hits: set[int] = set()
    for token in _TOKEN.finditer(text):
        start, end = token.span()
        characters_and_pairs = ((i, i + n) for i in range(start, end) for n in (1, 2) if i + n <= end)
        for left, right in characters_and_pairs if token.group(1) else [(start, end)]:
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
