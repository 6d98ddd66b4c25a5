"""Computes the keyword score of every passage at one version."""

from collections.abc import Sequence

import numpy as np

from memory.ledger.read.views import View
from memory.search.index.labels import NAME_PREFIX, OTHER_PREFIX
from memory.search.index.postings import events_in, unstored_events
from memory.search.query.keywords.bm25 import GRAIN, Corpus, Numbers, Scores
from memory.search.query.keywords.keyword_query import KeywordQuery
from memory.search.query.keywords.label_scores import LabelScores
from memory.search.query.keywords.matches import PREFIXES, Matches, Postings, entries_of


class KeywordScores:
    """The keyword score of every passage at the view's version, looked up by the id (`number`) of its occurrence.

    BM25 is multiplied by the square root of the share of the query's terms that a passage has. Plain BM25 would often
    put a short passage with a few of the terms above the one that has them all.

    A task's `own` passages, each with an id for its memory, are scored by the view's statistics, and have negative ids.
    With `ever`, passages that had been removed by that version are scored too, and labels are not.
    """

    def __init__(
        self,
        view: View,
        corpus: Corpus,
        query: KeywordQuery,
        *,
        with_deleted: bool,
        own: Sequence[tuple[int, str]] = (),
        ever: bool = False,
    ) -> None:
        with_labels = query.tokenizer.has_labels and not ever
        wanted = [prefix + spelling for prefix in (PREFIXES if with_labels else [""]) for spelling in query.spellings]
        logs = events_in(view.ref, query.tokenizer, view.version, wanted)
        if ever:
            gains = {term: log.compress(log["contained"] > 0) for term, log in logs.items()}
            logs = {term: log for term, log in gains.items() if len(log)}
        postings = Postings(logs, unstored_events(own, query.tokenizer, wanted), corpus, with_deleted=with_deleted)
        # Keep one extra zero cell. Higher occurrence ids are clamped to it, and so score 0.
        self._spare = max((int(log["number"].max()) for log in logs.values()), default=-1) + 1
        size, self._terms = self._spare + 1 + len(own), max(len(query.terms), 1)
        self._sums, self._counts = np.zeros(size), np.zeros(size, np.int16)
        in_bodies = [postings.matches(term) for term in query.terms]
        self._add_terms(in_bodies, corpus)
        in_names, elsewhere = (
            [postings.matches(term, prefix) for term in query.terms] if with_labels else []
            for prefix in (NAME_PREFIX, OTHER_PREFIX)
        )
        if any(in_names) or any(elsewhere):
            LabelScores(in_names, elsewhere).add_to(self._sums, self._counts, in_bodies, self._most_terms(corpus))
        if query.required:
            eligible = postings.memories_with_all(query.required)
            for entries in entries_of(in_bodies + in_names + elsewhere):
                self._counts[entries["number"][~np.isin(entries["memory"], eligible)]] = 0
        self._matching = np.flatnonzero(self._counts[: self._spare] > 0)

    def _add_terms(self, in_bodies: list[list[Matches]], corpus: Corpus) -> None:
        """Add each term's weight to the passages that have it. Only the first spelling that a passage has counts."""
        for spellings in in_bodies:
            counted = np.array([], np.int64)
            for matches in spellings:
                numbers, weights = matches.numbers, corpus.weights(matches.entries, matches.rarity)
                if len(counted):
                    numbers, weights = numbers[is_new := ~np.isin(numbers, counted)], weights[is_new]
                # Unlike `np.add.at`, `+=` adds only once to a cell whose index is repeated.
                self._sums[numbers] += weights
                self._counts[numbers] += 1
                counted = np.concatenate([counted, numbers])

    def _most_terms(self, corpus: Corpus) -> int:
        """Return the largest number of the query's terms that one visible passage has."""
        counts = self._counts
        if corpus.numbers is not None:
            counts = np.concatenate([counts[corpus.numbers.clip(max=self._spare)], counts[self._spare :]])
        return int(counts.max())

    @property
    def matches(self) -> int:
        return len(self._matching)

    def of(self, numbers: Numbers) -> Scores:
        scores: Scores = self._sums.take(np.minimum(numbers, self._spare)) * GRAIN * self._completeness(numbers)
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
        """Return, for each occurrence, the square root of the share of the query's terms that it has."""
        return np.sqrt(self._counts.take(np.minimum(numbers, self._spare)) / self._terms)
