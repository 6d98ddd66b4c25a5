"""The keyword index: for each term, a posting log of the passages that gained and lost it.

An entry of the log (an `EVENT`) is never changed. Adding up a term's entries to a version gives exactly the passages
that had it then, so the past needs no index of its own, and its scores can't drift. Each `PostingBlock` row packs many
entries, so that a common term costs a few reads and some array arithmetic, not a row for each passage.
"""

from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memory.ledger.models import Ref
from memory.search.index import queries
from memory.search.index.labels import NAME_PREFIX, is_label, parts_of
from memory.search.models import PostingBlock
from memory.text.tokenizer import Tokenizer

# `number` is the occurrence's id, `length` its number of terms, and `times` how often it has this term. The other
# columns are those of `PostingChange`. The index of tokenizer version 1 lacks `memory`.
_WITHOUT_MEMORY = np.dtype(
    [("version", "<i8"), ("number", "<i4"), ("length", "u1"), ("times", "u1"), ("contained", "i1"), ("live", "i1")]
)
EVENT = np.dtype([*_WITHOUT_MEMORY.descr, ("memory", "<i4")])
Events = NDArray[np.void]
_MOST_TERMS = 255
_BLOCKS_AT_ONCE = 500
# A large Chinese text has a million terms, and each costs the driver some hundred bytes while it is sent.
_TERMS_AT_ONCE = 20_000
_TERMS_IN_MEMORY, _WORDS_IN_MEMORY = 200_000, 100_000
# Among so few passages, words repeat too seldom for a cache of words to pay.
_FEW_PASSAGES = 200


def _stored_as(tokenizer: Tokenizer) -> np.dtype[np.void]:
    """Return the layout of an entry in this tokenizer's index."""
    return EVENT if tokenizer.has_labels else _WITHOUT_MEMORY


def _terms_by_part(passage: str, tokenizer: Tokenizer) -> Iterator[tuple[list[str], int]]:
    """Yield the terms and the length of each part of a passage. Only a label has more than one part."""
    for prefix, text in (parts_of(passage) if is_label(passage) else {"": passage}).items():
        terms = tokenizer.index_terms(text)
        terms = [prefix + term for term in terms] if prefix else terms
        # A name's length is the number of terms that a query needs to match all of it.
        yield terms, len(tokenizer.query_terms(text)) if prefix == NAME_PREFIX else len(terms)


class PostingChange(NamedTuple):
    """What happened to one occurrence at one version."""

    version: int
    number: int
    memory_id: int
    text: str
    contained: int
    """+1 if the memory's text gained the passage, -1 if it lost it, 0 if the memory was only deleted or revived."""
    live: int
    """Like `contained`, but a delete also counts as losing the passage, and a revival as gaining it."""


class TermIds(dict[str, bytes]):
    """A cache from a word to the packed ids of its terms, which consecutive steps can share.

    A word is a run of characters without white space.
    """

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer
        self.by_term: dict[str, int] = defaultdict(count().__next__)

    def __missing__(self, word: str) -> bytes:
        if len(self) >= _WORDS_IN_MEMORY:
            self.clear()
        self[word] = ids = self.of_terms(self.tokenizer.index_terms(word))
        return ids

    def of_terms(self, terms: Iterable[str]) -> bytes:
        return array("i", map(self.by_term.__getitem__, terms)).tobytes()


class NewPostings:
    """Collects new entries for the posting logs in memory, and saves them together."""

    def __init__(self, term_ids: TermIds) -> None:
        self._term_ids, self._tokenizer = term_ids, term_ids.tokenizer
        self._changes: list[tuple[int, ...]] = []
        # The ids of the terms of all the changes' passages, with repeats, and how many belong to each change.
        self._terms = array("i")
        self._spans: list[int] = []

    @property
    def is_full(self) -> bool:
        """Whether it has so many distinct terms that it should be saved before the next revision."""
        return len(self._term_ids.by_term) >= _TERMS_IN_MEMORY

    def add(self, change: PostingChange) -> int:
        """Add an entry to the posting log of each of the passage's terms. Return the passage's length in terms."""
        if len(self._changes) < _FEW_PASSAGES:
            ids = self._term_ids.of_terms(self._tokenizer.index_terms(change.text))
        else:
            # No term spans white space, and looking up a word is several times faster than finding its terms again.
            ids = b"".join(map(self._term_ids.__getitem__, change.text.split()))
        return self._append(change, ids, len(ids) // self._terms.itemsize)

    def add_label(self, change: PostingChange) -> None:
        """Add an entry to the posting log of each of a label's terms."""
        for terms, length in _terms_by_part(change.text, self._tokenizer):
            self._append(change, self._term_ids.of_terms(terms), length)

    def _append(self, change: PostingChange, term_ids: bytes, length: int) -> int:
        self._terms.frombytes(term_ids)
        self._spans.append(len(term_ids) // self._terms.itemsize)
        version, number, memory_id, _, contained, live = change
        length = min(length, _MOST_TERMS)
        self._changes.append((version, number, length, 0, contained, live, memory_id))
        return length

    def save(self, branch_id: int, *, block_id: int) -> None:
        """Append the entries to the stored posting logs. Blocks that fill up get `block_id`, a new positive id."""
        logs = self._by_term()
        while chunk := {term: events.tobytes() for term, events in islice(logs, _TERMS_AT_ONCE)}:
            since = min(version for version, *_ in self._changes)
            queries.append_postings(branch_id, self._tokenizer.version, chunk, block_id=block_id, since=since)

    def _by_term(self) -> Iterator[tuple[str, Events]]:
        """Yield each term that has entries, in order, with those entries."""
        if not self._terms:
            return
        # This is a copy, because the next step may be adding terms in another thread.
        terms = list(self._term_ids.by_term)
        events, bounds = self._events_by_term(len(terms))
        for term_id in sorted(np.diff(bounds).nonzero()[0].tolist(), key=terms.__getitem__):
            yield terms[term_id], events[bounds[term_id] : bounds[term_id + 1]]

    def _events_by_term(self, term_count: int) -> tuple[Events, list[int]]:
        """Return the entries in the order of their terms' ids, and the positions at which each term's start and end."""
        stored_as = _stored_as(self._tokenizer)
        changes = np.array(self._changes, EVENT)[list(stored_as.names or ())].astype(stored_as)
        # One number stands for a term and a change, so a single sort both groups the entries and counts the repeats.
        pairs = np.array(self._terms, np.int64) * len(changes) + np.arange(len(changes)).repeat(self._spans)
        pairs, times = np.unique(pairs, return_counts=True)
        events = changes.take(pairs % len(changes))
        events["times"] = times.clip(max=_MOST_TERMS)
        return events, pairs.searchsorted(np.arange(term_count + 1) * len(changes)).tolist()


def events_in(ref: Ref, tokenizer: Tokenizer, version: int, terms: Sequence[str]) -> dict[str, Events]:
    """Return a dict from each term to its posting log up to `version`. Terms with an empty log are left out."""
    parts = defaultdict(list)
    for last, rows in queries.posting_blocks(ref, tokenizer.version, version, terms):
        blocks = defaultdict(list)
        for term, block in rows:
            blocks[term].append(block)
        for term, packed in blocks.items():
            log = np.frombuffer(b"".join(packed), _stored_as(tokenizer))
            parts[term].append(log if (known := log["version"] <= last).all() else log.compress(known))
    joined = {term: logs[0] if len(logs) == 1 else np.concatenate(logs) for term, logs in parts.items()}
    return {term: log for term, log in joined.items() if len(log)}


def unstored_events(
    passages: Sequence[tuple[int, str]], tokenizer: Tokenizer, terms: Iterable[str]
) -> dict[str, Events]:
    """Return the posting logs of `terms` for passages outside the index, whose occurrence ids are -len(passages) to -1.

    Each passage comes with an id of its memory, which no memory in the index may have.
    """
    wanted, entries = set(terms), defaultdict(list)
    for number, (memory_id, text) in enumerate(passages, -len(passages)):
        for own_terms, length in _terms_by_part(text, tokenizer):
            for term, times in Counter(filter(wanted.__contains__, own_terms)).items():
                entries[term].append((0, number, min(length, _MOST_TERMS), min(times, _MOST_TERMS), 1, 1, memory_id))
    return {term: np.array(log, EVENT) for term, log in entries.items()}


def drop_events(branch_id: int, tokenizer: Tokenizer, numbers: Sequence[int]) -> None:
    """Remove from a branch's posting logs every entry about the occurrences with these ids.

    It reads the logs of all terms, so that it does not depend on the stemmer giving the same terms as before.
    """
    if not numbers:
        return
    dropped = np.zeros(max(numbers) + 2, bool)
    dropped[list(numbers)] = True
    blocks = PostingBlock.objects.filter(branch_id=branch_id, tokenizer=tokenizer.version)
    for term, block_id, block in blocks.values_list("term", "block_id", "events").iterator(_BLOCKS_AT_ONCE):
        events = np.frombuffer(block, _stored_as(tokenizer))
        if (gone := dropped.take(events["number"], mode="clip")).any():
            row = blocks.filter(term=term, block_id=block_id)
            if gone.all():
                row.delete()
            else:
                row.update(events=events[~gone].tobytes())
