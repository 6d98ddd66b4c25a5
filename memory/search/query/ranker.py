"""Ranks the memories of one version by keywords, by vectors, or by both."""

from dataclasses import replace

import numpy as np

from memory.core.errors import Inexact, Pruned, Unavailable
from memory.core.messages import Message
from memory.search.embedding import hnsw
from memory.search.embedding.vectors import is_behind
from memory.search.index.queries import IndexState
from memory.search.query import phrase_filter, recall
from memory.search.query.candidates import CandidateQuery, Candidates, QueryVector, SearchStatus
from memory.search.query.keywords.bm25 import Corpus, Scores
from memory.search.query.keywords.keyword_query import KeywordQuery
from memory.search.query.keywords.scores import KeywordScores
from memory.search.query.overlay import OverlayPassages
from memory.search.query.ranking import BestPassage, best_memories, mix


class Ranker:
    """Ranks the memories for one search in one snapshot. Its `caveats` say why the ranking may be approximate."""

    def __init__(
        self,
        selection: CandidateQuery,
        index: IndexState,
        query: KeywordQuery,
        own: OverlayPassages,
        *,
        wanted: int,
        exact: bool,
    ) -> None:
        self.view = view = selection.view
        self._selection, self._query, self._own, self._wanted, self._exact = selection, query, own, wanted, exact
        # With quoted phrases, more memories are ranked than are wanted, because some will lack a phrase.
        self._ranked = wanted + phrase_filter.MOST_SKIPPED if query.phrases else wanted
        self._corpus, self.behind = Corpus.of(view, index), False
        self.caveats: list[str] = []
        if (view.version < view.head or view.ref.branch) and (erased := self._selection.count_erased()):
            loss = Message("The texts of {erased:,} of this version's memories were erased", erased=erased)
            if exact:
                raise Pruned("{loss}, so no search of it is exact.", loss=loss)
            self.caveats.append(Message("{loss}, and are not searched.", loss=loss))

    def by_keywords(self) -> list[BestPassage]:
        keywords = self._keyword_scores()
        candidates = self._own.joined(recall.keyword_search(self._selection, keywords, self._ranked))
        scores = keywords.of(candidates.numbers)
        return self._best(candidates, np.where(scores > 0, scores, np.nan))

    def by_vector(self, query_vector: QueryVector, text_version: int, *, with_keywords: bool) -> list[BestPassage]:
        view, selection, keywords = self.view, self._selection, self._keyword_scores() if with_keywords else None
        lacks_history = view.version < view.head and not view.store.history_vectors
        if text_version > view.version:
            selection = replace(selection, text_version=text_version)
            self.caveats.append(
                Message("Memories were ranked by today's text, and are shown as they were at this version.")
            )
        candidates = None
        if not self._exact and self._corpus.passages > hnsw.MANY_PASSAGES:
            candidates = recall.vector_search(selection, query_vector, keywords, self._ranked)
        if candidates:
            self.caveats.append(
                Message("The store is large, so passages were found through an index that can miss one.")
            )
            self._record_gaps(replaced=lacks_history and with_keywords, behind=is_behind(view, query_vector.model))
        else:
            candidates = selection.everything(query_vector)
            self._check_gaps(candidates)
        if not self._own.all_embedded:
            self.caveats.append(
                Message("This task has written too many files to embed them all. Some were ranked by keywords only.")
            )
        candidates = self._own.joined(candidates, query_vector)
        if keywords is None:
            return self._best(candidates, candidates.similarities)
        candidates, shares = candidates.with_vectors_for_labels(), keywords.shares(candidates.numbers)
        scores = mix(shares, candidates.similarities)
        if self._query.required:
            scores[shares == 0] = np.nan
        return self._best(candidates, scores)

    def _best(self, candidates: Candidates, scores: Scores) -> list[BestPassage]:
        if retrieval := self._selection.retrieval:
            scores = scores * retrieval.weights(candidates.revisions.tolist())
        matches = best_memories(candidates, scores, self._ranked)
        if not self._query.phrases:
            return matches
        encodings = self.view.store.encodings
        matches, gave_up = phrase_filter.with_phrases(matches, self._query, self._own, encodings, wanted=self._wanted)
        if gave_up:
            self.caveats.append(
                Message(
                    "Too many memories have the quoted words in another order, so not all were read. "
                    "Add a rarer word or a filter."
                )
            )
        return matches

    def _keyword_scores(self) -> KeywordScores:
        with_deleted = self._selection.filters.status != SearchStatus.ACTIVE
        return KeywordScores(self.view, self._corpus, self._query, with_deleted=with_deleted, own=self._own.passages)

    def _check_gaps(self, candidates: Candidates) -> None:
        """Add a caveat if some candidates have no vector, or raise if the search must be exact."""
        waiting = len(np.unique(candidates.passages[candidates.waiting]))
        without_vector = np.isnan(candidates.similarities) & ~candidates.is_label
        replaced = len(np.unique(candidates.passages[without_vector])) - waiting
        if self._exact and replaced:
            raise Inexact(
                "{replaced:,} of this version's passages were replaced since, and have no vector any more. "
                "An owner can have the store keep history vectors; mode=words needs none.",
                replaced=replaced,
            )
        if self._exact and waiting:
            raise Unavailable(
                "The index is behind: {waiting:,} of this version's passages wait for a vector. Try later. "
                "The status lists any that the model refuses.",
                waiting=waiting,
            )
        self._record_gaps(replaced=replaced > 0, behind=waiting > 0)

    def _record_gaps(self, *, replaced: bool, behind: bool) -> None:
        self.behind = behind
        if replaced:
            self.caveats.append(
                Message("Passages that were replaced since have no vector any more, and were ranked by keywords only.")
            )
        if behind:
            self.caveats.append(Message("The index is behind: some passages still wait for a vector."))
