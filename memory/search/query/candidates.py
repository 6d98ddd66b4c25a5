"""Selects the passages that a search ranks. Every filter is applied here, before any limit."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memory.ledger.read.record_filter import RetrievalFilter
from memory.ledger.read.views import View
from memory.records.rules import Situation
from memory.search.embedding.embedder import Model
from memory.search.embedding.encoders import Floats
from memory.search.index.field_keys import filter_keys
from memory.search.query import queries
from memory.search.query.keywords.bm25 import Numbers, Scores
from memory.text.paths import check_prefix


class SearchStatus(StrEnum):
    ACTIVE = "active"
    DELETED = "deleted"
    ANY = "any"


@dataclass(frozen=True)
class Filters:
    prefix: str = ""
    status: SearchStatus = SearchStatus.ACTIVE
    fields: Sequence[str] = ()
    """Field filters, all of which must match."""
    situation: Situation | None = field(default_factory=Situation)
    """The scope and time to which the schema's retrieval policy is applied. None searches all records."""

    def __post_init__(self) -> None:
        check_prefix(self.prefix)
        filter_keys(self.fields)

    @property
    def field_keys(self) -> list[int]:
        return filter_keys(self.fields)


@dataclass(frozen=True)
class QueryVector:
    """A query's vector, with the model that made it."""

    model: Model
    vector: Floats


@dataclass(frozen=True)
class Candidates:
    """The occurrences that a search ranks, as parallel arrays."""

    numbers: Numbers
    revisions: Numbers
    passages: Numbers
    similarities: Scores
    """NaN where the passage has no vector of the query's model."""
    waiting: NDArray[np.bool_]
    """True where the passage is queued for a vector."""
    is_label: NDArray[np.bool_]
    in_path_order: bool
    """The arrays are sorted by path, so breaking a tie needs no query."""

    def followed_by(self, others: "Candidates") -> "Candidates":
        """Return these candidates and then `others`, which lose ties against them."""
        arrays = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        joined: dict[str, Any] = {name: np.concatenate([array, vars(others)[name]]) for name, array in arrays.items()}
        return replace(self, **joined)

    def with_vectors_for_labels(self) -> "Candidates":
        """Return a copy in which each label stands for its memory's most similar passage, if any has a vector."""
        known = np.flatnonzero(~np.isnan(self.similarities))
        best_first = known[np.lexsort((self.numbers[known], -self.similarities[known]))]
        revisions, positions = np.unique(self.revisions[best_first], return_index=True)
        labels = np.flatnonzero(self.is_label & np.isin(self.revisions, revisions))
        best = best_first[positions[revisions.searchsorted(self.revisions[labels])]]
        passages, similarities = self.passages.copy(), self.similarities.copy()
        passages[labels], similarities[labels] = passages[best], similarities[best]
        return replace(self, passages=passages, similarities=similarities)

    def memories(self, among: Any = slice(None)) -> int:
        """Count the distinct memories of the candidates, or of those that the mask `among` selects."""
        return len(np.unique(self.revisions[among]))


@dataclass(frozen=True)
class CandidateQuery:
    """Fetches the candidates that pass a search's filters."""

    view: View
    tokenizer: int
    """The version of the tokenizer whose index is read."""
    filters: Filters
    text_version: int
    """The version whose passages are ranked. It is later than the view's if old passages have no vectors."""
    hidden: Sequence[str] = ()
    """Paths to leave out, because a task has written over them."""
    retrieval: RetrievalFilter | None = None

    @property
    def has_filters(self) -> bool:
        """Whether the filters or the token's folders may leave out most of the store."""
        filters, restricted = self.filters, self.view.visibility.restricted
        return bool(restricted or filters.prefix or filters.fields or filters.status == SearchStatus.DELETED)

    def everything(self, query_vector: QueryVector | None) -> Candidates:
        return self._fetch(query_vector, None)

    def among(
        self, numbers: Numbers, passages: Sequence[int] = (), query_vector: QueryVector | None = None
    ) -> Candidates:
        """Fetch only the candidates that have one of these occurrence ids (`numbers`) or passage ids."""
        return self._fetch(query_vector, (numbers.tolist(), passages))

    def is_narrower_than(self, memories: int) -> bool:
        """Return whether the filters leave at most this many memories. With no filter, return False without a query."""
        return self.has_filters and not queries.has_more_than(self.view, self._wanted(), memories)

    def count_erased(self) -> int:
        """Count the view's erased memories, even those that the filters leave out, since they affected the scores."""
        return queries.count_erased(self.view, deleted=self.filters.status != SearchStatus.ACTIVE)

    def _wanted(self) -> queries.RevisionFilter:
        filters = self.filters
        return queries.RevisionFilter(filters.status, filters.prefix, filters.field_keys, list(self.hidden))

    def _fetch(self, query_vector: QueryVector | None, among: tuple[list[int], Sequence[int]] | None) -> Candidates:
        vector = (query_vector.model.id, query_vector.vector) if query_vector else None
        packed = queries.packed_candidates(self.view, self.tokenizer, self._wanted(), self.text_version, vector, among)
        rows = np.frombuffer(packed, ">i8, >i8, >i8, >f8, ?")
        if self.retrieval:
            rows = rows[~np.isnan(self.retrieval.weights(rows["f1"].tolist()))]
        numbers, revision_ids, passages = (rows[column].astype(np.int64) for column in ("f0", "f1", "f2"))
        waiting = np.isinf(rows["f3"])
        similarities = np.where(waiting, np.nan, rows["f3"])
        return Candidates(
            numbers, revision_ids, passages, similarities, waiting, rows["f4"], in_path_order=among is not None
        )
