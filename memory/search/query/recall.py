"""Gathering enough candidates to fill a page, without reading all of a large store."""

from collections.abc import Iterator

import numpy as np

from memory.search.embedding.queries import has_index, nearest_passages
from memory.search.query.bm25 import Numbers, WordScores
from memory.search.query.candidates import CandidateQuery, Candidates, QueryVector

_SMALLEST_POOL, _LARGEST_POOL, _PASSAGES_A_HIT, _GROWTH = 100, 20_000, 2, 10
_FEW_MEMORIES = 2000


def _pools(wanted: int) -> Iterator[int]:
    size = max(_SMALLEST_POOL, _PASSAGES_A_HIT * wanted)
    while size <= _LARGEST_POOL:
        yield size
        size *= _GROWTH


def lexical_search(selection: CandidateQuery, words: WordScores, wanted: int) -> Candidates:
    """They include the best passages of the best `wanted` memories, for certain."""
    for size in _pools(wanted):
        found = selection.among(words.best(size))
        if size >= words.matches or found.memories() >= wanted:
            return found
        if selection.is_narrower_than(_FEW_MEMORIES):
            break
    return selection.everything(None)


def vector_search(
    selection: CandidateQuery, meaning: QueryVector, words: WordScores | None, wanted: int
) -> Candidates | None:
    """Through the store's HNSW index, which can miss a passage. None if all should be compared instead."""
    store = selection.view.store
    if not has_index(store, meaning.model) or selection.is_narrower_than(_FEW_MEMORIES):
        return None
    for size in _pools(wanted):
        numbers: Numbers = words.best(size) if words else np.array([], np.int64)
        passages = nearest_passages(store, meaning.model, meaning.vector, size)
        found = selection.among(numbers, passages, meaning)
        all_words = words is None or size >= words.matches or found.memories(np.isin(found.numbers, numbers)) >= wanted
        if all_words and found.memories(np.isin(found.passages, passages)) >= wanted:
            return found
    return None
