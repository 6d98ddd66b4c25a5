"""The pieces of SQL that the index's statements share, above all those that choose one of a store's indexes."""

from collections.abc import Collection, Sequence
from typing import Any

from memory.db import sql
from memory.ledger.models import OPEN, Ref, Store
from memory.text.tokenizer import CURRENT

# A statement for up to this many rows uses a cached plan. One for more is planned for the tables' present size.
FEW_ROWS = 500


def tokenizer_sql(store_id: str = "%(store)s", version: str = str(OPEN)) -> str:
    """Return SQL for the tokenizer that served a store at a version, by default at present."""
    return f"""(
        SELECT coalesce(min(tokenizer), {CURRENT.version:d}) FROM search_formertokenizer
        WHERE store_id = {store_id} AND served_until >= {version}
    )"""


# A WITH query that names the index to use. It needs the parameters `store` and `tokenizer`, which may be NULL.
CHOSEN = f"chosen AS MATERIALIZED (SELECT coalesce(%(tokenizer)s::int, {tokenizer_sql()}) AS tokenizer)"
IN_CHOSEN = "tokenizer = (SELECT tokenizer FROM chosen)"


def serving_tokenizer(store: Store) -> int:
    return int(sql.value(f"SELECT {tokenizer_sql()}", {"store": store.id}))


def index_parameters(ref: Ref, tokenizer: int | None) -> dict[str, int | None]:
    """Return the parameters of a statement that uses `CHOSEN` for one ref."""
    return {"store": ref.store.id, "branch": ref.branch_id, "tokenizer": tokenizer}


def as_arrays(names: list[str], rows: Collection[Sequence[Any]]) -> dict[str, list[Any]]:
    """Turn rows into one array parameter for each column."""
    return {name: [row[index] for row in rows] for index, name in enumerate(names)}
