"""Turns texts and queries into the terms of the keyword index.

The index has each word's exact term. If folding changes the word, it also has the folded term, marked with a tilde:
"Café" gives "café" and "~cafe". A search can so tell an exact match from a folded one.

Stored indexes depend on these terms. To change them for any text, add a version in `memory/text/tokenizer.py`.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from itertools import chain
from operator import add
from typing import NamedTuple

import Stemmer

from memory.text.words.characters import fold, lower, normalize
from memory.text.words.splitting import (
    ASCII_COMPOUND,
    COMPOUND_OR_RUN,
    LONGEST_WORD,
    WORD_OF_COMPOUND,
    Use,
    clusters_of,
    joined_words,
    parts_of,
    pieces_of,
)

STOP_WORDS = frozenset("a an and are as at be by for from in is it of on or that the this to was were with".split())  # noqa: SIM905
_FOLDED_MARK = "~"
_LONGEST_TERM_BYTES = 192
_CACHED_WORDS, _MOST_CACHED_TERMS = 65_536, 12


class QueryTerm(NamedTuple):
    """One word of a query, with the terms of the index that match it."""

    exact: str
    variants: tuple[str, ...] = ()
    """The terms that match it only after folding, such as without accents. They count for less."""

    @classmethod
    def of(cls, exact: str, folded: str) -> "QueryTerm":
        return cls(exact, (_FOLDED_MARK + folded,) if folded == exact else (folded, _FOLDED_MARK + folded))

    @property
    def spellings(self) -> tuple[str, ...]:
        """All the terms of the index that match it, the exact one first."""
        return self.exact, *self.variants


def index_terms(text: str) -> list[str]:
    """Return the terms to index for a text, with repeats."""
    return list(chain.from_iterable(map(_TERMS.__getitem__, text.split())))


def search_terms(query: str) -> list[QueryTerm]:
    """Return the distinct terms to look up for a query.

    Stop words such as "the" are slow to look up and hardly change a score, so they are used only if there is no other.
    """
    terms: list[QueryTerm] = []
    for compound, run in COMPOUND_OR_RUN.findall(normalize(query)):
        if compound:
            pieces = (piece for piece in pieces_of(compound) if piece.use is Use.INDEX_AND_QUERY)
            terms += [QueryTerm.of(*exact_and_folded(piece.text)) for piece in pieces]
        else:
            terms += [QueryTerm.of(pair, fold(pair)) for pair in pairs_of(clusters_of(run)) or [run]]
    return list(dict.fromkeys([term for term in terms if term.exact not in STOP_WORDS] or terms))


def matching_spans(text: str, terms: Iterable[QueryTerm]) -> Iterator[tuple[int, int]]:
    """Yield the start and the end of each stretch of a normalized text that matches one of the terms."""
    wanted = {spelling for term in terms for spelling in term.spellings}
    for match in COMPOUND_OR_RUN.finditer(text):
        compound, run = match.groups()
        start = match.start()
        if run:
            clusters = clusters_of(run)
            for cluster, following in zip(clusters, [*clusters[1:], ""], strict=True):
                for stretch in (cluster, cluster + following):
                    if _FOLDED_MARK + fold(stretch) in wanted:
                        yield start, start + len(stretch)
                start += len(cluster)
        elif not wanted.isdisjoint(_COMPOUND_TERMS[compound]):
            for piece in pieces_of(compound):
                if not wanted.isdisjoint(_word_terms(piece.text)):
                    yield start + piece.start, start + piece.end


def exact_and_folded(word: str) -> tuple[str, str]:
    """Return the exact term and the folded term of a normalized word."""
    word = lower(word)
    exact = stem(word)
    return exact, exact if word.isascii() else stem(fold(word)) or exact


def stem(word: str) -> str:
    """Return the English stem of a lower-case word. A very long word is cut short."""
    return _stem(word[:LONGEST_WORD])


@lru_cache(maxsize=_CACHED_WORDS)
def _stem(word: str) -> str:
    # A stemmer keeps state while it works, so threads can't share one.
    return str(Stemmer.Stemmer("english", 0).stemWord(word.encode()[:_LONGEST_TERM_BYTES].decode(errors="ignore")))


def pairs_of(clusters: list[str]) -> list[str]:
    return list(map(add, clusters, clusters[1:]))


def _word_terms(word: str) -> list[str]:
    if word.isascii():
        return [stem(word.lower())]
    exact, folded = exact_and_folded(word)
    return [exact] if folded == exact else [exact, _FOLDED_MARK + folded]


def _run_terms(run: str) -> list[str]:
    clusters = clusters_of(run)
    terms = clusters + pairs_of(clusters)
    if fold(run) != run:
        terms += [_FOLDED_MARK + folded for term in terms if (folded := fold(term)) != term]
    return terms


def _terms_of(chunk: str) -> list[str]:
    """Return the terms of a text without white space."""
    if chunk.isascii():
        found = [(compound, "") for compound in ((chunk,) if chunk.isalnum() else ASCII_COMPOUND.findall(chunk))]
    else:
        found = COMPOUND_OR_RUN.findall(normalize(chunk))
    terms: list[str] = []
    for compound, run in found:
        terms += _COMPOUND_TERMS[compound] if compound else _run_terms(run)
    return terms


def _compound_terms(compound: str) -> list[str]:
    """Return the terms of all the `pieces_of` a compound. Its words are usually in the cache."""
    words = WORD_OF_COMPOUND.findall(compound)
    if len(words) == 1:
        terms, pieces = _word_terms(compound), parts_of(compound)
    else:
        terms, pieces = [term for word in words for term in _COMPOUND_TERMS[word]], joined_words(compound)
    for piece in pieces:
        terms += _word_terms(piece.text)
    return terms


class _Cache(dict[str, tuple[str, ...]]):
    """A cache from short texts to their terms. Unlike `lru_cache`, it does not keep long texts."""

    def __init__(self, find_terms: Callable[[str], list[str]]) -> None:
        self._find_terms = find_terms

    def __missing__(self, text: str) -> tuple[str, ...]:
        terms = tuple(self._find_terms(text))
        if len(self) >= _CACHED_WORDS:
            self.clear()
        if len(terms) <= _MOST_CACHED_TERMS and len(text) <= LONGEST_WORD:
            self[text] = terms
        return terms


_TERMS, _COMPOUND_TERMS = _Cache(_terms_of), _Cache(_compound_terms)
