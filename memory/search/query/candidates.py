"""The passages that a search chooses from. Every filter is applied here, before anything is cut off."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from memory.access.visibility import visible_sql
from memory.ledger.models import OPEN
from memory.ledger.read.record_filter import RetrievalFilter
from memory.ledger.read.views import View
from memory.ledger.refs import rows_on
from memory.records.rules import Situation
from memory.search.embedding.embedder import Model
from memory.search.embedding.encoders import Floats
from memory.search.index.branches import index_rows
from memory.search.index.field_keys import filter_keys
from memory.search.query.bm25 import Numbers, Scores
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
    """All of them must hold."""
    situation: Situation | None = field(default_factory=Situation)
    """For the schema's retrieval policy, if there is one. None searches all records."""

    def __post_init__(self) -> None:
        check_prefix(self.prefix)
        filter_keys(self.fields)

    @property
    def field_keys(self) -> list[int]:
        return filter_keys(self.fields)


@dataclass(frozen=True)
class QueryVector:
    """A query's vector."""

    model: Model
    vector: Floats


@dataclass(frozen=True)
class Candidates:
    """Arrays of one length, with an entry for each occurrence."""

    numbers: Numbers
    revisions: Numbers
    passages: Numbers
    similarities: Scores
    """NaN where the passage has no vector of the query's model."""
    waiting: NDArray[np.bool_]
    """Where it is to get one."""

    def memories(self, among: Any = slice(None)) -> int:
        return len(np.unique(self.revisions[among]))


_STATUS = {SearchStatus.ACTIVE: "op <> 'delete'", SearchStatus.DELETED: "op = 'delete'", SearchStatus.ANY: "true"}
_HAS_FIELDS = "revision.id IN (SELECT revision_id FROM search_fieldkeys WHERE keys @> %(fields)s::bigint[])"
_COUNT_ERASED = f"""
    SELECT count(*) FROM ledger_revision WHERE line_id = %(branch)s AND erasure <> '' AND path_until > %(version)s
    AND data_version <= %(version)s AND {visible_sql()} AND (%(deleted)s OR op <> 'delete')
"""
_ALL_REVISIONS = "ledger_revision revision USING (line_id, memory_id)"
# For a few occurrences: straight to each one's revision, however long its memory's history is.
_THEIR_REVISIONS = """LATERAL (
    SELECT * FROM ledger_revision
    WHERE memory_id = occurrence.memory_id AND line_id = %(branch)s AND data_version <= %(version)s
    ORDER BY data_version DESC LIMIT 1
) revision USING (line_id, memory_id)"""
_SOME_OCCURRENCES = """(
    SELECT * FROM search_occurrence WHERE line_id = %(branch)s AND number = ANY(%(numbers)b::int[])
    UNION SELECT * FROM search_occurrence WHERE passage_id = ANY(%(passages)b::bigint[])
)"""
_SIMILARITY = """(
    SELECT CASE WHEN model = %(model)s THEN -(vector <#> (SELECT %(vector)b::float8[]::vector)) ELSE 'Infinity' END
    FROM search_embedding WHERE passage_id = occurrence.passage_id AND {}
)"""
# That a replaced passage still has a vector would tell a token that someone else's memory holds it.
_VISIBLE_TODAY = f"""EXISTS (
    SELECT FROM search_occurrence today JOIN ledger_revision head USING (line_id, memory_id)
    WHERE today.passage_id = occurrence.passage_id AND line_id = %(branch)s
      AND today.valid_until = {OPEN} AND head.valid_until = {OPEN} AND {visible_sql("head.path")} OFFSET 0
)"""
# A memory that has left a token's prefix is ranked by what it said while it was there.
_LATER_IF_VISIBLE = f"""CASE WHEN (
    SELECT {visible_sql()} FROM ledger_revision WHERE memory_id = revision.memory_id AND line_id = %(branch)s
    AND data_version <= %(text_version)s ORDER BY data_version DESC LIMIT 1
) THEN %(text_version)s ELSE %(version)s END"""


@dataclass(frozen=True)
class CandidateQuery:
    view: View
    filters: Filters
    text_version: int
    """Whose passages stand for the view's memories."""
    hidden: Sequence[str] = ()
    """Paths that don't count."""
    judge: RetrievalFilter | None = None

    def everything(self, meaning: QueryVector | None) -> Candidates:
        return self._fetch("search_occurrence", _ALL_REVISIONS, meaning)

    def among(self, numbers: Numbers, passages: Sequence[int] = (), meaning: QueryVector | None = None) -> Candidates:
        return self._fetch(
            _SOME_OCCURRENCES, _THEIR_REVISIONS, meaning, numbers=numbers.tolist(), passages=list(passages)
        )

    def is_narrower_than(self, memories: int) -> bool:
        """False without a look if nothing is filtered."""
        filters = self.filters
        if not (
            self.view.visibility.restricted
            or filters.prefix
            or filters.fields
            or filters.status == SearchStatus.DELETED
        ):
            return False
        statement = f"SELECT FROM ledger_revision revision WHERE {self._conditions()} OFFSET {memories:d} LIMIT 1"
        return not index_rows(self.view.ref, f"SELECT 1 FROM ({statement}) more", self._parameters())

    def count_erased(self) -> int:
        """Of the view's memories. Those that the filters leave out count too, since they moved the scores."""
        parameters = self._parameters() | {"deleted": self.filters.status != SearchStatus.ACTIVE}
        return int(rows_on(self.view.ref, _COUNT_ERASED, parameters)[0][0])

    def _conditions(self) -> str:
        conditions = [
            "line_id = %(branch)s AND data_version <= %(version)s AND path_until > %(version)s AND erasure = ''",
            _STATUS[self.filters.status],
            "" if self.view.include_legacy else "NOT legacy",
            visible_sql() if self.view.visibility.restricted else "",
            "starts_with(path, %(prefix)s)" if self.filters.prefix else "",
            "path <> ALL(%(hidden)s::text[])" if self.hidden else "",
            _HAS_FIELDS if self.filters.fields else "",
        ]
        return " AND ".join(filter(None, conditions))

    def _parameters(self) -> dict[str, Any]:
        filters = {"prefix": self.filters.prefix, "fields": self.filters.field_keys, "hidden": list(self.hidden)}
        return self.view.parameters | filters | {"text_version": self.text_version}

    def _fetch(self, occurrences: str, revisions: str, meaning: QueryVector | None, **more: Any) -> Candidates:
        view, similarity = self.view, "NULL"
        if meaning:
            more |= {"model": meaning.model.id, "vector": meaning.vector.tolist()}
            guarded = view.visibility.restricted and view.version < view.head and not view.store.history_vectors
            similarity = _SIMILARITY.format(_VISIBLE_TODAY if guarded else "true")
        moment = (
            _LATER_IF_VISIBLE if view.visibility.restricted and self.text_version > view.version else "%(text_version)s"
        )
        # Packed, because a Python object for each value would cost more than the query.
        statement = f"""
            SELECT coalesce(string_agg(
                int8send(number) || int8send(revision.id) || int8send(passage_id)
                || float8send(coalesce({similarity}, 'NaN'::float8)), ''
            ), '')
            FROM {occurrences} occurrence JOIN {revisions}
            WHERE {self._conditions()}
              AND valid_from <= {moment} AND occurrence.valid_until > {moment}
        """
        [(packed,)] = index_rows(view.ref, statement, self._parameters() | more)
        found = np.frombuffer(packed, ">i8, >i8, >i8, >f8")
        if self.judge:
            found = found[~np.isnan(self.judge.weights(found["f1"].tolist()))]
        numbers, revision_ids, passages = (found[column].astype(np.int64) for column in ("f0", "f1", "f2"))
        waiting = np.isinf(found["f3"])
        return Candidates(numbers, revision_ids, passages, np.where(waiting, np.nan, found["f3"]), waiting)
