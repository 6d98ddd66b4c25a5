"""Finds the quoted phrases of a query, and tests whether a text has one."""

import re
from functools import lru_cache

from memory.text.words.characters import fold, lower, normalize
from memory.text.words.search_terms import STOP_WORDS, QueryTerm, stem
from memory.text.words.splitting import CLUSTER, WORD_OR_CLUSTER

_QUOTED = re.compile(
    # A straight quote directly after a digit or a Latin letter opens nothing: it is an inch mark, or a stray one.
    r'(?<![0-9A-Za-z])["＂“”]([^"＂“”„]*+)["＂“”]|„([^"“”„]*+)["“”]'
    r"|«([^«»]*+)»|»([^«»\s][^«»]*+)«|「([^「」]*+)」|『([^『』]*+)』|｢([^｢｣]*+)｣|〝([^〝〞〟]*+)[〞〟]"
)
# Characters other than ASCII, and the short stretches of ASCII between them.
_NOT_ASCII = re.compile(r"[^\x00-\x7f]++(?>[\x00-\x7f]{1,40}+[^\x00-\x7f]++)*+")
_LINK_TARGET = re.compile(r"\]\([^()\n]*+\)")
_BETWEEN_WORDS = r"[\W_]*?"
# Where a phrase has nothing between two characters, a text may have a line break or emphasis, but no full stop.
_WITHIN_A_RUN = r"[\s*_`~>\[\]]*+"
# The number of characters on each side that decide where a word starts and ends, as in "ASP.NET" and "C++".
_CONTEXT = 16


def quoted_phrases(query: str) -> list[str]:
    """Return the distinct phrases that a query has in quotation marks. A mark without a partner is ordinary text."""
    phrases = ("".join(groups).strip() for groups in _QUOTED.findall(query))
    return list(dict.fromkeys(filter(None, phrases)))


def has_phrase(text: str, phrase: str) -> bool:
    """Return whether a text has the phrase's words, whole and in order. They are folded, but not stemmed.

    White space, punctuation and Markdown between the words are ignored. A phrase without a word must occur as it is.
    """
    words, pattern = _parse(phrase)
    if not words:
        return phrase in text
    folded = _fold_text(text)
    return _has_words(folded, words, pattern) or (
        "](" in folded and _has_words(_LINK_TARGET.sub("] ", folded), words, pattern)
    )


def required_terms(phrase: str) -> list[QueryTerm]:
    """Return terms that every text with the phrase matches, by the exact term or a variant, in one passage or another.

    Stop words are left out if there is any other word.
    """
    terms = [word if CLUSTER.match(word) else stem(word) for word in _parse(phrase)[0]]
    without_stop_words = [term for term in terms if term not in STOP_WORDS]
    return [QueryTerm.of(term, term) for term in dict.fromkeys(without_stop_words or terms)]


def _fold_text(text: str) -> str:
    if text.isascii():
        return text.lower()
    # Most texts are ASCII but for a few characters, and folding only those is much faster.
    return _NOT_ASCII.sub(lambda run: fold(lower(normalize(run[0]))), text).lower()


@lru_cache(maxsize=64)
def _parse(phrase: str) -> tuple[list[str], re.Pattern[str]]:
    """Return a phrase's folded words, and a pattern that finds them in order, but maybe within longer words."""
    words, pattern, previous_end = list[str](), "", 0
    for word in WORD_OR_CLUSTER.finditer(_fold_text(phrase)):
        if words:
            is_same_run = word.start() == previous_end and CLUSTER.match(word[0]) and CLUSTER.match(words[-1])
            pattern += _WITHIN_A_RUN if is_same_run else _BETWEEN_WORDS
        words.append(word[0])
        pattern, previous_end = pattern + re.escape(word[0]), word.end()
        if word[0].isascii() and word[0].isalpha():
            # This only saves time, by ruling out most matches within a longer word.
            pattern += f"(?<![a-z]{word[0]})(?![a-z])"
    return words, re.compile(pattern)


def _has_words(folded: str, words: list[str], pattern: re.Pattern[str]) -> bool:
    position = 0
    while candidate := pattern.search(folded, position):
        start, end = candidate.span()
        left = max(0, start - _CONTEXT)
        nearby = WORD_OR_CLUSTER.finditer(folded[left : end + _CONTEXT])
        if [word[0] for word in nearby if start <= left + word.start() and left + word.end() <= end] == words:
            return True
        # The phrase can't start within a word, and trying each letter of a very long one would be slow.
        first_word = WORD_OR_CLUSTER.match(folded, start)
        position = first_word.end() if first_word else start + 1
    return False
