"""The raw SQL that a write or a scan runs to compare the ledger with the files, and to write them."""

from collections.abc import Collection, Iterable
from itertools import groupby
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

from django.db import connection
from django.utils import timezone

from memory.db import bulk, sql
from memory.db.statements import Statement, among, first_row
from memory.ledger.branch_sql import rows_on
from memory.ledger.models import OPEN, AlertKind, Ref, Revision, Store, Swap, TrackedFile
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
    WHERE store_id = %s AND swap.path = ANY(%s)
"""
_HEADS_AT_PATHS = f"{SELECT_WITH_MEMORY} WHERE line_id = %s AND path_until = {OPEN} AND path = ANY(%s)"
_HEADS_OF_MEMORIES = f"{SELECT_WITH_MEMORY} WHERE line_id = %s AND valid_until = {OPEN} AND memory_id = ANY(%s)"
_DELETE_TRACKED = "DELETE FROM ledger_trackedfile WHERE store_id = %s AND path = ANY(%s)"
_DELETE_SWAPS = "DELETE FROM ledger_swap WHERE id = ANY(%s)"

Location = tuple[str, str, str, list[str], int]
"""A store's root, root identity, mode, encodings and block limit."""


class PathRows(NamedTuple):
    """What the ledger has about some paths."""

    heads: dict[str, Revision]
    """The newest revision at each path, which may be a delete."""
    tracked: dict[str, TrackedFile]


def path_rows(ref: Ref, paths: Collection[str]) -> PathRows:
    if ref.branch:
        return PathRows(_by_path(_heads(ref, _HEADS_AT_PATHS, paths)), {})
    return PathRows(*sql.together(*_path_statements(ref.store, paths)))


def location_swaps_and_rows(store: Store, paths: Collection[str]) -> tuple[Location | None, list[Swap], PathRows]:
    """Return what a writer needs once it has locked the paths: `location`, the open swaps, and `path_rows` of main.

    The swaps are oldest first, each with the revision that it displaced.
    """
    swaps = among(_SWAPS_AT_PATHS, paths, store.id, read=lambda rows: sorted(map(_swap, rows), key=attrgetter("id")))
    place, open_swaps, *rows = sql.together(_location(store), swaps, *_path_statements(store, paths))
    return place, open_swaps, PathRows(*rows)


def _path_statements(store: Store, paths: Collection[str]) -> list[Statement]:
    return [
        among(_HEADS_AT_PATHS, paths, store.main_branch_id, read=lambda rows: _by_path(_revisions(rows))),
        among(_TRACKED, paths, store.id, read=_tracked_by_path),
    ]


def _by_path(heads: list[Revision]) -> dict[str, Revision]:
    return {head.path: head for head in heads}


def _revisions(rows: list[Any]) -> list[Revision]:
    return [take_with_memory(iter(row)) for row in rows]


def _tracked_by_path(rows: list[Any]) -> dict[str, TrackedFile]:
    return {file.path: file for file in (sql.take_instance(TrackedFile, iter(row)) for row in rows)}


def _swap(row: Iterable[Any]) -> Swap:
    swap = sql.take_instance(Swap, values := iter(row))
    if swap.old_revision_id:
        swap.old_revision = sql.take_instance(Revision, values)
    return swap


def heads_by_memory(ref: Ref, memory_ids: Collection[int]) -> dict[int, Revision]:
    return {head.memory_id: head for head in _heads(ref, _HEADS_OF_MEMORIES, memory_ids)}


def _heads(ref: Ref, statement: str, keys: Collection[int] | Collection[str]) -> list[Revision]:
    if ref.branch and keys:
        return _revisions(rows_on(ref, statement, [ref.branch_id, list(keys)]))
    return _revisions(sql.rows_among(statement, keys, ref.branch_id))


def location(store: Store) -> Location | None:
    """Return the store's location, or None if the store was removed."""
    place: Location | None = sql.run(_location(store))
    return place


def _location(store: Store) -> Statement:
    text = "SELECT root, root_identity, mode, encodings, max_block_bytes FROM ledger_store WHERE id = %s"
    return Statement(text, [store.id], first_row)


def save_tracked(rows: Iterable[TrackedFile], *, done: Collection[Swap] = ()) -> None:
    """Save one store's `TrackedFile` rows, and delete instead each one whose path has no file and no pending write.

    In the same transaction, finish the swaps that are `done`. A swap that displaced no file is deleted.
    """
    kept, dropped = list[TrackedFile](), list[TrackedFile]()
    for row in rows:
        (kept if row.sha256 or row.pending else dropped).append(row)
    store_id = dropped[0].store_id if dropped else None
    displacing = [swap.id for swap in done if swap.old_sha256]
    sql.together(
        bulk.insertion(kept, on_conflict=_OVERWRITE),
        among(_DELETE_TRACKED, [row.path for row in dropped], store_id),
        among("UPDATE ledger_swap SET done_at = %s WHERE id = ANY(%s)", displacing, versions.now()),
        among(_DELETE_SWAPS, [swap.id for swap in done if not swap.old_sha256]),
    )


def mark_pending(ref: Ref, paths: Iterable[str]) -> None:
    """Mark the files at these paths as waiting to be written. On a branch, which has no files, do nothing."""
    sql.run(pending_marks(ref, paths))


def pending_marks(ref: Ref, paths: Iterable[str]) -> Statement:
    """Return the statement that `mark_pending` runs."""
    rows = [TrackedFile(store_id=ref.store.id, path=path, pending=True) for path in set(paths) if not ref.branch]
    return bulk.insertion(rows, on_conflict="(store_id, path) DO UPDATE SET pending = true")


def stamps_after(store: Store, path: str, limit: int) -> list[tuple[str, str]]:
    """Return (path, stamp) of the `TrackedFile` rows after `path`, in order. A stamp sums up a file's metadata."""
    statement = "SELECT path, stamp FROM ledger_trackedfile WHERE store_id = %s AND path > %s ORDER BY path LIMIT %s"
    return sql.rows(statement, [store.id, path, limit], replan=True)


def note_scan(store: Store) -> bool:
    """Save the time of the store's last scan. Return whether it has any skipped file, or an alert about its root."""
    statement = f"""
        UPDATE ledger_store store SET last_scan_at = %s WHERE id = %s
        RETURNING EXISTS (SELECT FROM ledger_skippedfile WHERE store_id = store.id) OR EXISTS (
            SELECT FROM ledger_alert
            WHERE store_id = store.id AND kind = '{AlertKind.ROOT_MISSING.value}' AND closed_at IS NULL
        ), CASE WHEN %s THEN {sql.ASYNC_COMMIT} END
    """
    # Inside a caller's transaction, the setting would apply to the caller's commit.
    return bool(sql.value(statement, [timezone.now(), store.id, not connection.in_atomic_block]))


def delete_skipped(store: Store, paths: Collection[str]) -> dict[str, int | None]:
    """Take the paths off the list of skipped files. Return the alert id, if any, of each that was on it."""
    statement = "DELETE FROM ledger_skippedfile WHERE store_id = %s AND path = ANY(%s) RETURNING path, alert_id"
    return dict(sql.rows_among(statement, paths, store.id))


def delete_drained_swaps(swaps: Iterable[Swap]) -> None:
    """Delete the swaps without waiting for the disk. If a crash brings one back, it is only drained again."""
    # The setting would apply to the whole of a caller's transaction.
    statement = _DELETE_SWAPS if connection.in_atomic_block else f"{_DELETE_SWAPS} RETURNING {sql.ASYNC_COMMIT}"
    sql.rows_among(statement, [swap.id for swap in swaps])


def just_written(store: Store, paths: Collection[str], since: int) -> dict[str, str]:
    """Return {path: its file's hash} for the paths with no pending write whose swaps all ended after `since`."""
    statement = """
        SELECT path, sha256 FROM ledger_trackedfile file WHERE NOT pending AND (
            SELECT bool_and(coalesce(done_at > %s, false)) FROM ledger_swap
            WHERE store_id = file.store_id AND path = file.path
        ) AND store_id = %s AND path = ANY(%s)
    """
    return dict(sql.rows_among(statement, paths, since, store.id))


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
               CASE WHEN past.op = 'create' THEN (
                   SELECT file FROM ledger_carriedhistory WHERE revision_id = past.id
               ) END
        FROM ledger_revision head
        CROSS JOIN LATERAL (
            SELECT * FROM ledger_revision
            WHERE memory_id = head.memory_id AND line_id = head.line_id AND data_version <= head.data_version
            ORDER BY data_version DESC LIMIT {ENTRY_CAP + 1}
        ) past
        LEFT JOIN LATERAL (SELECT * FROM ledger_payload WHERE revision_id = past.id LIMIT 1) payload ON true
        WHERE head.id = ANY(%s)
        WINDOW newer_first AS (PARTITION BY head.id ORDER BY past.data_version DESC ROWS UNBOUNDED PRECEDING)
        ORDER BY head.id, past.data_version DESC
    """
    by_head = groupby(sql.rows_among(statement, head_ids, diff_bytes), itemgetter(0))
    return {head_id: [PastRevision(*row[1:]) for row in rows] for head_id, rows in by_head}
