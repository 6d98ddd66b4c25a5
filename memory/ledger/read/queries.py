"""The raw SQL that reads revisions, texts, folders, records and the change feed."""

import sys
from collections.abc import Collection, Iterator, Sequence
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

from django.utils import timezone

from memory.access.visibility import Visibility, visible_sql
from memory.db import sql
from memory.ledger.branch_sql import inherited_columns, rows_on
from memory.ledger.models import OPEN, Memory, Ref, Revision
from memory.ledger.queries import HEAD_AND_MOMENT, moment_parameters
from memory.ledger.read.views import View

LAST_CHARACTER = chr(sys.maxunicode)
_WITH_MEMORY_COLUMNS = f"{sql.columns(Revision, 'revision')}, {sql.columns(Memory, 'memory')}"
_MEMORY = "LATERAL (SELECT * FROM ledger_memory WHERE id = revision.memory_id LIMIT 1) memory"
SELECT_WITH_MEMORY = f"SELECT {_WITH_MEMORY_COLUMNS} FROM ledger_revision revision, {_MEMORY}"
_RECORD_COLUMNS = "revision_id, path, data_version, fields::text, names, keys"
_TOUCHES = f"line_id = %(branch)s AND ({visible_sql()} OR {visible_sql('former_path')})"


def take_with_memory(row: Iterator[Any]) -> Revision:
    """Build a revision and its memory from a row of `SELECT_WITH_MEMORY`."""
    revision = sql.take_instance(Revision, row)
    revision.memory = sql.take_instance(Memory, row)
    return revision


def _latest_at_path(version: str) -> str:
    """Return SQL for the last revision that was put at the parameter `path` by a version, which is given as SQL."""
    # Skip revisions with an empty path range. Forgetting adds such revisions to a deleted memory whose path was reused.
    return f"""
        SELECT * FROM ledger_revision
        WHERE line_id = %(branch)s AND path = %(path)s AND data_version <= {version} AND path_until > data_version
        ORDER BY data_version DESC LIMIT 1
    """


def revision_at_path(view: View, path: str) -> Revision | None:
    """Return the revision at `path` in the view, even a deleted one. The caller checks that the path is visible."""
    statement = f"SELECT {_WITH_MEMORY_COLUMNS} FROM ({_latest_at_path('%(version)s')}) revision, {_MEMORY}"
    rows = rows_on(view.ref, statement, {"branch": view.branch_id, "path": path, "version": view.version})
    latest = take_with_memory(iter(rows[0])) if rows else None
    return latest if latest and latest.path_until > view.version else None


def _segment(longest: int) -> str:
    """Return SQL joins that give the revision `wanted` the revisions (`link`) and payloads that rebuild its text."""
    same_chain = "memory_id = wanted.memory_id AND line_id = wanted.line_id AND data_version >= wanted.data_version"
    return f"""
        CROSS JOIN LATERAL (
            SELECT data_version FROM (
                SELECT id, data_version FROM ledger_revision WHERE {same_chain}
                ORDER BY data_version LIMIT {longest:d}
            ) newer
            WHERE (SELECT full_text IS NOT NULL FROM ledger_payload WHERE revision_id = newer.id)
            ORDER BY data_version LIMIT 1
        ) segment_end
        CROSS JOIN LATERAL (
            SELECT id, sha256, data_version FROM ledger_revision
            WHERE {same_chain} AND data_version <= segment_end.data_version
            ORDER BY data_version LIMIT {longest:d}
        ) link
        LEFT JOIN LATERAL (SELECT * FROM ledger_payload WHERE revision_id = link.id LIMIT 1) payload ON true
    """


def segments(revision_ids: Collection[int], longest: int) -> list[tuple[int, str, bytes | None, bytes | None]]:
    """Return the rows from which the texts of these revisions are rebuilt: (wanted id, sha256, diff, full text).

    For each wanted revision, the rows go from the nearest full text, within `longest` revisions, back to that revision.
    """
    statement = f"""
        SELECT wanted.id, link.sha256, payload.reverse_diff, payload.full_text
        FROM ledger_revision wanted {_segment(longest)}
        WHERE wanted.id = ANY(%s)
        ORDER BY wanted.id, link.data_version DESC
    """
    return sql.rows_among(statement, revision_ids)


def _creation(memory_id: str) -> str:
    """Return SQL for the version of a memory's first visible revision, or null if the memory may be older."""
    return f"""(
        SELECT CASE WHEN NOT legacy AND before = '' THEN data_version END FROM ledger_revision
        WHERE memory_id = {memory_id} AND line_id = %(branch)s AND {visible_sql()} ORDER BY data_version LIMIT 1
    )"""


def creations(view: View, memory_ids: Collection[int]) -> dict[int, int | None]:
    """Return the version that created each memory, by memory id. It is None where that is unknown."""
    statement = f"SELECT key, {_creation('wanted.key')} FROM unnest({sql.array('memories', 'bigint')}) wanted (key)"
    return dict(rows_on(view.ref, statement, view.parameters | {"memories": list(memory_ids)}))


class Lookup(NamedTuple):
    head_and_moment: tuple[int, int, bool]
    revision: Revision
    creation: int | None
    deltas: list[tuple[str, bytes | None]]
    """The hashes and reverse diffs of the revisions from the nearest full text back to `revision`."""
    full_text: bytes | None


@cache
def _lookup_statement(longest: int, *, is_present: bool) -> str:
    version = "least(moment, head)"
    # A head stores its full text. Leaving out the joins for diffs saves PostgreSQL a third of its time.
    own_text = "SELECT NULL AS digests, NULL AS diffs, full_text FROM ledger_payload WHERE revision_id = revision.id"
    segment = f"""
        SELECT array_agg(link.sha256::text ORDER BY link.data_version DESC),
               array_agg(payload.reverse_diff ORDER BY link.data_version DESC),
               (array_agg(payload.full_text ORDER BY link.data_version DESC))[1] AS full_text
        FROM (SELECT revision.memory_id, revision.line_id, revision.data_version) wanted {_segment(longest)}
    """
    return f"""
        SELECT head, moment, watched, {_creation("revision.memory_id")}, segment.*, {_WITH_MEMORY_COLUMNS}
        FROM ({HEAD_AND_MOMENT}) branch, LATERAL ({_latest_at_path(version)}) revision, {_MEMORY},
             LATERAL ({own_text if is_present else segment} LIMIT 1) segment
        WHERE revision.path_until > {version} AND segment.full_text IS NOT NULL
    """


def lookup(main: Ref, visibility: Visibility, asked: int, heard_since: int, path: str, longest: int) -> Lookup | None:
    """Do the work of `head_and_moment`, `revision_at_path`, `creations` and `segments` in one statement, on main."""
    statement = _lookup_statement(longest, is_present=asked == OPEN)
    parameters = moment_parameters(main, asked, heard_since) | {"path": path, **visibility.parameters}
    for head, moment, watched, creation, digests, diffs, full_text, *rest in sql.rows(statement, parameters):
        revision = take_with_memory(iter(rest))
        deltas: list[tuple[str, bytes | None]]
        deltas = list(zip(digests, diffs, strict=True)) if digests else [(revision.sha256, None)]
        return Lookup((head, moment, watched), revision, creation, deltas, full_text)
    return None


def payloads(revision_ids: Collection[int]) -> dict[int, tuple[bytes | None, bytes | None]]:
    """Return a dict from revision id to (reverse diff, full text)."""
    statement = "SELECT revision_id, reverse_diff, full_text FROM ledger_payload WHERE revision_id = ANY(%s)"
    return {key: (diff, text) for key, diff, text in sql.rows_among(statement, revision_ids)}


def folders(view: View, prefix: str, *, start: str, deleted: bool, limit: int) -> list[str]:
    """Return the folders directly under `prefix` in order, from `start` on. Call it in the view's snapshot."""
    span = {"prefix": prefix, "start": max(start, prefix), "end": prefix + LAST_CHARACTER, "limit": limit}
    parameters = view.parameters | span | {"deleted": deleted, "legacy": view.include_legacy}
    if (branch := view.ref.branch) is None:
        return _walk_folders(view.branch_id, parameters)
    # The planner takes a new branch for tiny, and would sort all of its revisions in every step.
    sql.rows("SET LOCAL enable_sort TO off")
    own = _walk_folders(branch.id, parameters)
    sql.rows("SET LOCAL enable_sort TO DEFAULT")
    end = own[-1] if len(own) == limit else span["end"]
    at_fork = parameters | {"version": min(view.version, branch.fork), "end": end, "known": own}
    path_until = inherited_columns(branch, "ledger_revision", few_rows=True)["path_until"]
    # In a folder that is known to exist, any file will do, even one that the branch has replaced. That saves a search.
    shown = f"(path ^@ ANY(%(known)s::text[]) OR {path_until} > {view.version:d})"
    return sorted({*own, *_walk_folders(view.store.main_branch_id, at_fork, shown)})[:limit]


def _walk_folders(branch_id: int, parameters: sql.Parameters, condition: str = "true") -> list[str]:
    """Return the folders of the revisions that one branch wrote itself, and that meet the SQL `condition`."""
    # Each step finds a folder's first file in the index, and skips to "folder0", since "0" follows "/".
    statement = f"""
        WITH RECURSIVE walk (folder, next, number) AS (
            SELECT '' COLLATE "C", %(start)s::text COLLATE "C", 0
            UNION ALL
            SELECT name || '/', name || '0', number + 1 FROM walk, LATERAL (
                SELECT %(prefix)s || split_part(substr(path, length(%(prefix)s) + 1), '/', 1) AS name
                FROM ledger_revision
                WHERE line_id = {branch_id:d} AND path >= walk.next AND path < %(end)s
                  AND strpos(substr(path, length(%(prefix)s) + 1), '/') > 0
                  AND data_version <= %(version)s AND path_until > %(version)s AND {visible_sql()}
                  AND (%(deleted)s OR op <> 'delete') AND (%(legacy)s OR NOT legacy) AND {condition}
                ORDER BY path LIMIT 1
            ) following
            WHERE number < %(limit)s
        )
        SELECT folder FROM walk WHERE number > 0 ORDER BY number
    """
    return [folder for (folder,) in sql.rows(statement, parameters, replan=True)]


class Presence(IntEnum):
    """Where one Unicode spelling of a path exists. The spelling with the lowest value is preferred."""

    LIVE = 0
    DELETED = 1
    ON_DISK = 2
    AT_ANOTHER_VERSION = 3


def presence(
    ref: Ref, visibility: Visibility, version: int, paths: list[str], *, as_prefixes: bool
) -> dict[str, Presence]:
    """Return a dict from each path, or prefix, to its `Presence`. Those that the ledger never had are left out."""
    ever = f"SELECT FROM ledger_revision WHERE line_id = %(branch)s AND path BETWEEN low AND high AND {visible_sql()}"
    at_version = f"{ever} AND data_version <= %(version)s AND path_until > %(version)s"
    statement = f"""
        SELECT low, CASE
            WHEN EXISTS ({at_version} AND op <> 'delete' OFFSET 0) THEN {Presence.LIVE:d}
            WHEN EXISTS ({at_version} OFFSET 0) THEN {Presence.DELETED:d}
            WHEN EXISTS ({ever} OFFSET 0) THEN {Presence.AT_ANOTHER_VERSION:d}
        END
        FROM unnest(%(lows)s::text[], %(highs)s::text[]) wanted (low, high)
    """
    highs = [path + LAST_CHARACTER for path in paths] if as_prefixes else paths
    parameters = {"branch": ref.branch_id, "version": version, "lows": paths, "highs": highs, **visibility.parameters}
    rows = rows_on(ref, statement, parameters, replan=True)
    return {path: Presence(value) for path, value in rows if value is not None}


def records(revision_ids: Collection[int]) -> list[Any]:
    """Return (id, path, version, fields as JSON, field names, field hashes) for each revision that is a record."""
    statement = f"""
        SELECT {_RECORD_COLUMNS} FROM ledger_recordentry JOIN ledger_revision ON id = revision_id
        WHERE revision_id = ANY(%s::bigint[])
    """
    return sql.rows(statement, [list(revision_ids)], replan=True)


def records_with_keys(view: View, key_sets: Sequence[Collection[int]]) -> list[Any]:
    """Find the live records that have all the field hashes (`Record.keys`) in one of `key_sets`.

    Each row has the index of that set, followed by the columns that `records` returns.
    """
    statement = f"""
        SELECT number - 1, {_RECORD_COLUMNS}
        FROM unnest(%(wanted)s::text[]) WITH ORDINALITY wanted (keys_text, number)
        JOIN ledger_recordentry ON keys @> keys_text::bigint[]
        JOIN ledger_revision revision ON id = revision_id
        WHERE line_id = %(branch)s AND data_version <= %(version)s AND path_until > %(version)s AND op <> 'delete'
          AND {visible_sql()}
    """
    arrays = [f"{{{','.join(map(str, keys))}}}" for keys in key_sets]
    return rows_on(view.ref, statement, view.parameters | {"wanted": arrays}, replan=True) if arrays else []


def versions_after(ref: Ref, visibility: Visibility, after: int, limit: int) -> list[int]:
    """Return the versions of the next batches that change a visible path, oldest first."""
    statement = f"""
        SELECT DISTINCT data_version FROM ledger_revision WHERE {_TOUCHES} AND data_version > %(after)s
        ORDER BY data_version LIMIT %(limit)s
    """
    parameters = {"branch": ref.branch_id, "after": after, "limit": limit, **visibility.parameters}
    return [version for (version,) in rows_on(ref, statement, parameters, replan=True)]


def changes_at(
    ref: Ref, visibility: Visibility, versions: list[int], limit: int
) -> list[tuple[int, str, str, str, str]]:
    """Return (version, path, op, sha256, former path) for up to `limit` changes of a visible path in each batch."""
    statement = f"""
        SELECT version, change.* FROM unnest(%(versions)s::bigint[]) version, LATERAL (
            SELECT path, op, sha256, former_path FROM ledger_revision
            WHERE {_TOUCHES} AND data_version > version - 1 AND data_version <= version
            ORDER BY data_version, id LIMIT {limit:d}
        ) change
    """
    parameters = {"branch": ref.branch_id, "versions": versions, **visibility.parameters}
    return rows_on(ref, statement, parameters, replan=True) if versions else []


def heads(branch_ids: Collection[int]) -> dict[int, int]:
    """Return the head of each of these branches that still exists."""
    return dict(sql.rows_among("SELECT id, head FROM ledger_line WHERE id = ANY(%s)", branch_ids))


def poll(subscriptions: list[tuple[int, int, str, int | None]]) -> list[tuple[int, bool]]:
    """For each (branch id, version, prefix, token id), return the branch's head and whether the wait is over.

    A wait is over when a path under the prefix has changed after the version, or the branch or the token is gone.
    """
    statement = """
        SELECT head, head IS NULL OR deleted_at IS NOT NULL OR head > after AND EXISTS (
            SELECT FROM ledger_revision WHERE line_id = branch AND data_version > after
            AND (starts_with(path, prefix) OR starts_with(former_path, prefix))
        ) OR EXISTS (
            SELECT FROM access_token WHERE access_token.id = token AND (revoked_at IS NOT NULL OR expires_at <= %s)
        )
        FROM unnest(%s::bigint[], %s::bigint[], %s::text[], %s::bigint[])
        WITH ORDINALITY subscription (branch, after, prefix, token, number)
        LEFT JOIN ledger_line ON id = branch ORDER BY number
    """
    return sql.rows(statement, [timezone.now(), *map(list, zip(*subscriptions, strict=True))], replan=True)
