"""Computes BM25 scores from the texts and the statistics of one version."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from memory.ledger.read.views import View
from memory.search.index.postings import Events, events_in, unstored_events
from memory.search.index.queries import IndexState
from memory.search.query import queries

Numbers = NDArray[np.int64]
Scores = NDArray[np.float64]

# BM25's k1 and b, at their usual values.
_SATURATION, _LENGTH_WEIGHT = 1.2, 0.75
# Weights are rounded to multiples of this, so that sums are exact in any order, and cancelled entries leave 0.
_GRAIN = 2.0**-24


@dataclass(frozen=True)
class Corpus:
    """The statistics of the live text that a caller can see. Text outside a token's prefix must not affect a score."""

    passages: int
    terms: int
    numbers: Numbers | None = None
    """The ids of the visible occurrences, or None if all are visible."""

    @classmethod
    def of(cls, view: View, index: IndexState) -> "Corpus":
        if not view.visibility.restricted:
            return cls(index.passages, index.terms)
        passages, terms, numbers = queries.visible_totals(view)
        return cls(passages, terms, np.array(numbers, np.int64))


class KeywordScores:
    """The keyword score of every passage at the view's version, looked up by the id (`number`) of its occurrence.

    BM25 is multiplied by the square root of the share of the query's terms that a passage has. Plain BM25 would often
    put a short passage with a few of the terms above the one that has them all.

    A task's `own` passages are scored by the view's statistics, and have negative ids. With `ever`, passages that had
    been removed by that version are scored too.
    """

    def __init__(
        self,
        view: View,
        corpus: Corpus,
        terms: list[str],
        *,
        with_deleted: bool,
        own: Sequence[str] = (),
        ever: bool = False,
    ) -> None:
        logs = events_in(view.ref, view.version, terms)
        if ever:
            logs = {
                term: log.compress(log["contained"] > 0) for term, log in logs.items() if (log["contained"] > 0).any()
            }
        # Keep one extra zero cell. Higher occurrence ids are clamped to it, and so score 0.
        self._spare = max((int(log["number"].max()) for log in logs.values()), default=-1) + 1
        size, frequencies = self._spare + 1 + len(own), {term: _frequency(log, corpus) for term, log in logs.items()}
        self._sums, self._counts, self._terms = np.zeros(size), np.zeros(size, np.int16), max(len(terms), 1)
        for term, log in [*logs.items(), *unstored_events(own, terms).items()]:
            numbers, signs = (
                log["number"].astype(np.intp),
                log["contained" if with_deleted else "live"].astype(np.int16),
            )
            np.add.at(self._sums, numbers, _weights(log, frequencies.get(term, 0), corpus) * signs)
            np.add.at(self._counts, numbers, signs)
        self._matching = np.flatnonzero(self._counts[: self._spare] > 0)

    @property
    def matches(self) -> int:
        return len(self._matching)

    def of(self, numbers: Numbers) -> Scores:
        scores: Scores = self._sums.take(np.minimum(numbers, self._spare)) * _GRAIN * self._completeness(numbers)
        return scores

    def shares(self, numbers: Numbers) -> Scores:
        """Return the scores scaled from 0 to 1.

        The best passage gets 1 only if it has all the terms, so that one stray keyword does not outrank a vector match.
        """
        scores = self.of(numbers)
        if (best := scores.max(initial=0)) <= 0:
            return scores
        shares: Scores = scores / best * self._completeness(numbers[scores == best]).max()
        return shares

    def best(self, count: int) -> Numbers:
        """Return the ids of the `count` best occurrences, and of any that tie with the lowest of them."""
        if count >= self.matches:
            return self._matching
        scores = self.of(self._matching)
        return self._matching.compress(scores >= np.partition(scores, -count)[-count])

    def _completeness(self, numbers: Numbers) -> Scores:
        return np.sqrt(self._counts.take(np.minimum(numbers, self._spare)).clip(0) / self._terms)


def _frequency(log: Events, corpus: Corpus) -> int:
    """Return the term's document frequency: the number of live, visible passages that have it."""
    counted = log["live"] if corpus.numbers is None else log["live"][np.isin(log["number"], corpus.numbers)]
    return min(max(int(counted.sum()), 0), corpus.passages)


def _weights(log: Events, frequency: int, corpus: Corpus) -> Scores:
    """Return the BM25 weight of each entry of a term's posting log, as a multiple of `_GRAIN`."""
    rarity = math.log(1 + (corpus.passages - frequency + 0.5) / (frequency + 0.5))
    mean_length = corpus.terms / corpus.passages if corpus.terms else 1.0
    damping = _SATURATION * (1 - _LENGTH_WEIGHT) + log["length"] * (_SATURATION * _LENGTH_WEIGHT / mean_length)
    weights: Scores = np.ceil(rarity * (_SATURATION + 1) / _GRAIN * log["times"] / (log["times"] + damping))
    return weights
