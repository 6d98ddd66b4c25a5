"""Searches all of history for the revisions that wrote something, given a description of it in plain words."""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from memory.access.roles import Caller
from memory.core.errors import PastviewError
from memory.history.blame import blame
from memory.ledger.models import OPEN, Ref, Revision
from memory.ledger.read.views import View, ViewRequest, open_view
from memory.search.embedding.embedder import embedder
from memory.search.embedding.encoders import EncoderFailed
from memory.search.index.indexer import catch_up
from memory.search.index.queries import index_state
from memory.search.query import queries, recall
from memory.search.query.candidates import CandidateQuery, Filters, QueryVector, SearchStatus
from memory.search.query.keywords.bm25 import Corpus
from memory.search.query.keywords.keyword_query import KeywordQuery
from memory.search.query.keywords.scores import KeywordScores
from memory.search.query.ranking import mix
from memory.search.query.reranking import RERANKED_HITS, HitToRerank, not_reranked, rescore
from memory.search.query.search import check_query
from memory.search.reranking.reranker import RerankerFailed
from memory.text.snippets.matching import QueryWords

# How many passages are ranked from the keywords and from the vectors, and how many of one memory's are then blamed.
_POOL, _PASSAGES_BLAMED = 400, 3


@dataclass(frozen=True)
class RevisionMatch:
    revision: Revision
    score: float
    lines: list[str]
    """The lines of the matching passage that this revision wrote."""
    passage: str

    @property
    def written(self) -> str:
        """The part of the passage that this revision wrote. A long line has several passages."""
        return "\n".join(self.passage if self.passage in line else line for line in self.lines)


@dataclass(frozen=True)
class HistoryResults:
    view: View
    matches: list[RevisionMatch]
    reranked: bool
    notes: list[str]


def search_history(ref: Ref, description: str, *, by: Caller, limit: int = 10, rerank: bool = False) -> HistoryResults:
    """Return the matching revisions, best first. A replaced passage without a vector is ranked by keywords only."""
    view, matches = _matches(ref, description, by, max(limit, RERANKED_HITS) if rerank else limit)
    notes = []
    if rerank:
        try:
            matches[:RERANKED_HITS] = _reordered(description, matches[:RERANKED_HITS])
        except RerankerFailed as reason:
            notes.append(not_reranked(reason))
    return HistoryResults(view, matches[:limit], reranked=rerank and not notes, notes=notes)


def _reordered(description: str, matches: list[RevisionMatch]) -> list[RevisionMatch]:
    to_rerank = [HitToRerank(match.revision.path, match.written, match.score) for match in matches]
    scores = rescore(description, to_rerank)
    rescored = [replace(match, score=score) for match, score in zip(matches, scores, strict=True)]
    return sorted(rescored, key=lambda match: -match.score)


def _matches(ref: Ref, description: str, by: Caller, limit: int) -> tuple[View, list[RevisionMatch]]:
    check_query(description)
    with open_view(ref, by) as pinned:
        pass
    catch_up(ref, pinned.version)
    query_vector = None
    with suppress(EncoderFailed):
        model = embedder.model()
        query_vector = QueryVector(model, embedder.embed(model, [description], urgent=True)[0])
    words, matches = QueryWords(description), dict[int, RevisionMatch]()
    with open_view(ref, by, ViewRequest(pinned.version, include_legacy=True)) as view:
        for score, revision, passage in _best_passages(view, description, query_vector, limit):
            with suppress(PastviewError):
                for match in _writers_of(view, revision, passage, words, score):
                    known = matches.setdefault(match.revision.id, match)
                    matches[match.revision.id] = max(known, match, key=lambda item: item.score)
    return view, sorted(matches.values(), key=lambda item: (-item.score, item.revision.data_version))[:limit]


def _best_passages(
    view: View, description: str, query_vector: QueryVector | None, limit: int
) -> list[tuple[float, Revision, str]]:
    """Return (score, revision that added it, passage) for the best passages that the best `limit` memories ever had."""
    index = index_state(view.ref, view.version)
    query = KeywordQuery.of(description, index.tokenizer, with_phrases=False)
    keywords = KeywordScores(view, Corpus.of(view, index), query, with_deleted=True, ever=True)
    similarities = dict.fromkeys(keywords.best(OPEN if view.visibility.restricted else _POOL).tolist(), np.nan)
    if query_vector:
        selection = CandidateQuery(view, index.tokenizer.version, Filters(status=SearchStatus.ANY), view.version)
        current = recall.vector_search(selection, query_vector, keywords, limit) or selection.everything(query_vector)
        nearest = set(current.numbers[np.argsort(-np.nan_to_num(current.similarities, nan=-1))[:_POOL]].tolist())
        known = zip(current.numbers.tolist(), current.similarities.tolist(), strict=True)
        similarities |= {number: value for number, value in known if number in nearest or number in similarities}
    rows = queries.first_revisions(view, index.tokenizer.version, list(similarities))
    numbers = np.array([number for number, _, _ in rows], np.int64)
    shares = keywords.shares(numbers)
    scores = mix(shares, np.array([similarities[number] for number in numbers.tolist()])) if query_vector else shares
    ranked = sorted(
        ((score, *row) for score, row in zip(scores.tolist(), rows, strict=True) if score > 0), key=lambda row: -row[0]
    )
    revisions = view.revisions().in_bulk({key for _, _, key, _ in ranked})
    # Every edit creates a new passage, so limit how many come from one memory, or they would crowd out the rest.
    by_memory: dict[int, list[tuple[float, Revision, str]]] = {}
    for score, _, key, passage in ranked:
        if key in revisions:
            by_memory.setdefault(revisions[key].memory_id, []).append((score, revisions[key], passage))
    return [item for items in list(by_memory.values())[:limit] for item in items[:_PASSAGES_BLAMED]]


def _writers_of(view: View, revision: Revision, passage: str, words: QueryWords, score: float) -> list[RevisionMatch]:
    """Return the revisions that wrote the passage's lines, each scored by how many of the words its lines have."""
    own_lines = set(map(str.strip, passage.splitlines()))
    written: dict[Revision, list[str]] = {}
    for run in blame(view, revision):
        lines = [line for line in map(str.strip, run.lines) if line and (line in own_lines or passage in line)]
        written.setdefault(run.revision, []).extend(lines)
    shared = {writer: words.found_in(" ".join(lines)) for writer, lines in written.items() if lines}
    most = max(map(len, shared.values()), default=0)
    return [
        RevisionMatch(r, score * (0.4 + 0.6 * len(matched) / most if most else 1), written[r], passage)
        for r, matched in shared.items()
    ]
