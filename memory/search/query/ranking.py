"""Combines the scores of passages, and ranks memories by them."""

from dataclasses import dataclass

import numpy as np

from memory.search.query import queries
from memory.search.query.candidates import Candidates
from memory.search.query.keywords.bm25 import Scores

_KEYWORD_SHARE = 0.6
# Below this, a passage that shares no word with the query is noise.
_LEAST_SIMILARITY = 0.25
_PEERS = 30
# Typical points that are added to the fit in `_estimated`, to keep it stable when few passages have a vector.
_USUAL_KEYWORD_SCORES, _USUAL_SIMILARITIES = (0, 0, 1, 1), (0.2, 0.2, 0.6, 0.6)


@dataclass(frozen=True)
class BestPassage:
    """A memory's best passage."""

    revision_id: int
    passage_id: int
    score: float


def mix(keywords: Scores, similarities: Scores) -> Scores:
    """Combine keyword scores from 0 to 1 with vector similarities. A passage that matches neither way gets NaN."""
    missing = np.isnan(similarities)
    filled = np.where(missing, _estimated(keywords, similarities), similarities) if missing.any() else similarities
    scores = _KEYWORD_SHARE * keywords + (1 - _KEYWORD_SHARE) * filled
    return np.where((keywords > 0) | (similarities >= _LEAST_SIMILARITY), scores, np.nan)


def _estimated(keywords: Scores, similarities: Scores) -> Scores:
    """Estimate each passage's similarity from its keyword score, by a linear fit to the top passages with a vector."""
    known = np.flatnonzero((keywords > 0) & ~np.isnan(similarities))
    peers = known[np.lexsort((similarities[known], keywords[known]))[-_PEERS:]]
    x, y = [*keywords[peers], *_USUAL_KEYWORD_SCORES], [*similarities[peers], *_USUAL_SIMILARITIES]
    slope, base = np.polyfit(x, y, 1)
    likely: Scores = base + slope * keywords
    return likely


def best_memories(candidates: Candidates, scores: Scores, count: int) -> list[BestPassage]:
    """Return the best passage of each of the best `count` memories. Ties are ordered by path."""
    scored = np.flatnonzero(~np.isnan(scores))
    order = scored[np.lexsort((candidates.numbers[scored], -scores[scored]))]
    best = order[np.sort(np.unique(candidates.revisions[order], return_index=True)[1])]
    if len(best) > count:
        best = best[scores[best] >= scores[best[count - 1]]]
    if candidates.in_path_order:
        best = best[np.lexsort((best, -scores[best]))[:count]]
    columns = [column[best].tolist() for column in (candidates.revisions, candidates.passages, scores)]
    needs_paths = not candidates.in_path_order and len(set(columns[-1])) < len(best)
    rows = queries.in_rank_order(columns, count) if needs_paths else zip(*columns, strict=True)
    return [BestPassage(*row) for row in rows]
