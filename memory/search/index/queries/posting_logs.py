"""The SQL that reads posting logs and appends to them."""

from collections.abc import Sequence

from memory.db import sql
from memory.ledger.models import Ref

# A growing block is rewritten by each append, so it is closed before PostgreSQL would move it to TOAST storage.
_GROWING_BYTES = 1024


def posting_blocks(
    ref: Ref, tokenizer: int, version: int, terms: Sequence[str]
) -> list[tuple[int, list[tuple[str, bytes]]]]:
    """Return the stored pieces of the terms' posting logs, for the ref and, if it is a branch, for main.

    For each of the two, the result has the last version to use, and a list of (term, packed entries).
    """
    statement = f"""
        SELECT term, events FROM search_postingblock
        WHERE line_id = %(branch)s AND term = ANY({sql.array("terms", "text")})
          AND tokenizer = (SELECT {tokenizer:d}) AND since <= %(last)s
    """
    return [
        (last, sql.rows(statement, {"branch": branch_id, "terms": list(terms), "last": last}))
        for branch_id, last in _spans(ref, version)
    ]


def _spans(ref: Ref, version: int) -> list[tuple[int, int]]:
    """Return (branch id, last version to read) for the ref's own index and, for a branch, main's up to the fork."""
    inherited = [(ref.store.main_branch_id, min(version, ref.branch.fork))] if ref.branch else []
    return [(ref.branch_id, version), *inherited]


def append_postings(branch_id: int, tokenizer: int, events: dict[str, bytes], *, block_id: int, since: int) -> None:
    """Append packed entries to the last row of each term's posting log. A row that fills up gets `block_id`."""
    statement = f"""
        INSERT INTO search_postingblock AS block (line_id, tokenizer, term, seal, since, events)
        SELECT %(branch)s, {tokenizer:d}, term,
            CASE WHEN length(events) < {_GROWING_BYTES} THEN 0 ELSE %(block_id)s END, %(since)s, events
        FROM unnest(%(terms)b::text[], %(events)b::bytea[]) fresh (term, events)
        ON CONFLICT (line_id, term, tokenizer, seal) DO UPDATE SET events = block.events || excluded.events,
            seal = CASE WHEN length(block.events) + length(excluded.events) < {_GROWING_BYTES}
                THEN 0 ELSE %(block_id)s END
    """
    block = {"branch": branch_id, "block_id": block_id, "since": since}
    sql.rows(statement, block | {"terms": list(events), "events": list(events.values())}, replan=True)
