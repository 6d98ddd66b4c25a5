"""The raw SQL of timelines, comparisons, activity charts and searches for a phrase."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing
from typing import Any

from django.db.models import QuerySet

from memory.access.visibility import visible_sql
from memory.core.limits import MIB
from memory.db import sql
from memory.ledger.branch_sql import rows_on
from memory.ledger.models import Batch, Revision
from memory.ledger.read.views import View

_LARGEST_STREAMED_TEXT = MIB // 4
_NEWEST = f"""
    SELECT {sql.columns(Revision, "revision")}, {sql.columns(Batch, "batch")},
           (SELECT cardinality(versions) FROM ledger_carriedhistory WHERE revision_id = revision.id)
    FROM (
        SELECT * FROM ledger_revision
        WHERE line_id = %(branch)s AND memory_id = %(memory)s AND data_version <= %(newest)s::bigint
          AND {visible_sql()}
        ORDER BY data_version DESC LIMIT (SELECT %(limit)s)
    ) revision, LATERAL (SELECT * FROM ledger_batch WHERE id = revision.batch_id LIMIT 1) batch
    ORDER BY revision.data_version DESC
"""


def newest_revisions(view: View, memory_id: int, newest: int, limit: int) -> Iterator[tuple[Revision, int | None]]:
    """Yield up to `limit` revisions of a memory, from version `newest` back.

    Each comes with the number of entries in its file's history block that were not imported, or None if it has no such
    block.
    """
    page = {"memory": memory_id, "newest": newest, "limit": limit}
    for row in map(iter, rows_on(view.ref, _NEWEST, view.parameters | page)):
        revision = sql.take_instance(Revision, row)
        revision.batch = sql.take_instance(Batch, row)
        yield revision, next(row)


def differences(
    view: View, earlier: int, later: int, prefix: str
) -> list[tuple[int | None, int | None, str, str, bool]]:
    """Return a row for each memory that differs between two versions.

    A row has the earlier and the later revision's id, their paths, and whether the memory's earlier state is unknown.
    """
    # Only a memory with a revision between the versions can differ. One that is not visible counts as absent.
    statement = f"""
        SELECT earlier.id, later.id, earlier.path, later.path, earlier.id IS NULL AND touched.memory_id IN (
            SELECT memory_id FROM ledger_revision
            WHERE line_id = %(branch)s AND before <> '' AND data_version > %(earlier)s
        )
        FROM ledger_revision touched
        LEFT JOIN LATERAL (SELECT touched.* WHERE op <> 'delete' AND {visible_sql()}) later ON true
        LEFT JOIN ledger_revision earlier
            ON earlier.memory_id = touched.memory_id AND earlier.line_id = %(branch)s AND earlier.op <> 'delete'
            AND earlier.data_version <= %(earlier)s AND earlier.valid_until > %(earlier)s
            AND {visible_sql("earlier.path")}
        WHERE touched.line_id = %(branch)s AND touched.data_version > %(earlier)s AND touched.data_version <= %(later)s
          AND touched.valid_until > %(later)s
          AND (earlier.path, earlier.sha256) IS DISTINCT FROM (later.path, later.sha256)
          AND (starts_with(earlier.path, %(prefix)s) OR starts_with(later.path, %(prefix)s))
    """
    span = {"earlier": earlier, "later": later, "prefix": prefix}
    return rows_on(view.ref, statement, view.parameters | span, replan=True)


def activity_counts(view: View, edges: list[int]) -> dict[int, list[int]]:
    """Return a dict from n to the counts of batches, creates, changes and deletes in the nth period of `edges`.

    `edges` has the versions at which the periods start. The first period is number 1, and empty ones are left out.
    """
    # For a prefix token, a rename out of its folder counts as a delete.
    statement = f"""
        SELECT width_bucket(data_version, %(edges)s::bigint[]), count(*), sum(creates), sum(changes), sum(deletes)
        FROM (
            SELECT data_version, count(*) FILTER (WHERE op = 'create') creates, count(*) changes,
                   count(*) FILTER (WHERE op = 'delete' OR NOT {visible_sql()}) deletes
            FROM ledger_revision
            WHERE line_id = %(branch)s AND data_version BETWEEN %(since)s AND %(version)s
              AND ({visible_sql()} OR {visible_sql("former_path")})
            GROUP BY data_version
        ) batch GROUP BY 1
    """
    rows = rows_on(view.ref, statement, view.parameters | {"edges": edges, "since": edges[0]}, replan=True)
    return {number: list(map(int, counts)) for number, *counts in rows}


def stream_full_texts(
    revisions: QuerySet[Revision], field: str, count: int
) -> AbstractContextManager[Iterator[tuple[Any, str, bytes | None]]]:
    """Stream (`field`, sha256, text) for the first `count` revisions by `field`, and those that tie with the last.

    The text is None if it is erased, large, or stored only as a diff. It has not been checked against the hash.
    """
    columns = revisions.order_by(field).values_list(field, "sha256", "id", "erasure", "size")
    ordered, parameters = columns.query.sql_with_params()
    statement = f"""
        SELECT key, sha256, (
            SELECT full_text FROM ledger_payload
            WHERE revision_id = id AND erasure = '' AND size <= {_LARGEST_STREAMED_TEXT:d}
        )
        FROM ({ordered} FETCH FIRST {count:d} ROWS WITH TIES) revision (key, sha256, id, erasure, size) ORDER BY key
    """
    return closing(sql.stream(statement, parameters))
