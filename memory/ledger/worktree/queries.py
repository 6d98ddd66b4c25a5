"""The raw SQL that a write or a scan runs to compare the ledger with the files, and to write them."""

from collections.abc import Collection, Iterable
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from memory.db import bulk, sql
from memory.ledger.branch_sql import rows_on
from memory.ledger.models import OPEN, Ref, Revision, Store, Swap, TrackedFile
from memory.ledger.read.queries import SELECT_WITH_MEMORY, take_with_memory
from memory.text import versions
from memory.text.format.history_block import ENTRY_CAP

_TRACKED = f"SELECT {sql.columns(TrackedFile, 'f')} FROM ledger_trackedfile f WHERE store_id = %s AND path = ANY(%s)"
_TRACKED_COLUMNS = ["revision_id", "sha256", "size", "block_version", "inode", "stamp", "pending", "delay"]
_OVERWRITE = f"(store_id, path) DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in _TRACKED_COLUMNS)}"
_SWAPS_AT_PATHS = f"""
    SELECT {sql.columns(Swap, "swap")}, {sql.columns(Revision, "old")}
    FROM ledger_swap swap
    LEFT JOIN LATERAL (SELECT * FROM ledger_revision WHERE id = old_revision_id LIMIT 1) old ON true
    WHERE store_id = %s AND swap.path = ANY(%s) ORDER BY swap.id
"""


def heads_by_path(ref: Ref, paths: Collection[str]) -> dict[str, Revision]:
    """Return the newest revision at each path, which may be a delete."""
    return {head.path: head for head in _heads(ref, f"path_until = {OPEN} AND path = ANY(%s)", paths)}


def heads_by_memory(ref: Ref, memory_ids: Collection[int]) -> dict[int, Revision]:
    return {head.memory_id: head for head in _heads(ref, f"valid_until = {OPEN} AND memory_id = ANY(%s)", memory_ids)}


def _heads(ref: Ref, condition: str, keys: Collection[int] | Collection[str]) -> list[Revision]:
    statement = f"{SELECT_WITH_MEMORY} WHERE line_id = %s AND {condition}"
    if ref.branch and keys:
        rows = rows_on(ref, statement, [ref.branch_id, list(keys)])
    else:
        rows = sql.rows_among(statement, keys, ref.branch_id)
    return [take_with_memory(iter(row)) for row in rows]


def location(store: Store) -> tuple[str, str, str, list[str], int] | None:
    """Return the store's root, root identity, mode, encodings and block limit, or None if it was removed."""
    statement = "SELECT root, root_identity, mode, encodings, max_block_bytes FROM ledger_store WHERE id = %s"
    return next(iter(sql.rows(statement, [store.id])), None)


def tracked_by_path(store: Store, paths: Collection[str]) -> dict[str, TrackedFile]:
    files = (sql.take_instance(TrackedFile, iter(row)) for row in sql.rows_among(_TRACKED, paths, store.id))
    return {file.path: file for file in files}


def save_tracked(rows: Iterable[TrackedFile]) -> None:
    """Save `TrackedFile` rows, and delete instead each one whose path has no file and no pending write."""
    kept, dropped = [], []
    for row in rows:
        if row.sha256 or row.pending:
            kept.append(row)
        elif row.id is not None:
            dropped.append(row.id)
            row.pk = None
    sql.rows_among("DELETE FROM ledger_trackedfile WHERE id = ANY(%s)", dropped)
    bulk.insert(kept, on_conflict=_OVERWRITE)


def mark_pending(ref: Ref, paths: Iterable[str]) -> None:
    """Mark the files at these paths as waiting to be written. On a branch, which has no files, do nothing."""
    rows = [TrackedFile(store=ref.store, path=path, pending=True) for path in set(paths) if not ref.branch]
    bulk.insert(rows, on_conflict="(store_id, path) DO UPDATE SET pending = true")


def stamps_after(store: Store, path: str, limit: int) -> list[tuple[str, str]]:
    """Return (path, stamp) of the `TrackedFile` rows after `path`, in order. A stamp sums up a file's metadata."""
    statement = "SELECT path, stamp FROM ledger_trackedfile WHERE store_id = %s AND path > %s ORDER BY path LIMIT %s"
    return sql.rows(statement, [store.id, path, limit], replan=True)


def delete_skipped(store: Store, paths: Collection[str]) -> dict[str, int | None]:
    """Take the paths off the list of skipped files. Return the alert id, if any, of each that was on it."""
    statement = "DELETE FROM ledger_skippedfile WHERE store_id = %s AND path = ANY(%s) RETURNING path, alert_id"
    return dict(sql.rows_among(statement, paths, store.id))


def open_swaps(store: Store, paths: Collection[str]) -> list[Swap]:
    """Return the unfinished swaps at these paths, oldest first, each with the revision that it displaced."""
    swaps = []
    for row in map(iter, sql.rows_among(_SWAPS_AT_PATHS, paths, store.id)):
        swaps.append(swap := sql.take_instance(Swap, row))
        if swap.old_revision_id:
            swap.old_revision = sql.take_instance(Revision, row)
    return swaps


def mark_swaps_done(swaps: Iterable[Swap]) -> None:
    sql.rows_among("UPDATE ledger_swap SET done_at = %s WHERE id = ANY(%s)", [s.id for s in swaps], versions.now())


def delete_swaps(swaps: Iterable[Swap]) -> None:
    sql.rows_among("DELETE FROM ledger_swap WHERE id = ANY(%s)", [swap.id for swap in swaps])


class PastRevision(NamedTuple):
    """What a history block needs of a revision."""

    data_version: int
    op: str
    sha256: str
    former_path: str
    legacy: bool
    before: str
    erasure: str
    reverse_diff: bytes | None
    unknown_keys: str | None
    carried: bytes | None


def recent_history(head_ids: Collection[int], diff_bytes: int) -> dict[int, list[PastRevision]]:
    """Return a dict from head id to its memory's latest revisions, newest first, with `diff_bytes` of diffs at most."""
    # Diffs past the size limit are left in the database, so that rendering needs no more memory than its result.
    statement = f"""
        SELECT head.id, past.data_version, past.op, past.sha256, past.former_path, past.legacy, past.before,
               past.erasure,
               CASE WHEN sum(octet_length(payload.reverse_diff)) OVER newer_first <= %s THEN payload.reverse_diff END,
               payload.unknown_keys,
               (SELECT file FROM ledger_carriedhistory WHERE revision_id = past.id AND past.op = 'create')
        FROM ledger_revision head
        CROSS JOIN LATERAL (
            SELECT * FROM ledger_revision
            WHERE memory_id = head.memory_id AND line_id = head.line_id AND data_version <= head.data_version
            ORDER BY data_version DESC LIMIT {ENTRY_CAP + 1}
        ) past
        LEFT JOIN LATERAL (SELECT * FROM ledger_payload WHERE revision_id = past.id LIMIT 1) payload ON true
        WHERE head.id = ANY(%s)
        WINDOW newer_first AS (PARTITION BY head.id ORDER BY past.data_version DESC)
        ORDER BY head.id, past.data_version DESC
    """
    by_head = groupby(sql.rows_among(statement, head_ids, diff_bytes), itemgetter(0))
    return {head_id: [PastRevision(*row[1:]) for row in rows] for head_id, rows in by_head}
