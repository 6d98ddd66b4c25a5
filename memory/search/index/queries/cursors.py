"""The SQL that tells how far an index has got, and that starts and finishes a step of indexing."""

from typing import NamedTuple

from memory.access.visibility import ALL_PATHS, Visibility, visible_sql
from memory.db import sql
from memory.ledger.models import OPEN, Ref, Revision
from memory.search.index.queries.common import CHOSEN, IN_CHOSEN, as_arrays, index_parameters, tokenizer_sql
from memory.text.tokenizer import TOKENIZERS, Tokenizer

# The revisions after the chosen index's cursor.
_UNINDEXED = f"""
    FROM ledger_revision revision WHERE line_id = %(branch)s AND (data_version, id) > (
        coalesce((SELECT data_version FROM search_indexcursor WHERE line_id = %(branch)s AND {IN_CHOSEN}), -1),
        coalesce((SELECT revision_id FROM search_indexcursor WHERE line_id = %(branch)s AND {IN_CHOSEN}), 0)
    )
"""
# Whether the index that serves already has a revision.
_SERVED = f"""(data_version, id) <= (
    SELECT data_version, revision_id FROM search_indexcursor
    WHERE line_id = %(branch)s AND tokenizer = {tokenizer_sql()}
)"""
_AFTER_REVISION = "FROM ledger_revision WHERE line_id = %(branch)s AND (data_version, id) > (%(version)s, %(id)s)"
# The totals at a version. A branch that has indexed nothing of its own has main's totals at the fork.
_TOTALS = f"""(
    (SELECT passages, terms, data_version FROM search_totals
     WHERE line_id = %(branch)s AND {IN_CHOSEN} AND data_version <= %(version)s ORDER BY data_version DESC LIMIT 1)
    UNION ALL
    (SELECT passages, terms, data_version FROM search_totals
     WHERE line_id = %(main)s AND {IN_CHOSEN} AND data_version <= %(inherited)s ORDER BY data_version DESC LIMIT 1)
    UNION ALL SELECT 0, 0, -1
    ORDER BY data_version DESC LIMIT 1
) totals"""


class IndexState(NamedTuple):
    """What the keyword index knows of one version."""

    is_complete: bool
    """Every revision up to that version is indexed. Otherwise the totals are those of an earlier one."""
    passages: int
    """The number of live passages."""
    terms: int
    """The total number of terms in the live passages."""
    tokenizer: Tokenizer


class StepStart(NamedTuple):
    """The counters from which an indexing step continues, and the store's settings that it follows."""

    passages: int
    terms: int
    next_number: int
    encodings: list[str]
    history_vectors: bool
    tokenizer: int
    serves: bool
    """This is the index that answers searches. Only its steps maintain vectors and field keys."""


class UnindexedRevision(NamedTuple):
    revision: Revision
    full_text: bytes | None
    """The stored full text, if the revision has one. It has not been checked against its hash."""
    follows_a_delete: bool


def _span_parameters(ref: Ref, version: int) -> dict[str, int]:
    """Return the parameters of `_TOTALS`. Main inherits no version."""
    inherited = min(version, ref.branch.fork) if ref.branch else -1
    return {"branch": ref.branch_id, "version": version, "main": ref.store.main_branch_id, "inherited": inherited}


def index_state(ref: Ref, version: int, *, as_first_served: bool = False) -> IndexState:
    """Return the state of the index that serves, or with `as_first_served` of the one that served at `version`."""
    next_version = f"SELECT data_version {_UNINDEXED} ORDER BY data_version, id LIMIT 1"
    is_complete = f"coalesce(({next_version}) > %(version)s, true)"
    if ref.branch:
        is_complete += f" AND coalesce(({next_version.replace('%(branch)s', '%(main)s')}) > %(inherited)s, true)"
    statement = f"""
        WITH chosen AS MATERIALIZED (SELECT {tokenizer_sql(version="%(served_at)s")} AS tokenizer)
        SELECT {is_complete}, passages, terms, tokenizer FROM chosen, {_TOTALS}
    """
    served = {"store": ref.store.id, "served_at": version if as_first_served else OPEN}
    [(complete, passages, terms, tokenizer)] = sql.rows(statement, _span_parameters(ref, version) | served)
    return IndexState(complete, passages, terms, TOKENIZERS[tokenizer])


def count_unindexed(
    ref: Ref, *, until: int = OPEN, visibility: Visibility = ALL_PATHS, most: int = OPEN, tokenizer: int | None = None
) -> int:
    """Return how many revisions the keyword index lacks. Counting stops at `most`."""
    statement = f"""
        WITH {CHOSEN} SELECT count(*) FROM (
            SELECT {_UNINDEXED} AND data_version <= %(until)s AND {visible_sql()}
            ORDER BY data_version, id LIMIT %(most)s
        ) counted
    """
    parameters = {"until": until, "most": most, **visibility.parameters}
    return int(sql.value(statement, parameters | index_parameters(ref, tokenizer)))


def next_unindexed(
    ref: Ref, most: int, most_bytes: int, after: Revision | None = None, *, tokenizer: int | None = None
) -> list[UnindexedRevision]:
    """Return the next revisions to index, in order: at most `most`, and no more once they add up to `most_bytes`.

    They follow the index's cursor, or the revision `after` if one is given. An index that does not serve never
    gets ahead of the one that does, which must see each revision to save its field keys.
    """
    following = _AFTER_REVISION if after else _UNINDEXED
    if tokenizer is not None:
        following += f" AND ((SELECT tokenizer FROM chosen) = {tokenizer_sql()} OR {_SERVED})"
    position = {"version": after.data_version, "id": after.id} if after else {}
    statement = f"""
        WITH {CHOSEN} SELECT {sql.columns(Revision, "revision")},
            (SELECT full_text FROM ledger_payload WHERE revision_id = revision.id),
            'delete' IS NOT DISTINCT FROM (
                SELECT op FROM ledger_revision WHERE memory_id = revision.memory_id AND line_id = revision.line_id
                AND data_version < revision.data_version ORDER BY data_version DESC LIMIT 1
            )
        FROM (
            SELECT *, sum(size) OVER (ORDER BY data_version, id ROWS UNBOUNDED PRECEDING) - size AS earlier_bytes
            FROM (SELECT * {following} ORDER BY data_version, id LIMIT {most:d}) waiting
        ) revision
        WHERE earlier_bytes < {most_bytes:d} ORDER BY data_version, id
    """
    rows = map(iter, sql.rows(statement, index_parameters(ref, tokenizer) | position))
    return [UnindexedRevision(sql.take_instance(Revision, row), *row) for row in rows]


def step_start(ref: Ref, tokenizer: int | None) -> StepStart:
    """Return where the ref's next step starts. A branch's first occurrence id follows main's last."""
    statement = f"""
        WITH {CHOSEN} SELECT passages, terms, coalesce(
            (SELECT occurrences FROM search_indexcursor WHERE line_id = %(branch)s AND {IN_CHOSEN}),
            (SELECT occurrences FROM search_indexcursor WHERE line_id = %(main)s AND {IN_CHOSEN}),
            0
        ), encodings, history_vectors, tokenizer, tokenizer = {tokenizer_sql()}
        FROM chosen, {_TOTALS}, ledger_store WHERE id = %(store)s
    """
    return StepStart(*sql.rows(statement, _span_parameters(ref, OPEN) | index_parameters(ref, tokenizer))[0])


def finish_step(ref: Ref, tokenizer: int, last: Revision, next_number: int, totals: dict[int, tuple[int, int]]) -> None:
    """Move the cursor to `last`, and save the (live passages, their terms) that `totals` has for each version."""
    statement = f"""
        WITH totals AS (
            INSERT INTO search_totals (line_id, tokenizer, data_version, passages, terms)
            SELECT %(branch)s, {tokenizer:d}, * FROM unnest(
                {sql.array("versions", "bigint")}, {sql.array("passages", "bigint")}, {sql.array("terms", "bigint")}
            )
            ON CONFLICT (line_id, tokenizer, data_version)
            DO UPDATE SET passages = excluded.passages, terms = excluded.terms
        )
        INSERT INTO search_indexcursor (line_id, tokenizer, data_version, revision_id, occurrences, erasures)
        VALUES (%(branch)s, {tokenizer:d}, %(version)s, %(revision)s, %(next_number)s, 0)
        ON CONFLICT (line_id, tokenizer) DO UPDATE
        SET data_version = excluded.data_version, revision_id = excluded.revision_id, occurrences = excluded.occurrences
    """
    cursor = {"branch": ref.branch_id, "version": last.data_version, "revision": last.id, "next_number": next_number}
    sql.rows(statement, cursor | {"versions": list(totals)} | as_arrays(["passages", "terms"], totals.values()))


def commit_without_waiting() -> None:
    """Let this transaction commit without waiting for the disk."""
    sql.rows(f"SELECT {sql.ASYNC_COMMIT}")
