"""The raw SQL of vectors and their HNSW indexes."""

from django.db import connection

from memory.db import sql
from memory.ledger.models import Store
from memory.search.embedding.embedder import Model
from memory.search.embedding.encoders import Floats

_INDEX_PREFIX = "search_nearest_"
_LARGEST_EF_SEARCH = 1000
"""A limit of pgvector."""


def save_vector(passage_id: int, model: Model, vector: Floats) -> None:
    statement = f"""
        UPDATE search_embedding SET model = %s, vector = %b::float8[]::vector, failures = 0, retry_at = 0
        WHERE passage_id = %s RETURNING {sql.ASYNC_COMMIT}
    """
    sql.rows(statement, [model.id, vector.tolist(), passage_id])


def has_other_models(store: Store, model: Model) -> bool:
    """Return whether any of the store's passages still waits for a vector of this model."""
    statement = """
        SELECT min(model) <> %(model)s OR max(model) <> %(model)s FROM search_embedding WHERE store_id = %(store)s
    """
    return bool(sql.value(statement, {"store": store.id, "model": model.id}))


def _index_name(store_id: int, model_id: int) -> str:
    return f"{_INDEX_PREFIX}{store_id:d}_{model_id:d}"


def _index_parts(store_id: int, model: Model) -> tuple[str, str]:
    """Return the indexed expression and the index's condition. A query uses the index only if it repeats both."""
    return f"(vector::halfvec({model.dimensions:d}))", f"store_id = {store_id:d} AND model = {model.id:d}"


def has_index(store: Store, model: Model) -> bool:
    statement = "SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass(%s)"
    return bool(sql.value(statement, [_index_name(store.id, model.id)]))


def list_indexes() -> dict[tuple[int, ...], bool]:
    """Return a dict from (store id, model id) to whether that HNSW index is valid."""
    statement = """
        SELECT relname::text, indisvalid FROM pg_index JOIN pg_class ON oid = indexrelid
        WHERE relname ^@ %s AND indrelid = 'search_embedding'::regclass
    """
    return {tuple(map(int, name.split("_")[-2:])): valid for name, valid in sql.rows(statement, [_INDEX_PREFIX])}


def create_index(store_id: int, model: Model) -> None:
    name, (expression, condition) = _index_name(store_id, model.id), _index_parts(store_id, model)
    with connection.cursor() as cursor:
        # A parallel build needs all of this as shared memory at once, which containers seldom allow.
        cursor.execute("SET maintenance_work_mem = '1GB'; SET max_parallel_maintenance_workers = 0")
        method = f"hnsw ({expression} halfvec_ip_ops)"
        cursor.execute(f"CREATE INDEX CONCURRENTLY {name} ON search_embedding USING {method} WHERE {condition}")
        cursor.execute("RESET maintenance_work_mem; RESET max_parallel_maintenance_workers")


def drop_index(store_id: int, model_id: int) -> None:
    with connection.cursor() as cursor:
        cursor.execute(f"DROP INDEX CONCURRENTLY IF EXISTS {_index_name(store_id, model_id)}")


def nearest_passages(store: Store, model: Model, vector: Floats, count: int) -> list[int]:
    """Return the ids of the passages that the HNSW index finds nearest to `vector`. Call it in a transaction."""
    expression, condition = _index_parts(store.id, model)
    sql.rows(
        "SELECT set_config('hnsw.ef_search', %s, true), set_config('hnsw.iterative_scan', 'relaxed_order', true),"
        " set_config('enable_sort', 'off', true)",
        [str(min(count, _LARGEST_EF_SEARCH))],
    )
    statement = f"""
        SELECT passage_id FROM search_embedding WHERE {condition}
        ORDER BY {expression} <#> %b::float8[]::halfvec LIMIT %s
    """
    rows = sql.rows(statement, [vector.tolist(), count], replan=True)
    sql.rows("SET LOCAL enable_sort TO DEFAULT")
    return [passage_id for (passage_id,) in rows]
