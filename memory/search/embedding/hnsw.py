"""An HNSW index for each store that has too many vectors to compare a query with all of them."""

from django.db import connection

from memory.db import sql
from memory.ledger.models import Store
from memory.search.embedding.embedder import Model
from memory.search.embedding.encoders import Floats
from memory.search.models import Embedding

MANY_PASSAGES = 20_000
# pgvector's limits.
_MOST_DIMENSIONS, _WIDEST_SEARCH = 4000, 1000
_PREFIX = "search_nearest_"
_BUILD_MEMORY = "1GB"


def _name(store_id: int, model: Model) -> str:
    return f"{_PREFIX}{store_id}_{model.id}"


def _parts(store_id: int, model: Model) -> tuple[str, str]:
    """The indexed expression and the index's condition, which a query has to repeat to the letter."""
    return f"(vector::halfvec({model.dimensions:d}))", f"store_id = {store_id:d} AND model = {model.id:d}"


def has_index(store: Store, model: Model) -> bool:
    return bool(
        sql.value("SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass(%s)", [_name(store.id, model)])
    )


def nearest_passages(store: Store, model: Model, vector: Floats, count: int) -> list[int]:
    """Call in a transaction."""
    expression, condition = _parts(store.id, model)
    sql.rows(
        "SELECT set_config('hnsw.ef_search', %s, true), set_config('hnsw.iterative_scan', 'relaxed_order', true),"
        " set_config('enable_sort', 'off', true)",
        [str(min(count, _WIDEST_SEARCH))],
    )
    found = sql.rows(
        f"SELECT passage_id FROM search_embedding WHERE {condition}"
        f" ORDER BY {expression} <#> %b::float8[]::halfvec LIMIT %s",
        [vector.tolist(), count],
        replan=True,
    )
    sql.rows("SET LOCAL enable_sort TO DEFAULT")
    return [passage_id for (passage_id,) in found]


def keep_indexes(model: Model) -> None:
    """Build those that are due, and drop what is left of other models, removed stores and interrupted builds."""
    listed = "SELECT relname::text, indisvalid FROM pg_index JOIN pg_class ON oid = indexrelid WHERE relname ^@ %s"
    existing = dict(sql.rows(f"{listed} AND indrelid = 'search_embedding'::regclass", [_PREFIX]))
    wanted = {_name(store_id, model): store_id for store_id in Store.objects.values_list("id", flat=True)}
    with connection.cursor() as cursor:
        for name, valid in existing.items():
            # One start with another model by mistake must not cost an index that took long to build.
            if not valid or (name not in wanted and not _has_many(*map(int, name.removeprefix(_PREFIX).split("_")))):
                cursor.execute(f"DROP INDEX CONCURRENTLY IF EXISTS {connection.ops.quote_name(name)}")
        for name, store_id in wanted.items():
            if not existing.get(name) and model.dimensions <= _MOST_DIMENSIONS and _has_many(store_id, model.id):
                expression, condition = _parts(store_id, model)
                # A parallel build needs all of this as shared memory at once, which containers seldom allow.
                cursor.execute(
                    f"SET maintenance_work_mem = '{_BUILD_MEMORY}'; SET max_parallel_maintenance_workers = 0"
                )
                cursor.execute(
                    f"CREATE INDEX CONCURRENTLY {name} ON search_embedding"
                    f" USING hnsw ({expression} halfvec_ip_ops) WHERE {condition}"
                )
                cursor.execute("RESET maintenance_work_mem; RESET max_parallel_maintenance_workers")


def _has_many(store_id: int, model_id: int) -> bool:
    return Embedding.objects.filter(store_id=store_id, model=model_id)[MANY_PASSAGES:].exists()
