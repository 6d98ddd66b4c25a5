"""The raw SQL that every commit runs."""

from collections.abc import Collection, Sequence

from memory.core.errors import NotFound
from memory.db import sql
from memory.db.locks import LockSpace, lock_until_commit
from memory.db.statements import Statement, among, first_value
from memory.ledger.branch_sql import rows_on
from memory.ledger.models import OPEN, IdempotencyRecord, Ref, Revision, Store
from memory.ledger.write.backdating import commit_time

# An alert without a version is about a change that could not be recorded, so no revision can undo it.
_FLAGS = f"""
    SELECT alert.id, alert.kind, flagged.memory_id, flagged.data_version, {sql.columns(Revision, "earlier")}
    FROM ledger_alert alert
    JOIN ledger_alert_revisions link ON link.alert_id = alert.id
    JOIN ledger_revision flagged ON flagged.id = link.revision_id
    LEFT JOIN LATERAL (
        SELECT * FROM ledger_revision
        WHERE memory_id = flagged.memory_id AND line_id = flagged.line_id AND data_version < flagged.data_version
        ORDER BY data_version DESC LIMIT 1
    ) earlier ON true
    WHERE alert.store_id = %s AND alert.closed_at IS NULL AND alert.memory_id IS NULL
      AND alert.data_version IS NOT NULL
"""
_IDEMPOTENCY = f"""
    SELECT {sql.columns(IdempotencyRecord, "record")} FROM ledger_idempotencyrecord record
    WHERE store_id = %s AND key = ANY(%s)
"""


def take_version(store: Store, *, at: int | None = None) -> int:
    """Lock the store's row and then its audit chain, and return a new version.

    The version is the time `at` (default now), or the next unused one after it. This also refreshes
    `store.archived_at`, which can't change while the row is locked.
    """
    statement = f"""
        UPDATE ledger_store SET clock = greatest(clock + 1, %s) WHERE id = %s
        RETURNING clock, archived_at, pg_try_advisory_xact_lock({LockSpace.AUDIT:d}, id::int)
    """
    rows = sql.rows(statement, [commit_time(store) if at is None else at, store.id])
    if not rows:
        raise NotFound("The store {name} was removed.", name=store.name)
    [(version, store.archived_at, has_audit_lock)] = rows
    if not has_audit_lock:
        lock_until_commit(LockSpace.AUDIT, store.id)
    return int(version)


def head(ref: Ref) -> Statement:
    return Statement("SELECT head FROM ledger_line WHERE id = %s", [ref.branch_id], first_value)


def has_open_alerts(store: Store) -> Statement:
    text = "SELECT true FROM ledger_alert WHERE store_id = %s AND closed_at IS NULL AND memory_id IS NULL LIMIT 1"
    return Statement(text, [store.id], bool)


def set_head(ref: Ref, version: int) -> Statement:
    return Statement("UPDATE ledger_line SET head = %s WHERE id = %s", [version, ref.branch_id])


def close_revisions(revision_ids: Collection[int], version: int) -> Statement:
    """Return the statement that ends these revisions' version ranges, and counts those that were still open."""
    text = f"""
        UPDATE ledger_revision SET valid_until = %s, path_until = least(path_until, %s)
        WHERE id = ANY(%s) AND valid_until = {OPEN} RETURNING id
    """
    return among(text, revision_ids, version, version, read=len)


def drop_full_texts(revision_ids: Collection[int]) -> Statement:
    return among("UPDATE ledger_payload SET full_text = NULL WHERE revision_id = ANY(%s)", revision_ids)


def free_paths(ref: Ref, paths: Collection[str], version: int) -> Statement:
    """Return the statement that ends the claim of deleted memories to these paths, so that others can have them."""
    text = f"""
        UPDATE ledger_revision SET path_until = %s
        WHERE line_id = %s AND path = ANY(%s) AND path_until = {OPEN} AND op = 'delete'
    """
    return among(text, paths, version, ref.branch_id)


def idempotency_records(store: Store, keys: Collection[str]) -> list[IdempotencyRecord]:
    return [sql.take_instance(IdempotencyRecord, iter(row)) for row in sql.rows_among(_IDEMPOTENCY, keys, store.id)]


def insert_idempotency_records(store: Store, keys: Sequence[tuple[str, str]], version: int, made: int | None) -> None:
    """Store one result for each (key, request digest)."""
    statement = """
        INSERT INTO ledger_idempotencyrecord (store_id, data_version, made, key, request_digest)
        SELECT %s, %s, %s::bigint, * FROM unnest(%b::text[], %b::text[])
    """
    sql.rows(statement, [store.id, version, made, *map(list, zip(*keys, strict=True))])


def first_inside(ref: Ref, folders: Collection[str], leaving: Collection[str], version: int) -> dict[str, str]:
    """Return a dict from each folder to its first live path that is not in `leaving`, if it has one."""
    # "0" is the character after "/", so the range covers exactly the paths in the folder.
    statement = """
        SELECT folder, inside.path FROM unnest(%(folders)s::text[]) folder, LATERAL (
            SELECT path FROM ledger_revision
            WHERE line_id = %(branch)s AND path > folder || '/' AND path < folder || '0'
              AND data_version <= %(version)s AND path_until > %(version)s
              AND op <> 'delete' AND path <> ALL(%(leaving)s::text[])
            ORDER BY path LIMIT 1
        ) inside
    """
    parameters = {"branch": ref.branch_id, "folders": list(folders), "leaving": list(leaving), "version": version}
    return dict(rows_on(ref, statement, parameters, replan=True))


def flags(store: Store, memory_ids: Collection[int] | None = None) -> list[tuple[int, str, int, int, Revision | None]]:
    """Return (alert id, kind, memory id, version, previous revision) for each revision that an open alert names.

    With `memory_ids`, only those memories count. Alerts about a change that could not be recorded are left out.
    """
    if memory_ids is None:
        rows = sql.rows(_FLAGS, [store.id], replan=True)
    else:
        rows = sql.rows_among(f"{_FLAGS} AND flagged.memory_id = ANY(%s)", memory_ids, store.id)
    return [
        (alert_id, kind, memory_id, version, sql.take_instance(Revision, iter(before)) if before[0] else None)
        for alert_id, kind, memory_id, version, *before in rows
    ]
