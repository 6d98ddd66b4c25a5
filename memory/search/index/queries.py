"""The raw SQL that reads and updates the search index.

A branch's index has only the branch's own passages, and uses main's for the rest. Its occurrence ids (`number`)
continue from main's at the fork. When the branch first writes a memory, its posting logs get entries that cancel that
memory's occurrences on main. So a search of the branch reads the posting logs of both.
"""

from collections.abc import Collection, Sequence
from typing import Any

from memory.access.visibility import ALL_PATHS, Visibility, visible_sql
from memory.db import sql
from memory.ledger.branch_sql import replaced_at, rows_on
from memory.ledger.models import OPEN, Branch, Ref, Revision, Store

# A growing block is rewritten by each append, so it is closed before PostgreSQL would move it to TOAST storage.
_GROWING_BYTES = 1024
_UNINDEXED = """
    FROM ledger_revision revision WHERE line_id = %(branch)s AND (data_version, id) > (
        coalesce((SELECT data_version FROM search_indexcursor WHERE line_id = %(branch)s), -1),
        coalesce((SELECT revision_id FROM search_indexcursor WHERE line_id = %(branch)s), 0)
    )
"""
_ADD_EMBEDDINGS = (
    "INSERT INTO search_embedding (passage_id, store_id) SELECT id, %(store)s FROM {} ON CONFLICT DO NOTHING"
)


def index_rows(ref: Ref, statement: str, parameters: sql.Parameters) -> list[Any]:
    """Run a statement in which `search_occurrence` and `ledger_revision` include the rows that a branch inherits."""
    if (branch := ref.branch) is None:
        return sql.rows(statement, parameters, replan=True)
    same, replaced = "number, memory_id, passage_id, length, valid_from", replaced_at(branch, "inherited.memory_id")
    occurrences = f"""
        SELECT {same}, line_id, valid_until FROM search_occurrence WHERE line_id = {branch.id:d}
        UNION ALL
        SELECT {same}, {branch.id:d}::bigint,
            CASE WHEN valid_until <= {branch.fork:d} THEN valid_until ELSE {replaced} END
        FROM search_occurrence inherited WHERE line_id = {branch.parent_id:d} AND valid_from <= {branch.fork:d}
    """
    return rows_on(ref, statement, parameters, search_occurrence=occurrences)


def _spans(ref: Ref, version: int) -> list[tuple[int, int]]:
    """Return (branch id, last version to read) for the ref's own index and, for a branch, main's up to the fork."""
    inherited = [(ref.store.main_branch_id, min(version, ref.branch.fork))] if ref.branch else []
    return [(ref.branch_id, version), *inherited]


def totals_at(ref: Ref, version: int) -> tuple[int, int]:
    """Return the number of live passages at a version, and the total number of terms in them."""
    statement = """
        SELECT passages, terms FROM search_totals WHERE line_id = %s AND data_version <= %s
        ORDER BY data_version DESC LIMIT 1
    """
    return next((row for span in _spans(ref, version) for row in sql.rows(statement, span)), (0, 0))


def posting_blocks(ref: Ref, version: int, terms: Sequence[str]) -> list[tuple[int, list[tuple[str, bytes]]]]:
    """Return the stored pieces of the terms' posting logs, for the ref and, if it is a branch, for main.

    For each of the two, the result has the last version to use, and a list of (term, packed entries).
    """
    statement = (
        "SELECT term, events FROM search_postingblock WHERE line_id = %s AND term = ANY(%s::text[]) AND since <= %s"
    )
    return [(last, sql.rows(statement, [branch_id, list(terms), last])) for branch_id, last in _spans(ref, version)]


def append_postings(branch_id: int, events: dict[str, bytes], *, block_id: int, since: int) -> None:
    """Append packed entries to the last row of each term's posting log. A row that fills up gets `block_id`."""
    statement = f"""
        INSERT INTO search_postingblock AS block (line_id, term, seal, since, events)
        SELECT %(branch)s, term, CASE WHEN length(events) < {_GROWING_BYTES} THEN 0 ELSE %(block_id)s END,
            %(since)s, events
        FROM unnest(%(terms)b::text[], %(events)b::bytea[]) fresh (term, events)
        ON CONFLICT (line_id, term, seal) DO UPDATE SET events = block.events || excluded.events,
            seal = CASE WHEN length(block.events) + length(excluded.events) < {_GROWING_BYTES}
                THEN 0 ELSE %(block_id)s END
    """
    block = {"branch": branch_id, "block_id": block_id, "since": since}
    sql.rows(statement, block | {"terms": list(events), "events": list(events.values())}, replan=True)


def count_unindexed(ref: Ref, *, until: int = OPEN, visibility: Visibility = ALL_PATHS, most: int = OPEN) -> int:
    """Return how many revisions the keyword index lacks. Counting stops at `most`."""
    statement = f"""
        SELECT count(*) FROM (
            SELECT {_UNINDEXED} AND data_version <= %(until)s AND {visible_sql()}
            ORDER BY data_version, id LIMIT %(most)s
        ) counted
    """
    return int(sql.value(statement, {"branch": ref.branch_id, "until": until, "most": most, **visibility.parameters}))


def next_unindexed(ref: Ref, limit: int) -> list[Revision]:
    statement = f"SELECT {sql.columns(Revision, 'revision')} {_UNINDEXED} ORDER BY data_version, id LIMIT {limit:d}"
    return sql.objects(Revision, statement, {"branch": ref.branch_id})


def commit_without_waiting() -> None:
    """Let this transaction commit without waiting for the disk."""
    sql.rows(f"SELECT {sql.ASYNC_COMMIT}")


def following_a_delete(revision_ids: list[int]) -> set[int]:
    """Return the ids of the revisions whose predecessor is a delete."""
    statement = """
        SELECT id FROM ledger_revision revision WHERE id = ANY(%s::bigint[]) AND 'delete' = (
            SELECT op FROM ledger_revision
            WHERE memory_id = revision.memory_id AND line_id = revision.line_id AND data_version < revision.data_version
            ORDER BY data_version DESC LIMIT 1
        )
    """
    return {key for (key,) in sql.rows(statement, [revision_ids], replan=True)}


def open_occurrences(ref: Ref, memory_ids: Collection[int]) -> list[tuple[int, int, str, int, int, int]]:
    """Return the memories' current occurrences, without those that a branch inherits.

    Each is (memory id, occurrence id, the passage's text, its length in terms, first version, passage id).
    """
    statement = f"""
        SELECT memory_id, number, (SELECT text FROM search_passage WHERE id = passage_id), length,
            valid_from, passage_id
        FROM search_occurrence WHERE memory_id = ANY(%s::bigint[]) AND line_id = %s AND valid_until = {OPEN}
    """
    return sql.rows(statement, [list(memory_ids), ref.branch_id], replan=True)


def occurrences_at_fork(branch: Branch, memory_ids: list[int]) -> list[tuple[int, int, str, bool]]:
    """Return (memory id, occurrence id, passage text, memory was live) for the memories' passages at the fork."""
    statement = """
        SELECT memory_id, number, (SELECT text FROM search_passage WHERE id = passage_id), 'delete' <> (
            SELECT op FROM ledger_revision WHERE line_id = %(main)s AND memory_id = occurrence.memory_id
            AND data_version <= %(fork)s ORDER BY data_version DESC LIMIT 1
        )
        FROM search_occurrence occurrence
        WHERE line_id = %(main)s AND memory_id = ANY(%(memories)s::bigint[])
          AND valid_from <= %(fork)s AND valid_until > %(fork)s
    """
    return sql.rows(statement, {"main": branch.parent_id, "fork": branch.fork, "memories": memory_ids}, replan=True)


def close_occurrences(ref: Ref, ends: dict[int, int]) -> None:
    """End the version ranges of occurrences. `ends` maps each occurrence's id to its `valid_until`."""
    statement = """
        UPDATE search_occurrence SET valid_until = closed.until
        FROM unnest(%s::int[], %s::bigint[]) closed (number, until)
        WHERE line_id = %s AND search_occurrence.number = closed.number
    """
    sql.rows(statement, [list(ends), list(ends.values()), ref.branch_id], replan=True)


def delete_erased_occurrences(branch_id: int) -> list[tuple[int, int, int]]:
    """Delete the occurrences that only erased revisions had. Return (id, valid_from, valid_until) of each."""
    statement = f"""
        DELETE FROM search_occurrence occurrence WHERE line_id = %s AND valid_until <> {OPEN} AND NOT EXISTS (
            SELECT FROM ledger_revision WHERE memory_id = occurrence.memory_id AND line_id = occurrence.line_id
            AND erasure = '' AND data_version >= occurrence.valid_from AND data_version < occurrence.valid_until
        ) RETURNING number, valid_from, valid_until
    """
    return sql.rows(statement, [branch_id], replan=True)


def passage_ids(store: Store, digests: list[bytes]) -> list[int | None]:
    """Return the id of the passage with each digest, or None where the store has none."""
    statement = """
        SELECT (SELECT id FROM search_passage WHERE store_id = %s AND digest = wanted)
        FROM unnest(%b::bytea[]) WITH ORDINALITY wanted ORDER BY ordinality
    """
    return [key for (key,) in sql.rows(statement, [store.id, digests], replan=True)] if digests else []


def queue_embeddings(store: Store, passage_ids: list[int]) -> None:
    """Add an empty embedding row, which asks for a vector, for each of these passages that has none."""
    sql.rows(_ADD_EMBEDDINGS.format("unnest(%(ids)s::bigint[]) id"), {"store": store.id, "ids": passage_ids})


def queue_all_embeddings(store: Store) -> None:
    sql.rows(_ADD_EMBEDDINGS.format("search_passage WHERE store_id = %(store)s"), {"store": store.id}, replan=True)


def queue_embeddings_at(store: Store, fork: int) -> None:
    """Ask for vectors for the passages that main had at the version `fork` and has replaced since."""
    replaced = f"""(
        SELECT DISTINCT passage_id id FROM search_occurrence
        WHERE line_id = %(main)s AND valid_from <= %(fork)s AND valid_until > %(fork)s AND valid_until < {OPEN}
        AND memory_id IN (SELECT memory_id FROM ledger_revision WHERE line_id = %(main)s AND data_version > %(fork)s)
    ) replaced"""
    parameters = {"store": store.id, "main": store.main_branch_id, "fork": fork}
    sql.rows(_ADD_EMBEDDINGS.format(replaced), parameters, replan=True)


def delete_unused_embeddings(passage_ids: list[int]) -> None:
    """Delete the vectors of those of the passages that are neither at a head nor at the fork of a branch."""
    statement = f"""
        DELETE FROM search_embedding embedding WHERE passage_id = ANY(%s::bigint[]) AND NOT EXISTS (
            SELECT FROM search_occurrence WHERE passage_id = embedding.passage_id AND (valid_until = {OPEN} OR EXISTS (
                SELECT FROM ledger_line WHERE parent_id = line_id AND deleted_at IS NULL
                AND fork_version >= valid_from AND fork_version < valid_until
            )) OFFSET 0
        )
    """
    sql.rows(statement, [passage_ids], replan=True)
