"""The keyword index: for each term, a posting log of the passages that gained and lost it.

An entry of the log (an `EVENT`) is never changed. Adding up a term's entries to a version gives exactly the passages
that had it then, so the past needs no index of its own, and its scores can't drift. Each `PostingBlock` row packs many
entries, so that a common term costs a few reads and some array arithmetic, not a row for each passage.
"""

from array import array
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memory.ledger.models import Ref
from memory.ledger.progress import in_chunks
from memory.search.index import queries
from memory.search.models import PostingBlock
from memory.text.terms import text_terms

EVENT = np.dtype(
    [("version", "<i8"), ("number", "<i4"), ("length", "u1"), ("times", "u1"), ("contained", "i1"), ("live", "i1")]
)
Events = NDArray[np.void]
_MOST_TERMS = 255
_BLOCKS_AT_ONCE = 500
# A large Chinese text has a million terms, and each costs the driver some hundred bytes while it is sent.
_TERMS_AT_ONCE = 20_000
_TERMS_IN_MEMORY, _WORDS_IN_MEMORY = 200_000, 100_000
# Among so few passages, words repeat too seldom for a cache of words to pay.
_FEW_PASSAGES = 200


class PostingChange(NamedTuple):
    """What happened to one occurrence at one version."""

    version: int
    number: int
    text: str
    contained: int
    """+1 if the memory's text gained the passage, -1 if it lost it, 0 if the memory was only deleted or revived."""
    live: int
    """Like `contained`, but a delete also counts as losing the passage, and a revival as gaining it."""


class TermIds(dict[str, bytes]):
    """A cache from a word to the packed ids of its terms, which consecutive logs can share.

    A word is a run of characters without white space.
    """

    def __init__(self) -> None:
        self.by_term: dict[str, int] = defaultdict(count().__next__)

    def __missing__(self, word: str) -> bytes:
        if len(self) >= _WORDS_IN_MEMORY:
            self.clear()
        self[word] = ids = self.of_text(word)
        return ids

    def of_text(self, text: str) -> bytes:
        """Return the packed ids of a text's terms, without using the cache."""
        return array("i", map(self.by_term.__getitem__, text_terms(text))).tobytes()


class Log:
    """Collects new entries for the posting logs in memory, and saves them together."""

    def __init__(self, term_ids: TermIds) -> None:
        self._term_ids = term_ids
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
            ids = self._term_ids.of_text(change.text)
        else:
            # No term spans white space, and looking up a word is several times faster than finding its terms again.
            ids = b"".join(map(self._term_ids.__getitem__, change.text.split()))
        self._terms.frombytes(ids)
        self._spans.append(len(ids) // self._terms.itemsize)
        length = min(self._spans[-1], _MOST_TERMS)
        self._changes.append((change.version, change.number, length, 0, change.contained, change.live))
        return length

    def save(self, branch_id: int, *, block_id: int) -> None:
        """Append the entries to the stored posting logs. Rows that fill up get `block_id`, a new positive id."""
        if not self._terms:
            return
        # This is a copy, because the next log may be adding terms in another thread.
        terms = list(self._term_ids.by_term)
        events, bounds = self._events_by_term(len(terms))
        used = sorted(np.diff(bounds).nonzero()[0].tolist(), key=terms.__getitem__)
        since = int(events["version"].min())
        for ids in in_chunks(used, _TERMS_AT_ONCE):
            logs = {terms[term_id]: events[bounds[term_id] : bounds[term_id + 1]].tobytes() for term_id in ids}
            queries.append_postings(branch_id, logs, block_id=block_id, since=since)

    def _events_by_term(self, term_count: int) -> tuple[Events, list[int]]:
        """Return the entries in the order of their terms' ids, and the positions at which each term's start and end."""
        changes = np.array(self._changes, EVENT)
        # One number stands for a term and a change, so a single sort both groups the entries and counts the repeats.
        pairs = np.array(self._terms, np.int64) * len(changes) + np.arange(len(changes)).repeat(self._spans)
        pairs, times = np.unique(pairs, return_counts=True)
        events = changes.take(pairs % len(changes))
        events["times"] = times.clip(max=_MOST_TERMS)
        return events, pairs.searchsorted(np.arange(term_count + 1) * len(changes)).tolist()


def events_in(ref: Ref, version: int, terms: Sequence[str]) -> dict[str, Events]:
    """Return a dict from each term to its posting log up to `version`. Terms with an empty log are left out."""
    parts = defaultdict(list)
    for last, rows in queries.posting_blocks(ref, version, terms):
        blocks = defaultdict(list)
        for term, block in rows:
            blocks[term].append(block)
        for term, packed in blocks.items():
            log = np.frombuffer(b"".join(packed), EVENT)
            parts[term].append(log if (known := log["version"] <= last).all() else log.compress(known))
    joined = {term: logs[0] if len(logs) == 1 else np.concatenate(logs) for term, logs in parts.items()}
    return {term: log for term, log in joined.items() if len(log)}


def unstored_events(passages: Sequence[str], terms: Sequence[str]) -> dict[str, Events]:
    """Return {term: posting log} for passages outside the index, whose occurrence ids are -len(passages) to -1."""
    counts = [Counter(text_terms(passage)) for passage in passages]
    return {
        term: np.array(
            [
                (0, number, min(count.total(), _MOST_TERMS), min(count[term], _MOST_TERMS), 1, 1)
                for number, count in enumerate(counts, -len(counts))
                if term in count
            ],
            EVENT,
        )
        for term in (terms if passages else [])
    }


def drop_events(branch_id: int, numbers: Sequence[int]) -> None:
    """Remove from a branch's posting logs every entry about the occurrences with these ids.

    It reads the logs of all terms, so that it does not depend on the stemmer giving the same terms as before.
    """
    if not numbers:
        return
    dropped = np.zeros(max(numbers) + 2, bool)
    dropped[list(numbers)] = True
    blocks = PostingBlock.objects.filter(branch_id=branch_id)
    for term, block_id, block in blocks.values_list("term", "block_id", "events").iterator(_BLOCKS_AT_ONCE):
        events = np.frombuffer(block, EVENT)
        if (gone := dropped.take(events["number"], mode="clip")).any():
            row = blocks.filter(term=term, block_id=block_id)
            if gone.all():
                row.delete()
            else:
                row.update(events=events[~gone].tobytes())
