"""The raw SQL of the statement index."""

import json
from collections.abc import Collection, Sequence
from typing import Any

from memory.db import sql

COLUMNS = (
    "memory_id, revision_id, written_at, owners, line, words, title, heading, block, "
    "is_complete, is_part, needs_context, keys"
)


def in_buckets(store_id: int, keys: Collection[int]) -> list[Any]:
    """Return the `COLUMNS` of the statements that have one of the keys."""
    # With `keys && …`, PostgreSQL would expect most rows to match, and read the whole table. OFFSET keeps it from
    # using the index on the store, which is as large as the store.
    statement = f"""
        SELECT DISTINCT ON (id) {COLUMNS} FROM unnest(%b::bigint[]) wanted (key),
        LATERAL (SELECT * FROM findings_indexedstatement WHERE keys @> ARRAY[wanted.key] OFFSET 0) indexed
        WHERE store_id = %s
    """
    return sql.rows(statement, [list(keys), store_id], replan=True) if keys else []


def of_memories(memory_ids: Collection[int]) -> list[Any]:
    return sql.rows_among(f"SELECT {COLUMNS} FROM findings_indexedstatement WHERE memory_id = ANY(%s)", memory_ids)


def after(store_id: int, statement_id: int, most: int) -> list[Any]:
    """Return the id and the `COLUMNS` of the statements that were inserted next after the given one."""
    statement = f"SELECT id, {COLUMNS} FROM findings_indexedstatement WHERE store_id = %s AND id > %s"
    return sql.rows(f"{statement} ORDER BY id LIMIT %s", [store_id, statement_id, most], replan=True)


def delete_of_memories(memory_ids: Collection[int]) -> list[Any]:
    """Delete the statements of these memories, and return their `COLUMNS`."""
    statement = f"DELETE FROM findings_indexedstatement WHERE memory_id = ANY(%s) RETURNING {COLUMNS}"
    return sql.rows_among(statement, memory_ids)


def insert(store_id: int, rows: Sequence[Sequence[Any]]) -> None:
    """Insert statements, each given as its `COLUMNS`."""
    statement = f"""
        INSERT INTO findings_indexedstatement (store_id, {COLUMNS})
        SELECT %s, {COLUMNS} FROM json_populate_recordset(NULL::findings_indexedstatement, %s::json)
    """
    names = COLUMNS.split(", ")
    if rows:
        sql.rows(statement, [store_id, json.dumps([dict(zip(names, row, strict=True)) for row in rows])])
