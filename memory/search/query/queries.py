"""The raw SQL that a search runs to find, order and load its candidates."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from memory.access.visibility import visible_sql
from memory.db import sql
from memory.ledger.branch_sql import rows_on
from memory.ledger.models import OPEN, Revision
from memory.ledger.read.views import View
from memory.search.embedding.encoders import Floats
from memory.search.index.queries import index_rows

_STATUS = {"active": "op <> 'delete'", "deleted": "op = 'delete'", "any": "true"}
_HAS_FIELDS = "revision.id IN (SELECT revision_id FROM search_fieldkeys WHERE keys @> %(field_keys)s::bigint[])"
_NUMBERED = (
    f"SELECT * FROM search_occurrence WHERE line_id = %(branch)s AND number = ANY({sql.array('numbers', 'int')})"
)
_OF_PASSAGES = f"SELECT * FROM search_occurrence WHERE passage_id = ANY({sql.array('passages', 'bigint')})"
# For a few occurrences, look up each one's revision directly, so that a long history costs nothing.
_THEIR_REVISIONS = """LATERAL (
    SELECT * FROM ledger_revision
    WHERE memory_id = occurrence.memory_id AND line_id = %(branch)s AND data_version <= %(version)s
    ORDER BY data_version DESC LIMIT 1
) revision USING (line_id, memory_id)"""
# A token with a prefix gets a vector only for a passage that it can see now. Otherwise, a replaced passage that still
# has a vector would reveal that a memory outside the prefix contains it.
_VISIBLE_TODAY = f"""EXISTS (
    SELECT FROM search_occurrence today JOIN ledger_revision head USING (line_id, memory_id)
    WHERE today.passage_id = occurrence.passage_id AND line_id = %(branch)s
      AND today.valid_until = {OPEN} AND head.valid_until = {OPEN} AND {visible_sql("head.path")} OFFSET 0
)"""
# A memory that has left a token's prefix is ranked by its text at the view's version, not by its later text.
_LATER_IF_VISIBLE = f"""CASE WHEN (
    SELECT {visible_sql()} FROM ledger_revision WHERE memory_id = revision.memory_id AND line_id = %(branch)s
    AND data_version <= %(text_version)s ORDER BY data_version DESC LIMIT 1
) THEN %(text_version)s ELSE %(version)s END"""


class RevisionFilter(NamedTuple):
    """Which of a view's revisions a search considers."""

    status: str
    prefix: str
    field_keys: list[int]
    hidden: list[str]

    def sql(self, view: View) -> tuple[str, dict[str, Any]]:
        """Return the SQL condition on `revision`, and its parameters."""
        conditions = [
            "line_id = %(branch)s AND data_version <= %(version)s AND path_until > %(version)s AND erasure = ''",
            _STATUS[self.status],
            "" if view.include_legacy else "NOT legacy",
            visible_sql() if view.visibility.restricted else "",
            "starts_with(path, %(prefix)s)" if self.prefix else "",
            "path <> ALL(%(hidden)s::text[])" if self.hidden else "",
            _HAS_FIELDS if self.field_keys else "",
        ]
        return " AND ".join(filter(None, conditions)), view.parameters | self._asdict()


def has_more_than(view: View, wanted: RevisionFilter, count: int) -> bool:
    condition, parameters = wanted.sql(view)
    statement = f"SELECT 1 FROM ledger_revision revision WHERE {condition} OFFSET {count:d} LIMIT 1"
    return bool(rows_on(view.ref, statement, parameters, replan=True))


def packed_candidates(
    view: View,
    tokenizer: int,
    wanted: RevisionFilter,
    text_version: int,
    vector: tuple[int, Floats] | None,
    among: tuple[list[int], Sequence[int]] | None,
) -> bytes:
    """Return each candidate's occurrence id, revision id, passage id and similarity, and whether it is a label.

    They are packed, because a Python object for each value would cost more than the query. `vector` has a model's id
    and the query's vector. `among` limits the candidates to those with one of its occurrence ids or passage ids, and
    sorts them by path.
    """
    (condition, parameters), restricted = wanted.sql(view), view.visibility.restricted
    parameters["text_version"] = text_version
    occurrences, revisions = "search_occurrence", "ledger_revision revision USING (line_id, memory_id)"
    similarity = "NULL"
    if among:
        occurrences = f"({_NUMBERED} UNION {_OF_PASSAGES})" if among[1] else f"({_NUMBERED} OFFSET 0)"
        revisions = _THEIR_REVISIONS
        parameters |= {"numbers": among[0], "passages": list(among[1])}
    if vector:
        parameters |= {"model": vector[0], "vector": vector[1].tolist()}
        guarded = restricted and view.version < view.head and not view.store.history_vectors
        similarity = f"""CASE WHEN NOT is_label THEN (
            SELECT CASE WHEN model = %(model)s THEN -(vector <#> (SELECT %(vector)b::float8[]::vector))
                ELSE 'Infinity' END
            FROM search_embedding WHERE passage_id = occurrence.passage_id AND {_VISIBLE_TODAY if guarded else "true"}
        ) END"""
    moment = _LATER_IF_VISIBLE if restricted and text_version > view.version else "%(text_version)s"
    statement = f"""
        SELECT coalesce(string_agg(
            int8send(number) || int8send(revision.id) || int8send(passage_id)
            || float8send(coalesce({similarity}, 'NaN'::float8)) || boolsend(is_label),
            '' {"ORDER BY path" if among else ""}
        ), '')
        FROM {occurrences} occurrence JOIN {revisions}
        WHERE {condition} AND valid_from <= {moment} AND occurrence.valid_until > {moment}
    """
    # Given candidates are looked up one by one, so only a field filter leaves the planner a choice.
    replan = not among or bool(wanted.field_keys)
    return bytes(index_rows(view.ref, tokenizer, statement, parameters, replan=replan)[0][0])


def count_erased(view: View, *, deleted: bool) -> int:
    """Return how many of the view's memories have a pruned or forgotten text. Deleted ones count if `deleted`."""
    statement = f"""
        SELECT count(*) FROM ledger_revision WHERE line_id = %(branch)s AND erasure <> '' AND path_until > %(version)s
        AND data_version <= %(version)s AND {visible_sql()} AND (%(deleted)s OR op <> 'delete')
    """
    return int(rows_on(view.ref, statement, view.parameters | {"deleted": deleted})[0][0])


def visible_totals(view: View, tokenizer: int) -> tuple[int, int, list[int]]:
    """Return the count of the view's live passages, the count of their terms, and the ids of their occurrences.

    Labels are among the ids, but not in the counts.
    """
    statement = f"""
        SELECT count(*) FILTER (WHERE NOT is_label), coalesce(sum(length), 0),
            coalesce(array_agg(number), ARRAY[]::int[])
        FROM ledger_revision revision JOIN search_occurrence occurrence USING (line_id, memory_id)
        WHERE line_id = %(branch)s AND {visible_sql()} AND op <> 'delete'
          AND data_version <= %(version)s AND path_until > %(version)s
          AND valid_from <= %(version)s AND occurrence.valid_until > %(version)s
    """
    [(passages, terms, numbers)] = index_rows(view.ref, tokenizer, statement, view.parameters)
    return passages, terms, numbers


def first_revisions(view: View, tokenizer: int, numbers: list[int]) -> list[tuple[int, int, str]]:
    """Return (occurrence id, id of the revision that added the passage, passage text) for these occurrence ids.

    An occurrence is left out if that revision is erased, or is outside the caller's prefix. So is a label.
    """
    statement = f"""
        SELECT number, revision.id, (SELECT text FROM search_passage WHERE id = passage_id)
        FROM search_occurrence occurrence, LATERAL (
            SELECT id, path, erasure FROM ledger_revision
            WHERE line_id = %(branch)s AND memory_id = occurrence.memory_id AND data_version = occurrence.valid_from
            LIMIT 1
        ) revision
        WHERE line_id = %(branch)s AND number = ANY(%(numbers)s::int[]) AND NOT is_label
          AND erasure = '' AND {visible_sql()}
    """
    return index_rows(view.ref, tokenizer, statement, view.parameters | {"numbers": numbers})


def in_rank_order(columns: Sequence[list[Any]], limit: int) -> list[tuple[int, int, float]]:
    """Turn columns of revision ids, passage ids and scores into rows, ordered by score and then by path."""
    statement = f"""
        SELECT id, passage, score FROM unnest(
            {sql.array("ids", "bigint")}, {sql.array("passages", "bigint")}, {sql.array("scores", "float8")}
        ) best (id, passage, score)
        ORDER BY score DESC, (SELECT path FROM ledger_revision WHERE id = best.id) LIMIT (SELECT %(limit)s::bigint)
    """
    return sql.rows(statement, dict(zip(["ids", "passages", "scores", "limit"], [*columns, limit], strict=True)))


def load_matches(revision_ids: list[int], passage_ids: list[int]) -> list[tuple[Revision, bytes | None, str]]:
    """Return (revision, its stored full text if it has one, passage text) for each pair of ids, in any order."""
    statement = f"""
        SELECT {sql.columns(Revision, "revision")},
            (SELECT full_text FROM ledger_payload WHERE revision_id = revision.id),
            (SELECT text FROM search_passage WHERE id = wanted.passage)
        FROM unnest({sql.array("revisions", "bigint")}, {sql.array("passages", "bigint")}) wanted (id, passage),
            LATERAL (SELECT * FROM ledger_revision WHERE id = wanted.id LIMIT 1) revision
    """
    rows = sql.rows(statement, {"revisions": revision_ids, "passages": passage_ids}) if revision_ids else []
    return [(sql.take_instance(Revision, row), next(row), next(row)) for row in map(iter, rows)]
