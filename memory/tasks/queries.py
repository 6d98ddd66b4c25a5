"""The raw SQL of tasks."""

from collections.abc import Collection

from memory.db import sql

_WROTE_ANY = f"SELECT EXISTS (SELECT FROM tasks_taskstep WHERE data_version = ANY({sql.array('versions', 'bigint')}))"


def task_wrote_any(versions: Collection[int]) -> bool:
    """Return whether a task, in any store, committed a batch with one of these versions."""
    return bool(versions and sql.value(_WROTE_ANY, {"versions": list(versions)}))
