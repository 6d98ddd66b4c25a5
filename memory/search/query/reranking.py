"""Reorders the top hits of a search with the reranker, which reads their passages as they were at the version."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from memory.core.errors import InvalidInput
from memory.core.messages import Message
from memory.ledger.models import Ref
from memory.search.index.labels import label_of
from memory.search.query.hits import Hit
from memory.search.query.search import Results, search
from memory.search.reranking.reranker import RerankerFailed, reranker
from memory.search.reranking.word_priorities import words_of_hit, words_of_query
from memory.text.snippets.matching import QueryWords

RERANKED_HITS = 9
"""This many top hits are reranked whatever page is asked for, so that all pages are cut from one ranking."""
# A clear answer's logit is about 10 above that of an unrelated text, which makes its score 2.7 times as large.
_LOGIT_WEIGHT = 0.1
# These bound the time that is spent on choosing words.
_QUERY_CHARACTERS, _LABEL_CHARACTERS = 400, 500


class HitToRerank(NamedTuple):
    """What the reranker needs to know of a hit."""

    path: str
    passage: str
    score: float
    keeps_place: bool = False
    """No later hit may overtake it."""


def search_and_rerank(
    ref: Ref, query: str, *, rerank: bool, exact: bool = False, offset: int = 0, limit: int = 10, **options: Any
) -> Results:
    """Search as `search` does. With `rerank`, reorder the top hits, or say in the notes why that was not possible."""
    if not rerank:
        return search(ref, query, exact=exact, offset=offset, limit=limit, **options)
    if exact:
        raise InvalidInput(
            "An exact search can't be reranked, because the reranker's scores differ between processors. "
            "Leave out exact or rerank."
        )
    start = 0 if offset < RERANKED_HITS else offset
    results = search(ref, query, offset=start, limit=max(offset + limit, RERANKED_HITS) - start, **options)
    hits, end = results.hits, offset + limit - start
    top = hits[:RERANKED_HITS] if start == 0 else []
    try:
        hits = _reordered(query, top) + hits[len(top) :]
        results = replace(results, reranked=True)
    except RerankerFailed as reason:
        results = replace(results, notes=[*results.notes, not_reranked(reason)])
    return replace(results, hits=hits[offset - start : end], more=results.more or len(hits) > end)


def _reordered(query: str, hits: list[Hit]) -> list[Hit]:
    words = QueryWords(query[:_QUERY_CHARACTERS])
    to_rerank = [HitToRerank(hit.revision.path, hit.passage, hit.score, _found_by_label(hit, words)) for hit in hits]
    rescored = [replace(hit, score=score) for hit, score in zip(hits, rescore(query, to_rerank), strict=True)]
    return sorted(rescored, key=lambda hit: -hit.score)


def _found_by_label(hit: Hit, words: QueryWords) -> bool:
    """Return whether the hit may have been found by its path or its fields alone, so that its passage says little."""
    if words.terms and words.found_in(hit.revision.path) == words.terms:
        return True
    if words.found_in(hit.passage):
        return False
    label = label_of(hit.revision.path, hit.document)
    return len(label) > _LABEL_CHARACTERS or bool(words.found_in(label))


def rescore(query: str, hits: Sequence[HitToRerank]) -> list[float]:
    """Return a new score for each of the hits, which come best first. The more the reranker prefers one, the higher.

    The old score is multiplied, so the retrieval weight in it still counts. No score falls, so these hits stay above
    those that are not reranked.
    """
    words = QueryWords(query[:_QUERY_CHARACTERS])
    texts = [words_of_hit(words, hit.path, hit.passage) for hit in hits]
    logits = reranker.score(words_of_query(words.query), texts)
    for rank in reversed(range(len(logits))):
        if hits[rank].keeps_place:
            logits[rank] = max(logits[rank:])
    least = min(logits, default=0)
    return [
        # A similarity can be negative.
        hit.score + abs(hit.score) * math.expm1(_LOGIT_WEIGHT * (logit - least))
        for hit, logit in zip(hits, logits, strict=True)
    ]


def not_reranked(reason: RerankerFailed) -> str:
    return Message("The results were not reranked, because {reason}.", reason=reason.args[0])
