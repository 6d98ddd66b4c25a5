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
_TERMS_IN_MEMORY = 200_000


class PostingChange(NamedTuple):
    """What happened to one occurrence at one version."""

    version: int
    number: int
    text: str
    contained: int
    """+1 if the memory's text gained the passage, -1 if it lost it, 0 if the memory was only deleted or revived."""
    live: int
    """Like `contained`, but a delete also counts as losing the passage, and a revival as gaining it."""


class Log:
    """Collects new entries for the posting logs in memory, and saves them together."""

    def __init__(self) -> None:
        self._term_ids: dict[str, int] = defaultdict(count().__next__)
        self._changes: list[tuple[int, ...]] = []
        self._terms, self._times = array("i"), array("i")
        self._spans: list[int] = []

    @property
    def is_full(self) -> bool:
        """Whether it has so many distinct terms that it should be saved before the next revision."""
        return len(self._term_ids) >= _TERMS_IN_MEMORY

    def add(self, change: PostingChange) -> int:
        """Add an entry to the posting log of each of the passage's terms. Return the passage's length in terms."""
        terms = text_terms(change.text)
        counts, length = Counter(terms), min(len(terms), _MOST_TERMS)
        self._changes.append((change.version, change.number, length, 0, change.contained, change.live))
        self._terms.extend(map(self._term_ids.__getitem__, counts))
        self._times.extend(counts.values())
        self._spans.append(len(counts))
        return length

    def save(self, branch_id: int, *, block_id: int) -> None:
        """Append the entries to the stored posting logs. Rows that fill up get `block_id`, a new positive id."""
        if not self._terms:
            return
        events, terms = np.repeat(np.array(self._changes, EVENT), self._spans), np.array(self._terms)
        events["times"] = np.minimum(self._times, _MOST_TERMS)
        packed = events[np.argsort(terms, kind="stable")].tobytes()
        ends = np.concatenate([[0], np.cumsum(np.bincount(terms)) * EVENT.itemsize])
        ordered, since = sorted(self._term_ids), int(events["version"].min())
        for first in range(0, len(ordered), _TERMS_AT_ONCE):
            names = ordered[first : first + _TERMS_AT_ONCE]
            ids = np.array([self._term_ids[name] for name in names])
            logs = [packed[start:end] for start, end in zip(ends[ids].tolist(), ends[ids + 1].tolist(), strict=True)]
            queries.append_postings(branch_id, dict(zip(names, logs, strict=True)), block_id=block_id, since=since)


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
