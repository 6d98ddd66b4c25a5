"""The search terms of tokenizer version 1, which an index built by release 0.1.0 has. They must never change."""

import re
import unicodedata
from functools import lru_cache
from itertools import pairwise

import Stemmer

_CJK = "\u3005\u3007\u3040-\u30fa\u30fc-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U000323af"
_TOKEN = re.compile(f"([{_CJK}]+)|[^\\W_{_CJK}]+")
_LONGEST_WORD = 64
_STOP_WORDS = "a an and are as at be by for from in is it of on or that the this to was were with"


def text_terms(text: str) -> list[str]:
    """Return the terms to index for a text: word stems, and for CJK text each character and each adjacent pair."""
    terms = []
    for token in _TOKEN.finditer(_normalized(text)):
        run = token.group()
        terms += [*run, *_pairs(run)] if token.group(1) else [_stem(run)]
    return terms


def query_terms(query: str) -> list[str]:
    """Return the distinct terms to look up for a query. Stop words are used only if there is no other."""
    terms = []
    for token in _TOKEN.finditer(_normalized(query)):
        run = token.group()
        terms += (_pairs(run) or [run]) if token.group(1) else [_stem(run)]
    stop_words = _STOP_WORDS.split()
    return list(dict.fromkeys([term for term in terms if term not in stop_words] or terms))


def _normalized(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _pairs(run: str) -> list[str]:
    return [first + second for first, second in pairwise(run)]


@lru_cache(maxsize=65_536)
def _stem(word: str) -> str:
    # A stemmer keeps state while it works, so threads can't share one.
    return str(Stemmer.Stemmer("english", 0).stemWord(word[:_LONGEST_WORD]))
