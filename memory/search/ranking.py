"""From scored passages to an order of memories."""

from dataclasses import dataclass

import numpy as np

from memory import sql
from memory.search.bm25 import Scores
from memory.search.candidates import Candidates

_WORDS_SHARE = 0.5
# Below this, a passage that shares no word with the query is noise.
_LEAST_SIMILARITY = 0.25

_IN_ORDER = """
    SELECT id, passage, score FROM unnest(%b::bigint[], %b::bigint[], %b::float8[]) best (id, passage, score)
    ORDER BY score DESC, (SELECT path FROM ledger_revision WHERE id = best.id) LIMIT %s
"""


@dataclass(frozen=True)
class Match:
    """A memory's best passage."""

    revision_id: int
    passage_id: int
    score: float


def mix(words: Scores, similarities: Scores) -> Scores:
    """NaN for a passage that is no match."""
    shares = words / (words.max(initial=0) or 1)
    known = ~np.isnan(similarities)
    meaning = np.where(known, similarities, shares * max(similarities[known].max(initial=0), 0.5))
    scores = _WORDS_SHARE * shares + (1 - _WORDS_SHARE) * meaning
    return np.where((words > 0) | (meaning >= _LEAST_SIMILARITY), scores, np.nan)


def best_memories(candidates: Candidates, scores: Scores, count: int) -> list[Match]:
    """Each memory counts by its best passage. Equal ones are ordered by path."""
    scored = np.flatnonzero(~np.isnan(scores))
    order = scored[np.lexsort((candidates.numbers[scored], -scores[scored]))]
    best = order[np.sort(np.unique(candidates.revisions[order], return_index=True)[1])]
    if len(best) > count:
        best = best[scores[best] >= scores[best[count - 1]]]
    columns = [column[best].tolist() for column in (candidates.revisions, candidates.passages, scores)]
    return [Match(*row) for row in sql.rows(_IN_ORDER, [*columns, count])] if len(best) else []
