"""The word index proper: for each term, a log of the passages that gained and lost it.

An event is never changed. Adding up a term's events to a version gives exactly the passages that held it
then, so the past needs no index of its own, and its scores can't drift. The log is stored in blocks of packed
events, so that a common term costs a few reads and some array arithmetic, not a row for each passage.
"""

from array import array
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from memory.db import sql
from memory.search.models import PostingBlock
from memory.text.terms import text_terms

EVENT = np.dtype(
    [("version", "<i8"), ("number", "<i4"), ("length", "u1"), ("times", "u1"), ("held", "i1"), ("live", "i1")]
)
Events = NDArray[np.void]
_MOST_TERMS = 255
# A growing block is written anew with each append, so it is sealed before PostgreSQL would move it out of line.
_GROWING_BYTES = 1024
_BLOCKS_AT_ONCE = 500
# A large Chinese text has a million terms, and each costs the driver some hundred bytes while it is sent.
_TERMS_AT_ONCE = 20_000
_TERMS_IN_MEMORY = 200_000

_APPEND = f"""
    INSERT INTO search_postingblock AS block (line_id, term, seal, since, events)
    SELECT %(branch)s, term, CASE WHEN length(events) < {_GROWING_BYTES} THEN 0 ELSE %(block_id)s END, %(since)s, events
    FROM unnest(%(terms)b::text[], %(events)b::bytea[]) fresh (term, events)
    ON CONFLICT (line_id, term, seal) DO UPDATE SET events = block.events || excluded.events,
        seal = CASE WHEN length(block.events) + length(excluded.events) < {_GROWING_BYTES} THEN 0 ELSE %(block_id)s END
"""
_NEXT_BLOCKS = f"""
    SELECT term, seal, events FROM search_postingblock WHERE line_id = %s AND (term, seal) > (%s, %s)
    ORDER BY term, seal LIMIT {_BLOCKS_AT_ONCE}
"""


class PostingChange(NamedTuple):
    """One occurrence at one version."""

    version: int
    number: int
    text: str
    held: int
    """+1 if the memory's text gained the passage, -1 if it lost it, 0 if the memory was only deleted or revived."""
    live: int
    """The same, but a deleted memory holds nothing."""


class Log:
    """Events on their way into the database."""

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
        """Returns the passage's length in terms."""
        terms = text_terms(change.text)
        counts, length = Counter(terms), min(len(terms), _MOST_TERMS)
        self._changes.append((change.version, change.number, length, 0, change.held, change.live))
        self._terms.extend(map(self._term_ids.__getitem__, counts))
        self._times.extend(counts.values())
        self._spans.append(len(counts))
        return length

    def save(self, branch_id: int, *, block_id: int) -> None:
        """`seal` must be positive, and new on this line."""
        if not self._terms:
            return
        events, terms = np.repeat(np.array(self._changes, EVENT), self._spans), np.array(self._terms)
        events["times"] = np.minimum(self._times, _MOST_TERMS)
        packed = events[np.argsort(terms, kind="stable")].tobytes()
        ends = np.concatenate([[0], np.cumsum(np.bincount(terms)) * EVENT.itemsize])
        shared = {"branch": branch_id, "block_id": block_id, "since": int(events["version"].min())}
        ordered = sorted(self._term_ids)
        for first in range(0, len(ordered), _TERMS_AT_ONCE):
            names = ordered[first : first + _TERMS_AT_ONCE]
            ids = np.array([self._term_ids[name] for name in names])
            logs = [packed[start:end] for start, end in zip(ends[ids].tolist(), ends[ids + 1].tolist(), strict=True)]
            sql.rows(_APPEND, shared | {"terms": names, "events": logs}, replan=True)


def events_in(spans: Sequence[tuple[int, int]], terms: Sequence[str]) -> dict[str, Events]:
    """For each of the terms that has any. A span is a line, and the version up to which it counts."""
    parts = defaultdict(list)
    for branch_id, version in spans:
        for term, log in _events_until(branch_id, terms, version).items():
            parts[term].append(log)
    joined = {term: logs[0] if len(logs) == 1 else np.concatenate(logs) for term, logs in parts.items()}
    return {term: log for term, log in joined.items() if len(log)}


def _events_until(branch_id: int, terms: Sequence[str], version: int) -> dict[str, Events]:
    found = sql.rows(
        "SELECT term, events FROM search_postingblock WHERE line_id = %s AND term = ANY(%s::text[]) AND since <= %s",
        [branch_id, list(terms), version],
    )
    blocks = defaultdict(list)
    for term, block in found:
        blocks[term].append(block)
    logs = ((term, np.frombuffer(b"".join(parts), EVENT)) for term, parts in blocks.items())
    return {term: log if (known := log["version"] <= version).all() else log.compress(known) for term, log in logs}


def unstored_events(passages: Sequence[str], terms: Sequence[str]) -> dict[str, Events]:
    """For passages that are in no index. Their numbers count up to -1."""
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
    """Leave no trace of these occurrences. All blocks are read, so that this does not depend on the stemmer."""
    if not numbers:
        return
    dropped = np.zeros(max(numbers) + 2, bool)
    dropped[list(numbers)] = True
    term, block_id = "", -1
    while blocks := sql.rows(_NEXT_BLOCKS, [branch_id, term, block_id]):
        for term, block_id, block in blocks:
            events = np.frombuffer(block, EVENT)
            if (gone := dropped.take(events["number"], mode="clip")).any():
                row = PostingBlock.objects.filter(branch_id=branch_id, term=term, block_id=block_id)
                if gone.all():
                    row.delete()
                else:
                    row.update(events=events[~gone].tobytes())
