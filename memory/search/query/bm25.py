"""Computes BM25 scores from the texts and the statistics of one version."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memory.ledger.read.views import View
from memory.search.index.labels import NAME_PREFIX, OTHER_PREFIX
from memory.search.index.postings import Events, events_in, unstored_events
from memory.search.index.queries import IndexState
from memory.search.query import queries
from memory.search.query.keyword_query import KeywordQuery
from memory.text.tokenizer import QueryTerm

Numbers = NDArray[np.int64]
Scores = NDArray[np.float64]

# BM25's k1 and b, at their usual values.
_SATURATION, _LENGTH_WEIGHT = 1.2, 0.75
# Weights are rounded to multiples of this, so that sums are exact in any order.
_GRAIN = 2.0**-24
# So low that a variant in a short passage stays below the exact spelling in a long one.
_VARIANT_SHARE = 0.25
# What a term in a label is worth, where one mention in a passage of average length is worth 1. The second is for a
# query that has all of the file's name, and is as much as any number of mentions.
_IN_LABEL, _IN_WHOLE_NAME = 0.3, _SATURATION + 1
# A query quotes a passage if the passage has at least this many of the query's terms, and at least this share of them.
_QUOTED_TERMS, _QUOTED_SHARE = 5, 0.75
# A label that does not count for such a query keeps this share of its own score, so that its memory is still found.
_UNUSED_LABEL_SHARE = 0.125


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
        """Return the BM25 weight of each entry of a posting log, as a multiple of `_GRAIN`."""
        mean_length = self.terms / self.passages if self.terms else 1.0
        damping = _SATURATION * (1 - _LENGTH_WEIGHT) + entries["length"] * (_SATURATION * _LENGTH_WEIGHT / mean_length)
        weights: Scores = np.ceil(rarity * (_SATURATION + 1) / _GRAIN * entries["times"] / (entries["times"] + damping))
        return weights


class _Matches(NamedTuple):
    """The occurrences that have one spelling of a query's term."""

    entries: Events
    """An entry of the posting log for each of them. One that was deleted and revived has several, which are alike."""
    rarity: float
    """The term's inverse document frequency, or a part of it if the spelling is a variant."""

    @property
    def numbers(self) -> Numbers:
        return self.entries["number"].astype(np.int64)


class _Postings:
    """The posting logs of a query's terms at one version."""

    def __init__(self, logs: dict[str, Events], own: dict[str, Events], corpus: Corpus, sign: str) -> None:
        self._frequencies = {term: corpus.frequency(log) for term, log in logs.items()}
        self._corpus, self._present = corpus, {term: _present(log, sign) for term, log in logs.items()}
        self._own = own

    def matches(self, term: QueryTerm, prefix: str = "") -> list[_Matches]:
        """Return the matches of each of the term's spellings, the exact one first. With a prefix, in labels."""
        spellings = [term.exact, *term.variants]
        # A word that is common in bodies is no more telling in a name.
        frequency = max(self._frequencies.get(start + spelling, 0) for spelling in spellings for start in {"", prefix})
        rarity = self._corpus.rarity(frequency)
        has_exact = any(self._frequencies.get(start + term.exact) for start in ("", NAME_PREFIX, OTHER_PREFIX))
        has_exact |= any(start + term.exact in self._own for start in ("", NAME_PREFIX, OTHER_PREFIX))
        return [
            _Matches(
                logs[prefix + spelling], rarity * _VARIANT_SHARE if has_exact and spelling != term.exact else rarity
            )
            for spelling in spellings
            for logs in (self._present, self._own)
            if prefix + spelling in logs
        ]


def _present(log: Events, sign: str) -> Events:
    """Return the log's entries about the occurrences that still have the term at its end. `sign` names the column."""
    numbers, signs = log["number"], log[sign]
    if (signs > 0).all():
        return log
    balance = np.zeros(numbers.max() + 1, np.int16)
    np.add.at(balance, numbers, signs.astype(np.int16))
    return log.compress(balance[numbers] > 0)


class KeywordScores:
    """The keyword score of every passage at the view's version, looked up by the id (`number`) of its occurrence.

    BM25 is multiplied by the square root of the share of the query's terms that a passage has. Plain BM25 would often
    put a short passage with a few of the terms above the one that has them all. The terms in a memory's label count for
    the label itself, and for each of that memory's passages that has any term.

    A query that quotes a passage may name another file only because the passage links to it. So for such a query a
    label counts only if it has all the terms, or if it and a passage together have more than the quoted passage has.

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
        prefixes = ["", NAME_PREFIX, OTHER_PREFIX] if with_labels else [""]
        wanted = [prefix + spelling for prefix in prefixes for spelling in query.spellings]
        logs = events_in(view.ref, query.tokenizer, view.version, wanted)
        if ever:
            gains = {term: log.compress(log["contained"] > 0) for term, log in logs.items()}
            logs = {term: log for term, log in gains.items() if len(log)}
        postings = _Postings(
            logs, unstored_events(own, query.tokenizer), corpus, "contained" if with_deleted else "live"
        )
        # Keep one extra zero cell. Higher occurrence ids are clamped to it, and so score 0.
        self._spare = max((int(log["number"].max()) for log in logs.values()), default=-1) + 1
        size, self._terms = self._spare + 1 + len(own), max(len(query.terms), 1)
        self._sums, self._counts = np.zeros(size), np.zeros(size, np.int16)
        in_bodies = [postings.matches(term) for term in query.terms]
        self._add_terms(in_bodies, corpus)
        if with_labels:
            in_names = [postings.matches(term, NAME_PREFIX) for term in query.terms]
            in_labels = [postings.matches(term, OTHER_PREFIX) for term in query.terms]
            if any(in_names) or any(in_labels):
                self._add_labels(in_bodies, in_names, in_labels, quoted=self._count_quoted_terms(corpus))
            if query.required:
                with_each = (_memories(*(postings.matches(t, prefix) for prefix in prefixes)) for t in query.required)
                self._keep_only(reduce(np.intersect1d, with_each), [*in_bodies, *in_names, *in_labels])
        self._matching = np.flatnonzero(self._counts[: self._spare] > 0)

    def _add_terms(self, in_bodies: list[list[_Matches]], corpus: Corpus) -> None:
        for spellings in in_bodies:
            counted = np.array([], np.int64)
            for matches in spellings:
                numbers, weights = matches.numbers, corpus.weights(matches.entries, matches.rarity)
                if len(counted):
                    numbers, weights = numbers[is_new := ~np.isin(numbers, counted)], weights[is_new]
                # Unlike `np.add.at`, this adds once for a number that is repeated.
                self._sums[numbers] += weights
                self._counts[numbers] += 1
                counted = np.concatenate([counted, numbers])

    def _count_quoted_terms(self, corpus: Corpus) -> int:
        """Return the most terms that one visible passage has, or 0 if those are too few for a quotation."""
        counts = self._counts
        if corpus.numbers is not None:
            counts = np.concatenate([counts[corpus.numbers.clip(max=self._spare)], counts[self._spare :]])
        most = int(counts.max())
        return most if most >= max(_QUOTED_TERMS, _QUOTED_SHARE * self._terms) else 0

    def _add_labels(
        self,
        in_bodies: list[list[_Matches]],
        in_names: list[list[_Matches]],
        in_labels: list[list[_Matches]],
        *,
        quoted: int,
    ) -> None:
        entries = np.concatenate([matches.entries for spellings in in_names + in_labels for matches in spellings])
        # Each memory has one label, and the arrays below have a cell for each of these memories.
        memories, first = np.unique(entries["memory"], return_index=True)
        sums, counts = np.zeros(len(memories)), np.zeros(len(memories), np.int16)
        passages = np.concatenate([entries[first], *(m.entries for spellings in in_bodies for m in spellings)])
        passages = passages.compress(np.isin(passages["memory"], memories))
        numbers = passages["number"]
        without_label = self._counts[numbers]
        worth = _IN_LABEL + (_IN_WHOLE_NAME - _IN_LABEL) * _shares_of_names(in_names, memories)
        for bodies, names, labels in zip(in_bodies, in_names, in_labels, strict=True):
            weights = np.zeros(len(memories))
            for matches in names + labels:
                cells = memories.searchsorted(matches.entries["memory"])
                weights[cells] = np.maximum(weights[cells], matches.rarity * worth[cells])
            sums += np.ceil(weights / _GRAIN)
            counts += weights > 0
            if bodies and weights.any():
                # A term that is in both a passage and its label counts once.
                both = np.concatenate([matches.entries for matches in bodies])
                self._counts[both["number"][np.isin(both["memory"], memories[weights > 0])]] -= 1
        cells = memories.searchsorted(passages["memory"])
        with_label = self._counts[numbers] + counts[cells]
        uses_label = (with_label > quoted) | (counts[cells] == self._terms)
        is_label = without_label == 0
        self._sums[numbers] += sums[cells] * np.where(uses_label, 1, is_label * _UNUSED_LABEL_SHARE)
        self._counts[numbers] = np.where(uses_label | is_label, with_label, without_label)

    def _keep_only(self, memories: Numbers, everything: list[list[_Matches]]) -> None:
        """Set the scores of all other memories' passages to 0."""
        for matches in (matches for spellings in everything for matches in spellings):
            self._counts[matches.numbers[~np.isin(matches.entries["memory"], memories)]] = 0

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
        return np.sqrt(self._counts.take(np.minimum(numbers, self._spare)) / self._terms)


def _shares_of_names(in_names: list[list[_Matches]], memories: Numbers) -> Scores:
    """Return, for each of these sorted memories, the share of its file name's terms that the query has."""
    matched, lengths = np.zeros(len(memories)), np.ones(len(memories))
    for spellings in filter(None, in_names):
        entries = np.concatenate([matches.entries for matches in spellings])
        cells = memories.searchsorted(entries["memory"])
        matched[cells] += 1
        lengths[cells] = entries["length"].clip(1)
    return (matched / lengths).clip(max=1)


def _memories(*places: list[_Matches]) -> Numbers:
    """Return the id of the memory of each match."""
    return np.concatenate(
        [np.array([], np.int64), *(matches.entries["memory"] for place in places for matches in place)]
    )
