"""Searches a store as it was at a version."""

import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from enum import StrEnum

import numpy as np

from memory.access.roles import Caller, Permission
from memory.core.errors import Inexact, InvalidInput, Pruned, Unavailable
from memory.core.limits import LIMITS
from memory.core.messages import Message
from memory.db.pagination import page_at
from memory.ledger.models import Ref
from memory.ledger.read.overlay import Overlay
from memory.ledger.read.record_filter import RetrievalFilter
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import PRESENT, View, ViewRequest, open_view
from memory.search.embedding import hnsw
from memory.search.embedding.embedder import embedder
from memory.search.embedding.encoders import EncoderFailed
from memory.search.embedding.vectors import is_behind
from memory.search.index.indexer import catch_up
from memory.search.index.queries import IndexState, index_state
from memory.search.query import recall
from memory.search.query.bm25 import Corpus, KeywordScores, Scores
from memory.search.query.candidates import CandidateQuery, Candidates, Filters, QueryVector, SearchStatus
from memory.search.query.exactness import require_same_ranking
from memory.search.query.hits import Hit, hits_of
from memory.search.query.overlay import OverlayPassages
from memory.search.query.ranking import BestPassage, best_memories, mix
from memory.search.query.shared_heads import at_shared_head
from memory.text.encoding import check_label
from memory.text.terms import query_terms

UNFILTERED = Filters()


class SearchMode(StrEnum):
    HYBRID = "hybrid"
    VECTOR = "vector"
    WORDS = "words"


@dataclass(frozen=True)
class Results:
    view: View
    legacy_omitted: int
    hits: list[Hit]
    more: bool
    mode: SearchMode
    """The mode that was used, which is `words` if no vector could be made."""
    approximate: bool
    behind: bool
    """Some of the passages that were searched still wait for a vector."""
    notes: list[str]
    model: str | None
    embedding_seconds: float
    schema: str | None
    """The version of the schema whose retrieval policy was applied."""


def search(
    ref: Ref,
    query: str,
    *,
    by: Caller,
    view: ViewRequest = PRESENT,
    mode: SearchMode = SearchMode.HYBRID,
    filters: Filters = UNFILTERED,
    exact: bool = False,
    offset: int = 0,
    limit: int = 10,
    own: Overlay | None = None,
    arrived_at: float | None = None,
) -> Results:
    """Return a page of the memories that best match the query. `own` has a task's uncommitted writes.

    With `arrived_at`, the `time.monotonic` at which the request arrived, a keyword search of the present may use any
    version that has been the head since.
    """
    by.require(Permission.READ)
    check_query(query)
    notes, query_vector, embedding_seconds = list[str](), None, 0.0
    with ExitStack() as snapshot:
        opened_at = time.monotonic()
        pinned = snapshot.enter_context(open_view(ref, by, view))
        # A search by vectors keeps the newest head, because a passage loses its vector when it is replaced. So does an
        # exact search, which would fail if a text of the earlier head had been erased since.
        if arrived_at is not None and view == PRESENT and mode == SearchMode.WORDS and not exact:
            pinned = at_shared_head(pinned, arrived_at=arrived_at, opened_at=opened_at)
        prefix = Speller.of(pinned, own or ()).prefix(filters.prefix, deleted=filters.status != SearchStatus.ACTIVE)
        filters = filters if prefix == filters.prefix else replace(filters, prefix=prefix)
        by_later_text = mode == SearchMode.VECTOR and not exact and not ref.store.history_vectors
        text_version = pinned.head if by_later_text else pinned.version
        own_passages = OverlayPassages(own or {}, filters, ref.store.encodings)
        index = index_state(ref, pinned.version) if mode == SearchMode.WORDS else None
        if index and index.is_complete and not ref.store.needs_rereading:
            current = replace(pinned, version=min(pinned.version, pinned.head), moment=pinned.version)
        else:
            # Indexing writes, and embedding can take long, so both happen between two snapshots of the same version.
            snapshot.close()
            catch_up(ref, text_version)
            started = time.perf_counter()
            if mode != SearchMode.WORDS:
                query_vector = _embed_query(query, own_passages, mode, exact=exact, notes=notes)
            mode, embedding_seconds = mode if query_vector else SearchMode.WORDS, time.perf_counter() - started
            same_version = ViewRequest(pinned.version, include_legacy=pinned.include_legacy)
            current = snapshot.enter_context(open_view(ref, by, same_version))
            index = index_state(ref, current.version)
        retrieval = RetrievalFilter.of(replace(current, moment=pinned.moment), filters.situation, own)
        searched = replace(current, partial=pinned.partial)
        selection = CandidateQuery(searched, filters, searched.version, own_passages.hidden, retrieval)
        # One more than the page is ranked, to tell whether there is a next page.
        run = _Search(selection, index, query_terms(query), own_passages, wanted=offset + limit + 1, exact=exact)
        if query_vector is None:
            matches = run.by_keywords()
        else:
            matches = run.by_vector(query_vector, text_version, with_keywords=mode == SearchMode.HYBRID)
        page = page_at(matches, offset, limit)
        hits = hits_of(page.items, query, own_passages, ref.store.encodings)
        legacy_omitted = current.legacy_omitted()
    if legacy_omitted and not pinned.include_legacy:
        notes.append(
            Message(
                "Legacy files that this view leaves out: {count:,}. include_legacy=true searches them.",
                count=legacy_omitted,
            )
        )
    if exact and query_vector:
        shown = [match.revision_id for match in matches[: offset + limit]]
        asked = replace(filters, situation=retrieval.situation if retrieval else None)
        require_same_ranking(run.view, query, mode, asked, query_vector.model, shown, own_passages)
    return Results(
        view=run.view,
        legacy_omitted=legacy_omitted,
        hits=hits,
        more=page.next is not None,
        mode=mode,
        approximate=bool(run.caveats),
        behind=run.behind,
        notes=notes + run.caveats,
        model=query_vector.model.name if query_vector else None,
        embedding_seconds=embedding_seconds,
        schema=retrieval.rules.schema.version if retrieval else None,
    )


def check_query(query: str) -> None:
    if not check_label(query, what=Message("The query"), limit=LIMITS.query_characters).strip():
        raise InvalidInput("The query is empty.")


def _embed_query(
    query: str, own: OverlayPassages, mode: SearchMode, *, exact: bool, notes: list[str]
) -> QueryVector | None:
    """Embed the query and the task's own texts. If that fails, add the reason to `notes`, or raise if `exact`."""
    try:
        model = embedder.model()
        own.embed(model)
        return QueryVector(model, embedder.embed(model, [query], urgent=True)[0])
    except EncoderFailed as reason:
        if exact:
            raise Unavailable(
                "An exact {mode} search needs vectors, but {reason}. mode=words needs none.",
                mode=mode,
                reason=reason.args[0],
            ) from reason
        notes.append(Message("This search used words only, because {reason}.", reason=reason.args[0]))
        return None


class _Search:
    """One search in one snapshot. Its `caveats` collect the reasons why the ranking may be approximate."""

    def __init__(
        self,
        selection: CandidateQuery,
        index: IndexState,
        terms: list[str],
        own: OverlayPassages,
        *,
        wanted: int,
        exact: bool,
    ) -> None:
        self.view = view = selection.view
        self._selection, self.terms, self._own, self._wanted, self._exact = selection, terms, own, wanted, exact
        self._corpus, self.behind = Corpus.of(view, index), False
        self.caveats: list[str] = []
        if (view.version < view.head or view.ref.branch) and (erased := self._selection.count_erased()):
            loss = Message("The texts of {erased:,} of this version's memories were erased", erased=erased)
            if exact:
                raise Pruned("{loss}, so no search of it is exact.", loss=loss)
            self.caveats.append(Message("{loss}, and are not searched.", loss=loss))

    def by_keywords(self) -> list[BestPassage]:
        keywords = self._keyword_scores()
        candidates = self._own.joined(recall.keyword_search(self._selection, keywords, self._wanted))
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
            candidates = recall.vector_search(selection, query_vector, keywords, self._wanted)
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
        scores = (
            mix(keywords.shares(candidates.numbers), candidates.similarities) if keywords else candidates.similarities
        )
        return self._best(candidates, scores)

    def _best(self, candidates: Candidates, scores: Scores) -> list[BestPassage]:
        if retrieval := self._selection.retrieval:
            scores = scores * retrieval.weights(candidates.revisions.tolist())
        return best_memories(candidates, scores, self._wanted)

    def _keyword_scores(self) -> KeywordScores:
        with_deleted = self._selection.filters.status != SearchStatus.ACTIVE
        return KeywordScores(self.view, self._corpus, self.terms, with_deleted=with_deleted, own=self._own.passages)

    def _check_gaps(self, candidates: Candidates) -> None:
        """Add a caveat if some candidates have no vector, or raise if the search must be exact."""
        waiting = len(np.unique(candidates.passages[candidates.waiting]))
        replaced = len(np.unique(candidates.passages[np.isnan(candidates.similarities)])) - waiting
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
