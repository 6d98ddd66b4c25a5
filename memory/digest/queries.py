"""The raw SQL that finds the memories which changed in a period or in some batches."""

from collections.abc import Collection
from typing import Any

from memory.access.visibility import visible_sql
from memory.db import sql
from memory.ledger.branch_sql import rows_on
from memory.ledger.models import Batch, Revision
from memory.ledger.read.views import View

_TOUCHES = f"({visible_sql()} OR {visible_sql('former_path')})"


def changed_memories(view: View, since: int, prefix: str, *, offset: int, limit: int) -> list[tuple[Any, ...]]:
    """Return a row for each memory whose visible text in the view is not that of version `since`, newest first.

    A row has the id of the revision to compare with (or None), that of the view's revision, the larger of their sizes,
    and the number of all rows. A memory that a first scan found later is compared with the text that it had then.
    """
    statement = f"""
        SELECT earlier.id, later.id, greatest(earlier.size, later.size), count(*) OVER ()
        FROM (
            SELECT *, op <> 'delete' AND {visible_sql()} AS live FROM ledger_revision
            WHERE line_id = %(branch)s AND data_version > %(since)s AND data_version <= %(version)s
              AND valid_until > %(version)s AND before = ''
        ) later
        LEFT JOIN ledger_revision earlier
            ON earlier.memory_id = later.memory_id AND earlier.line_id = %(branch)s AND earlier.op <> 'delete'
            AND earlier.valid_until > %(since)s AND earlier.valid_until <= %(version)s
            AND (earlier.data_version <= %(since)s OR earlier.before <> '') AND {visible_sql("earlier.path")}
        WHERE earlier.sha256 IS DISTINCT FROM CASE WHEN later.live THEN later.sha256 END
          AND starts_with(CASE WHEN later.live THEN later.path ELSE earlier.path END, %(prefix)s)
        ORDER BY later.data_version DESC, later.id LIMIT %(limit)s OFFSET %(offset)s
    """
    span = {"since": since, "prefix": prefix, "offset": offset, "limit": limit}
    return rows_on(view.ref, statement, view.parameters | span, replan=True)


def count_first_seen(view: View, since: int, prefix: str) -> int:
    """Return how many memories were recorded after version `since` with a text that is older than their history."""
    statement = f"""
        SELECT count(*) FROM ledger_revision
        WHERE line_id = %(branch)s AND data_version > %(since)s AND data_version <= %(version)s
          AND before <> '' AND op <> 'delete' AND {visible_sql()} AND starts_with(path, %(prefix)s)
    """
    return int(rows_on(view.ref, statement, view.parameters | {"since": since, "prefix": prefix}, replan=True)[0][0])


def revisions_after(view: View, since: int, revision_ids: Collection[int]) -> list[Revision]:
    """Return the revisions of these revisions' memories that were current at or after version `since`, oldest first.

    Each has its batch. Those at paths that are not visible are included.
    """
    statement = f"""
        SELECT {sql.columns(Revision, "revision")} FROM ledger_revision revision
        WHERE line_id = %(branch)s AND valid_until > %(since)s AND data_version <= %(version)s
          AND memory_id IN (SELECT memory_id FROM ledger_revision WHERE id = ANY(%(ids)s))
        ORDER BY data_version
    """
    rows = rows_on(view.ref, statement, view.parameters | {"since": since, "ids": list(revision_ids)}, replan=True)
    revisions = [sql.take_instance(Revision, iter(row)) for row in rows]
    batches = f"SELECT {sql.columns(Batch, 'batch')} FROM ledger_batch batch WHERE id = ANY(%s)"
    by_id = {
        row[0]: sql.take_instance(Batch, iter(row)) for row in sql.rows_among(batches, {r.batch_id for r in revisions})
    }
    for revision in revisions:
        revision.batch = by_id[revision.batch_id]
    return revisions


def first_revisions(view: View, versions: Collection[int], prefix: str, limit: int) -> list[Revision]:
    """Return the first `limit` revisions of each of these batches that touch a visible path under `prefix`."""
    # With `=` in place of BETWEEN, the planner may walk the whole table by id for each batch, if one batch is huge.
    statement = f"""
        SELECT {sql.columns(Revision, "revision")} FROM unnest(%(versions)s::bigint[]) wanted (version), LATERAL (
            SELECT * FROM ledger_revision
            WHERE line_id = %(branch)s AND data_version BETWEEN wanted.version AND wanted.version AND {_TOUCHES}
            ORDER BY line_id, data_version, id LIMIT {limit:d}
        ) revision
    """
    parameters = view.parameters | view.visibility.narrow(prefix).parameters | {"versions": list(versions)}
    return [sql.take_instance(Revision, iter(row)) for row in rows_on(view.ref, statement, parameters, replan=True)]


def replaced_revisions(view: View, revisions: Collection[Revision]) -> dict[tuple[int, int], Revision]:
    """Return the revisions that these replaced, by the memory id and the version of the newer revision."""
    statement = f"""
        SELECT {sql.columns(Revision, "revision")}
        FROM unnest(%(memories)s::bigint[], %(versions)s::bigint[]) newer (memory, version), LATERAL (
            SELECT * FROM ledger_revision
            WHERE line_id = %(branch)s AND memory_id = newer.memory AND data_version < newer.version
            ORDER BY data_version DESC LIMIT 1
        ) revision
    """
    newer = {"memories": [r.memory_id for r in revisions], "versions": [r.data_version for r in revisions]}
    rows = rows_on(view.ref, statement, view.parameters | newer, replan=True) if revisions else []
    replaced = (sql.take_instance(Revision, iter(row)) for row in rows)
    return {(revision.memory_id, revision.valid_until): revision for revision in replaced}
