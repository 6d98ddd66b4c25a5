"""The SQL that finds and deletes what the index has of erased texts and forgotten paths."""

from memory.db import sql
from memory.ledger.models import OPEN, Store
from memory.search.index.queries.common import tokenizer_sql


def delete_erased_occurrences(branch_id: int, tokenizer: int) -> list[tuple[int, int, int]]:
    """Delete the occurrences that only erased revisions had. Return (id, valid_from, valid_until) of each."""
    statement = f"""
        DELETE FROM search_occurrence occurrence
        WHERE line_id = %s AND tokenizer = (SELECT {tokenizer:d}) AND valid_until <> {OPEN} AND NOT EXISTS (
            SELECT FROM ledger_revision WHERE memory_id = occurrence.memory_id AND line_id = occurrence.line_id
            AND erasure = '' AND data_version >= occurrence.valid_from AND data_version < occurrence.valid_until
        ) RETURNING number, valid_from, valid_until
    """
    return sql.rows(statement, [branch_id], replan=True)


def other_indexes_with_erased_texts(store: Store) -> list[int]:
    """Return the tokenizers whose indexes do not serve, and have a passage that only erased revisions gave them.

    A label without field values does not count, since an erased revision keeps its path.
    """
    statement = f"""
        SELECT DISTINCT tokenizer FROM ledger_line branch JOIN search_indexcursor reached ON line_id = branch.id
        WHERE store_id = %(store)s AND tokenizer <> {tokenizer_sql()} AND EXISTS (
            SELECT FROM search_occurrence occurrence
            WHERE line_id = branch.id AND tokenizer = reached.tokenizer AND NOT EXISTS (
                SELECT FROM ledger_revision WHERE memory_id = occurrence.memory_id AND line_id = occurrence.line_id
                AND erasure = '' AND data_version >= occurrence.valid_from AND data_version < occurrence.valid_until
                AND (data_version, id) <= (reached.data_version, reached.revision_id)
            ) AND NOT (
                is_label AND (SELECT strpos(text, E'\\n') = length(text) FROM search_passage WHERE id = passage_id)
            ) OFFSET 0
        )
    """
    return [tokenizer for (tokenizer,) in sql.rows(statement, {"store": store.id}, replan=True)]


def has_outdated_labels(store: Store) -> bool:
    """Return whether a label has a path that the ledger does not. Forgetting a phrase replaces it in past paths too."""
    statement = """
        SELECT EXISTS (
            SELECT FROM ledger_line branch
            JOIN search_occurrence occurrence ON occurrence.line_id = branch.id
            JOIN search_passage passage ON passage.id = passage_id
            JOIN ledger_revision revision ON (revision.line_id, revision.memory_id, revision.data_version)
                = (occurrence.line_id, occurrence.memory_id, occurrence.valid_from)
            WHERE branch.store_id = %s AND is_label
              AND NOT starts_with(substr(passage.text, 2), revision.path || E'\\n')
        )
    """
    return bool(sql.rows(statement, [store.id], replan=True)[0][0])
