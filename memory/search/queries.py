"""The raw SQL by which the search jobs find, in one statement each, the stores that have work for them."""

from memory.db import sql
from memory.search.index.queries import tokenizer_sql
from memory.text import versions


def stores_to_index() -> list[int]:
    """Return the ids of the stores in which main or a branch has revisions that the keyword index lacks."""
    statement = f"""
        SELECT DISTINCT store_id FROM ledger_line branch
            LEFT JOIN search_indexcursor reached
                ON line_id = branch.id AND tokenizer = {tokenizer_sql("branch.store_id")},
            LATERAL (
                SELECT FROM ledger_revision WHERE line_id = branch.id
                AND (data_version, id) > (coalesce(reached.data_version, -1), coalesce(reached.revision_id, 0))
                ORDER BY data_version, id LIMIT 1
            ) unindexed
        WHERE deleted_at IS NULL
    """
    return [store_id for (store_id,) in sql.rows(statement)]


def stores_to_embed(model_id: int) -> list[int]:
    """Return the ids of the stores that have a passage which is due to get its vector from this model."""
    due = """
        SELECT true FROM search_embedding
        WHERE store_id = store.id AND model {} %(model)s AND NOT (refused_by = %(model)s AND retry_at > %(now)s)
        ORDER BY model, passage_id LIMIT 1
    """
    # Two ranges, since the index can't serve `<>`.
    statement = f"SELECT id FROM ledger_store store WHERE ({due.format('<')}) OR ({due.format('>')})"
    return [store_id for (store_id,) in sql.rows(statement, {"model": model_id, "now": versions.now()})]


def stores_to_clean() -> list[int]:
    """Return the ids of the stores whose texts must be read again, or whose index may still have erased texts."""
    statement = f"""
        SELECT store.id FROM ledger_store store
        JOIN ledger_line main ON main.store_id = store.id AND main.parent_id IS NULL
        LEFT JOIN search_indexcursor reached ON line_id = main.id AND tokenizer = {tokenizer_sql("store.id")}
        WHERE needs_rereading OR coalesce(erasures, 0) <> (
            SELECT count(*) FROM ledger_line branch JOIN ledger_revision ON line_id = branch.id
            WHERE branch.store_id = store.id AND NOT erasure = ''
        )
    """
    return [store_id for (store_id,) in sql.rows(statement, replan=True)]
