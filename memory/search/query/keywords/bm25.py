"""The BM25 formula, with the statistics of one version."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from memory.ledger.read.views import View
from memory.search.index.postings import Events
from memory.search.index.queries import IndexState
from memory.search.query import queries

Numbers = NDArray[np.int64]
Scores = NDArray[np.float64]

# BM25's k1 and b, at their usual values.
SATURATION, _LENGTH_WEIGHT = 1.2, 0.75
GRAIN = 2.0**-24
"""Weights are rounded to multiples of this, so that their sum is the same in any order."""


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
        passages, terms, numbers = queries.visible_totals(view, index.tokenizer.version)
        return cls(passages, terms, np.array(numbers, np.int64))

    def frequency(self, log: Events) -> int:
        """Return the document frequency of a posting log's term: the number of live, visible passages that have it."""
        counted = log["live"] if self.numbers is None else log["live"][np.isin(log["number"], self.numbers)]
        return min(max(int(counted.sum()), 0), self.passages)

    def rarity(self, frequency: int) -> float:
        """Return the inverse document frequency."""
        return math.log(1 + (self.passages - frequency + 0.5) / (frequency + 0.5))

    def weights(self, entries: Events, rarity: float) -> Scores:
        """Return the BM25 weight of each entry of a posting log, as a multiple of `GRAIN`."""
        mean_length = self.terms / self.passages if self.terms else 1.0
        damping = SATURATION * (1 - _LENGTH_WEIGHT) + entries["length"] * (SATURATION * _LENGTH_WEIGHT / mean_length)
        weights: Scores = np.ceil(rarity * (SATURATION + 1) / GRAIN * entries["times"] / (entries["times"] + damping))
        return weights
