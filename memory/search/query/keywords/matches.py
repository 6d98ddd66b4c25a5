"""Looks up the passages and labels that have a query's terms at one version."""

from typing import NamedTuple

import numpy as np

from memory.search.index.labels import NAME_PREFIX, OTHER_PREFIX
from memory.search.index.postings import Events
from memory.search.query.keywords.bm25 import Corpus, Numbers
from memory.text.tokenizer import QueryTerm

PREFIXES = ("", NAME_PREFIX, OTHER_PREFIX)
"""The prefixes of the terms of bodies, of file names, and of the rest of labels."""
# What a variant is worth. This is so low that one in a short passage ranks below the exact term in a long one.
_VARIANT_SHARE = 0.25


class Matches(NamedTuple):
    """The occurrences that have one spelling of a query's term."""

    entries: Events
    """An entry of the posting log for each of them. One that was deleted and revived has several, which are alike."""
    rarity: float
    """The term's inverse document frequency, or a part of it if the spelling is a variant."""

    @property
    def numbers(self) -> Numbers:
        return self.entries["number"].astype(np.int64)


class Postings:
    """The posting logs of a query's terms at one version, and those of a task's own passages."""

    def __init__(self, logs: dict[str, Events], own: dict[str, Events], corpus: Corpus, *, with_deleted: bool) -> None:
        self._frequencies = {term: corpus.frequency(log) for term, log in logs.items()}
        self._present = {term: _present(log, "contained" if with_deleted else "live") for term, log in logs.items()}
        self._own, self._corpus = own, corpus

    def matches(self, term: QueryTerm, prefix: str = "") -> list[Matches]:
        """Return the matches of each of the term's spellings, the exact one first. With a prefix, in labels."""
        spellings = term.spellings
        # A word that is common in bodies counts as common in labels too.
        frequency = max(self._frequencies.get(start + spelling, 0) for spelling in spellings for start in ("", prefix))
        rarity = self._corpus.rarity(frequency)
        of_variants = rarity * _VARIANT_SHARE if self._occurs(term.exact) else rarity
        return [
            Matches(logs[prefix + spelling], rarity if spelling == term.exact else of_variants)
            for spelling in spellings
            for logs in (self._present, self._own)
            if prefix + spelling in logs
        ]

    def memories_with_all(self, terms: list[QueryTerm]) -> Numbers:
        """Return the ids of the memories that have each of the terms anywhere, in any spelling."""
        memories = np.unique(self._memories_with(terms[0]))
        for term in terms[1:]:
            if not len(memories):
                break
            memories = memories[np.isin(memories, self._memories_with(term))]
        return memories

    def _memories_with(self, term: QueryTerm) -> Numbers:
        ids = (matches.entries["memory"] for prefix in PREFIXES for matches in self.matches(term, prefix))
        return np.concatenate([np.array([], np.int64), *ids])

    def _occurs(self, spelling: str) -> bool:
        return any(self._frequencies.get(prefix + spelling) or prefix + spelling in self._own for prefix in PREFIXES)


def entries_of(by_term: list[list[Matches]]) -> list[Events]:
    return [matches.entries for spellings in by_term for matches in spellings]


def _present(log: Events, sign: str) -> Events:
    """Return the log's entries about the occurrences that still have the term at its end. `sign` names the column."""
    numbers, signs = log["number"], log[sign]
    if (signs > 0).all():
        return log
    balance = np.zeros(numbers.max() + 1, np.int16)
    np.add.at(balance, numbers, signs.astype(np.int16))
    return log.compress(balance[numbers] > 0)
