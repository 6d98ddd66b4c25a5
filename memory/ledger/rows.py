"""Reading a revision together with its memory in plain SQL."""

from collections.abc import Iterator
from typing import Any

from memory import sql
from memory.ledger.models import Memory, Revision

WITH_MEMORY = f"{sql.columns(Revision, 'revision')}, {sql.columns(Memory, 'memory')}"


def take_with_memory(row: Iterator[Any]) -> Revision:
    revision = sql.take(Revision, row)
    revision.memory = sql.take(Memory, row)
    return revision
