"""The SQL that reads and saves passages and their occurrences."""

from collections.abc import Collection
from typing import Any

from memory.db import sql
from memory.ledger.branch_sql import replaced_at, rows_on
from memory.ledger.models import OPEN, Branch, Ref, Store
from memory.search.index.queries.common import FEW_ROWS, as_arrays
from memory.search.index.queries.embeddings import ADD_EMBEDDINGS


def index_rows(
    ref: Ref, tokenizer: int, statement: str, parameters: sql.Parameters, *, replan: bool = True
) -> list[Any]:
    """Run a statement in which `search_occurrence` has only the rows of one tokenizer's index.

    On a branch, `search_occurrence` and `ledger_revision` also have the rows that the branch inherits.
    """
    # The subquery hides the value. The planner would expect no rows for a tokenizer that is newer than its statistics.
    in_index = f"tokenizer = (SELECT {tokenizer:d})"
    if (branch := ref.branch) is None:
        occurrences = f"search_occurrence AS NOT MATERIALIZED (SELECT * FROM search_occurrence WHERE {in_index})"
        return sql.rows(f"WITH {occurrences} {statement}", parameters, replan=replan)
    same = "number, memory_id, passage_id, length, is_label, valid_from"
    occurrences = f"""
        SELECT {same}, line_id, valid_until FROM search_occurrence WHERE line_id = {branch.id:d} AND {in_index}
        UNION ALL
        SELECT {same}, {branch.id:d}::bigint, CASE WHEN valid_until <= {branch.fork:d} THEN valid_until
            ELSE {replaced_at(branch, "inherited.memory_id")} END
        FROM search_occurrence inherited
        WHERE line_id = {branch.parent_id:d} AND {in_index} AND valid_from <= {branch.fork:d}
    """
    return rows_on(ref, statement, parameters, search_occurrence=occurrences)


def open_occurrences(
    ref: Ref, tokenizer: int, memory_ids: Collection[int]
) -> list[tuple[int, int, str, int, int, int]]:
    """Return the memories' current occurrences, without those that a branch inherits.

    Each is (memory id, occurrence id, the passage's text, its length in terms, first version, passage id).
    """
    statement = f"""
        SELECT memory_id, number, (SELECT text FROM search_passage WHERE id = passage_id), length,
            valid_from, passage_id
        FROM (SELECT * FROM search_occurrence WHERE memory_id = ANY({sql.array("memories", "bigint")}) OFFSET 0) own
        WHERE line_id = %(branch)s AND tokenizer = {tokenizer:d} AND valid_until = {OPEN}
    """
    parameters = {"memories": list(memory_ids), "branch": ref.branch_id}
    return sql.rows(statement, parameters, replan=len(memory_ids) > FEW_ROWS)


def occurrences_at_fork(branch: Branch, tokenizer: int, memory_ids: list[int]) -> list[tuple[int, int, str, bool]]:
    """Return (memory id, occurrence id, passage text, memory was live) for the memories' passages at the fork."""
    statement = f"""
        SELECT memory_id, number, (SELECT text FROM search_passage WHERE id = passage_id), 'delete' <> (
            SELECT op FROM ledger_revision WHERE line_id = %(main)s AND memory_id = occurrence.memory_id
            AND data_version <= %(fork)s ORDER BY data_version DESC LIMIT 1
        )
        FROM search_occurrence occurrence
        WHERE line_id = %(main)s AND memory_id = ANY(%(memories)s::bigint[])
          AND tokenizer = (SELECT {tokenizer:d}) AND valid_from <= %(fork)s AND valid_until > %(fork)s
    """
    return sql.rows(statement, {"main": branch.parent_id, "fork": branch.fork, "memories": memory_ids}, replan=True)


def save_passages(store: Store, texts: dict[bytes, str]) -> dict[str, int]:
    """Save those of the passages, given by digest, that the store lacks. Return the id of each text's passage."""
    statement = f"""
        WITH wanted AS MATERIALIZED (
            SELECT *, (SELECT id FROM search_passage WHERE store_id = %(store)s AND digest = given.digest) AS id
            FROM unnest({sql.array("digests", "bytea")}, {sql.array("texts", "text")}) given (digest, text)
        ), added AS (
            INSERT INTO search_passage (store_id, digest, text)
            SELECT %(store)s, digest, text FROM wanted WHERE id IS NULL RETURNING digest, id
        )
        SELECT digest, id FROM wanted WHERE id IS NOT NULL UNION ALL SELECT digest, id FROM added
    """
    parameters = {"store": store.id, "digests": list(texts), "texts": list(texts.values())}
    rows = sql.rows(statement, parameters, replan=len(texts) > FEW_ROWS) if texts else []
    return {texts[digest]: passage_id for digest, passage_id in rows}


def save_occurrences(
    ref: Ref, tokenizer: int, *, opened: list[tuple[int, ...]], closed: list[tuple[int, int]], to_embed: list[int]
) -> None:
    """Add and end occurrences, and add an empty embedding row, which asks for a vector, for the passages `to_embed`.

    Each of `opened` is (occurrence id, memory id, passage id, length, valid_from, valid_until, is a label), and
    each of `closed` is (occurrence id, valid_until).
    """
    columns = ["number", "memory_id", "passage_id", "length", "valid_from", "valid_until", "is_label"]
    arrays = [sql.array(column, "bool" if column == "is_label" else "bigint") for column in columns]
    # The ANY repeats the join, so that no cached plan reads all of a branch's occurrences.
    statement = f"""
        WITH opened AS (
            INSERT INTO search_occurrence (line_id, tokenizer, {", ".join(columns)})
            SELECT %(branch)s, {tokenizer:d}, * FROM unnest({", ".join(arrays)})
        ), closed AS (
            UPDATE search_occurrence SET valid_until = ending.until
            FROM unnest({sql.array("closed", "int")}, {sql.array("until", "bigint")}) ending (number, until)
            WHERE line_id = %(branch)s AND search_occurrence.number = ending.number
              AND search_occurrence.number = ANY({sql.array("closed", "int")}) AND tokenizer = (SELECT {tokenizer:d})
        )
        {ADD_EMBEDDINGS.format(f"unnest({sql.array('to_embed', 'bigint')}) id")}
    """
    parameters = {"branch": ref.branch_id, "store": ref.store.id, "to_embed": to_embed}
    parameters |= as_arrays(columns, opened) | as_arrays(["closed", "until"], closed)
    sql.rows(statement, parameters, replan=len(opened) + len(closed) > FEW_ROWS)
