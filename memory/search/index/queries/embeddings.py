"""The SQL that queues passages for embedding, and deletes the vectors that are no longer needed."""

from django.db.models import QuerySet

from memory.db import sql
from memory.ledger.models import OPEN, Store
from memory.search.index.queries.common import FEW_ROWS, tokenizer_sql
from memory.search.models import Passage

ADD_EMBEDDINGS = (
    "INSERT INTO search_embedding (passage_id, store_id) SELECT id, %(store)s FROM {} ON CONFLICT DO NOTHING"
)


def queue_embeddings(store: Store, passages: QuerySet[Passage]) -> None:
    """Ask for vectors for those of the passages that have none."""
    selected, parameters = passages.values("id").query.sql_with_params()
    statement = f"""
        INSERT INTO search_embedding (passage_id, store_id)
        SELECT id, {store.id:d} FROM ({selected}) wanted ON CONFLICT DO NOTHING
    """
    sql.rows(statement, parameters, replan=True)


def queue_embeddings_at(store: Store, fork: int) -> None:
    """Ask for vectors for the passages that main had at the version `fork` and has replaced since."""
    replaced = f"""(
        SELECT DISTINCT passage_id id FROM search_occurrence
        WHERE line_id = %(main)s AND valid_from <= %(fork)s AND valid_until > %(fork)s AND valid_until < {OPEN}
        AND tokenizer = {tokenizer_sql()} AND NOT is_label
        AND memory_id IN (SELECT memory_id FROM ledger_revision WHERE line_id = %(main)s AND data_version > %(fork)s)
    ) replaced"""
    parameters = {"store": store.id, "main": store.main_branch_id, "fork": fork}
    sql.rows(ADD_EMBEDDINGS.format(replaced), parameters, replan=True)


def delete_unused_embeddings(tokenizer: int, passage_ids: list[int]) -> None:
    """Delete the vectors of those of the passages that are neither at a head nor at the fork of a branch."""
    statement = f"""
        DELETE FROM search_embedding embedding WHERE passage_id = ANY({sql.array("ids", "bigint")}) AND NOT EXISTS (
            SELECT FROM search_occurrence WHERE passage_id = embedding.passage_id
            AND tokenizer = (SELECT {tokenizer:d}) AND (valid_until = {OPEN} OR EXISTS (
                SELECT FROM ledger_line WHERE parent_id = line_id AND deleted_at IS NULL
                AND fork_version >= valid_from AND fork_version < valid_until
            )) OFFSET 0
        )
    """
    sql.rows(statement, {"ids": passage_ids}, replan=len(passage_ids) > FEW_ROWS)
