"""Gathers enough candidates to fill a page, without reading all of a large store."""

from collections.abc import Iterator

import numpy as np

from memory.search.embedding.queries import has_index, nearest_passages
from memory.search.query.candidates import CandidateQuery, Candidates, QueryVector
from memory.search.query.keywords.bm25 import Numbers
from memory.search.query.keywords.scores import KeywordScores

_SMALLEST_POOL, _LARGEST_POOL, _PASSAGES_A_HIT, _GROWTH = 100, 20_000, 2, 10
_FEW_MEMORIES = 2000


def _pools(wanted: int) -> Iterator[int]:
    size = max(_SMALLEST_POOL, _PASSAGES_A_HIT * wanted)
    while size <= _LARGEST_POOL:
        yield size
        size *= _GROWTH


def keyword_search(selection: CandidateQuery, keywords: KeywordScores, wanted: int) -> Candidates:
    """Return candidates that are sure to include the best passages of the best `wanted` memories."""
    sizes = list(_pools(wanted))
    # Without filters, a few passages nearly always fill the page. A schema's weights can lift one from further down.
    if not (selection.has_filters or selection.retrieval) and _PASSAGES_A_HIT * wanted < _SMALLEST_POOL:
        sizes.insert(0, _PASSAGES_A_HIT * wanted)
    for size in sizes:
        candidates = selection.among(keywords.best(size))
        if size >= keywords.matches or candidates.memories() >= wanted:
            return candidates
        if selection.is_narrower_than(_FEW_MEMORIES):
            break
    return selection.everything(None)


def vector_search(
    selection: CandidateQuery, query_vector: QueryVector, keywords: KeywordScores | None, wanted: int
) -> Candidates | None:
    """Return candidates from the store's HNSW index, which can miss a passage, or None if all must be compared."""
    store = selection.view.store
    if not has_index(store, query_vector.model) or selection.is_narrower_than(_FEW_MEMORIES):
        return None
    for size in _pools(wanted):
        numbers: Numbers = keywords.best(size) if keywords else np.array([], np.int64)
        passages = nearest_passages(store, query_vector.model, query_vector.vector, size)
        candidates = selection.among(numbers, passages, query_vector)
        enough_keywords = (
            keywords is None
            or size >= keywords.matches
            or candidates.memories(np.isin(candidates.numbers, numbers)) >= wanted
        )
        if enough_keywords and candidates.memories(np.isin(candidates.passages, passages)) >= wanted:
            return candidates
    return None
