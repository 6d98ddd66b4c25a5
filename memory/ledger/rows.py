"""Reading a revision together with its memory in plain SQL."""

from collections.abc import Iterator
from typing import Any

from memory import sql
from memory.ledger.models import Memory, Revision

SELECT_WITH_MEMORY = f"""
    SELECT {sql.columns(Revision, "revision")}, {sql.columns(Memory, "memory")}
    FROM ledger_revision revision, LATERAL (SELECT * FROM ledger_memory WHERE id = revision.memory_id LIMIT 1) memory
"""


def take_with_memory(row: Iterator[Any]) -> Revision:
    revision = sql.take(Revision, row)
    revision.memory = sql.take(Memory, row)
    return revision
