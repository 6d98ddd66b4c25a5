"""Adds the query's terms in a memory's path and field values to the scores of that memory's passages.

They count for the label itself, and for each of the memory's passages that has any term of the query.

A query that quotes a passage may name another file only because the passage links to it. So for such a query a label
counts only if it has all the terms, or if it and a passage together have more than the quoted passage has.
"""

import numpy as np
from numpy.typing import NDArray

from memory.search.query.keywords.bm25 import GRAIN, SATURATION, Numbers, Scores
from memory.search.query.keywords.matches import Matches, entries_of

Counts = NDArray[np.int16]

# What a term in a label is worth, where one mention in a passage of average length is worth 1. The second is for a
# query that has all of the file's name, and is as much as any number of mentions.
_IN_LABEL, _IN_WHOLE_NAME = 0.3, SATURATION + 1
# A query quotes a passage if the passage has at least this many of the query's terms, and at least this share of them.
_QUOTED_TERMS, _QUOTED_SHARE = 5, 0.75
# A label that does not count for such a query keeps this share of its own score, so that its memory is still found.
_UNUSED_LABEL_SHARE = 0.125


class LabelScores:
    """The labels that have a term of the query. Each argument has the matches of each of the query's terms."""

    def __init__(self, in_names: list[list[Matches]], elsewhere: list[list[Matches]]) -> None:
        entries = np.concatenate(entries_of(in_names + elsewhere))
        # Each memory has one label, and the arrays of this class have a cell for each of these memories.
        self._memories, first = np.unique(entries["memory"], return_index=True)
        self._labels = entries[first]
        worth = _IN_LABEL + (_IN_WHOLE_NAME - _IN_LABEL) * self._shares_of_names(in_names)
        self._sums, self._counts = np.zeros(len(first)), np.zeros(len(first), np.int16)
        self._memories_by_term: list[Numbers] = []
        # A query can have thousands of terms, so each touches only the cells of its own labels.
        weights = np.zeros(len(first))
        for names, others in zip(in_names, elsewhere, strict=True):
            with_term = np.array([], np.int64)
            for matches in names + others:
                cells = self._memories.searchsorted(matches.entries["memory"])
                weights[cells] = np.maximum(weights[cells], matches.rarity * worth[cells])
                with_term = np.concatenate([with_term, cells])
            # Unlike `np.add.at`, `+=` adds only once to a cell whose index is repeated.
            self._sums[with_term] += np.ceil(weights[with_term] / GRAIN)
            self._counts[with_term] += 1
            self._memories_by_term.append(self._memories[with_term])
            weights[with_term] = 0

    def add_to(self, sums: Scores, counts: Counts, in_bodies: list[list[Matches]], most_in_a_passage: int) -> None:
        """Add the labels' weights to `sums`, and their terms to `counts`, which have a cell for each occurrence."""
        entries = np.concatenate([self._labels, *entries_of(in_bodies)])
        entries = entries.compress(np.isin(entries["memory"], self._memories))
        numbers, cells = entries["number"], self._memories.searchsorted(entries["memory"])
        without_label = counts[numbers]
        # A term that is in both a passage and its label counts once.
        for spellings, memories in zip(in_bodies, self._memories_by_term, strict=True):
            if spellings and len(memories):
                with_term = np.concatenate(entries_of([spellings]))
                counts[with_term["number"][np.isin(with_term["memory"], memories)]] -= 1
        with_label, terms = counts[numbers] + self._counts[cells], len(in_bodies)
        # The number of terms in the passage that the query quotes, or 0 if it quotes none.
        quoted = most_in_a_passage if most_in_a_passage >= max(_QUOTED_TERMS, _QUOTED_SHARE * terms) else 0
        uses_label, is_label = (with_label > quoted) | (self._counts[cells] == terms), without_label == 0
        sums[numbers] += self._sums[cells] * np.where(uses_label, 1, is_label * _UNUSED_LABEL_SHARE)
        counts[numbers] = np.where(uses_label | is_label, with_label, without_label)

    def _shares_of_names(self, in_names: list[list[Matches]]) -> Scores:
        """Return, for each memory, the share of its file name's terms that the query has."""
        matched, lengths = np.zeros(len(self._memories)), np.ones(len(self._memories))
        for spellings in filter(None, in_names):
            entries = np.concatenate(entries_of([spellings]))
            cells = self._memories.searchsorted(entries["memory"])
            matched[cells] += 1
            lengths[cells] = entries["length"].clip(1)
        return (matched / lengths).clip(max=1)
