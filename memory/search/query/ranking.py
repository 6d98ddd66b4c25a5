"""From scored passages to an order of memories."""

from dataclasses import dataclass

import numpy as np

from memory.search.query import queries
from memory.search.query.bm25 import Scores
from memory.search.query.candidates import Candidates

_WORDS_SHARE = 0.6
# Below this, a passage that shares no word with the query is noise.
_LEAST_SIMILARITY = 0.25
_PEERS = 30
# Points that steady the estimate where there are few peers.
_USUAL_WORDS, _USUAL_SIMILARITIES = (0, 0, 1, 1), (0.2, 0.2, 0.6, 0.6)


@dataclass(frozen=True)
class BestPassage:
    """A memory's best passage."""

    revision_id: int
    passage_id: int
    score: float


def mix(words: Scores, similarities: Scores) -> Scores:
    """`words` are shares from 0 to 1. NaN for a passage that is no match."""
    lacking = np.isnan(similarities)
    meaning = (
        np.where(lacking, _likely_similarities(words, similarities), similarities) if lacking.any() else similarities
    )
    scores = _WORDS_SHARE * words + (1 - _WORDS_SHARE) * meaning
    return np.where((words > 0) | (similarities >= _LEAST_SIMILARITY), scores, np.nan)


def _likely_similarities(words: Scores, similarities: Scores) -> Scores:
    """A passage without a vector is taken to be as near as those with a vector and as good words are."""
    known = np.flatnonzero((words > 0) & ~np.isnan(similarities))
    peers = known[np.lexsort((similarities[known], words[known]))[-_PEERS:]]
    slope, base = np.polyfit([*words[peers], *_USUAL_WORDS], [*similarities[peers], *_USUAL_SIMILARITIES], 1)
    likely: Scores = base + slope * words
    return likely


def best_memories(candidates: Candidates, scores: Scores, count: int) -> list[BestPassage]:
    """Each memory counts by its best passage. Equal ones are ordered by path."""
    scored = np.flatnonzero(~np.isnan(scores))
    order = scored[np.lexsort((candidates.numbers[scored], -scores[scored]))]
    best = order[np.sort(np.unique(candidates.revisions[order], return_index=True)[1])]
    if len(best) > count:
        best = best[scores[best] >= scores[best[count - 1]]]
    columns = [column[best].tolist() for column in (candidates.revisions, candidates.passages, scores)]
    return [BestPassage(*row) for row in queries.in_rank_order(columns, count)] if len(best) else []
