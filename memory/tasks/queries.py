"""The raw SQL of tasks."""

from collections.abc import Collection

from memory.db import sql
from memory.ledger.read.overlay import Overlay, UncommittedText
from memory.tasks.models import Task

_WROTE_ANY = f"SELECT EXISTS (SELECT FROM tasks_taskstep WHERE data_version = ANY({sql.array('versions', 'bigint')}))"


def task_wrote_any(versions: Collection[int]) -> bool:
    """Return whether a task, in any store, committed a batch with one of these versions."""
    return bool(versions and sql.value(_WROTE_ANY, {"versions": list(versions)}))


def newest_writes(task: Task, paths: Collection[str] | None, before_step: int, only_landed: bool) -> Overlay:
    """Return the task's newest write to each of the paths, or to any path. It is None where a rename left the path."""
    statement = f"""
        SELECT DISTINCT ON (path) id, path, text, op = 'delete', memory_id, at, min(at) OVER (PARTITION BY path)
        FROM tasks_taskwrite, LATERAL (SELECT at FROM tasks_taskstep WHERE id = step_id LIMIT 1) step
        WHERE task_id = %s AND step_id < %s AND (landed OR NOT %s) {"" if paths is None else "AND path = ANY(%s)"}
        ORDER BY path, id DESC
    """
    parameters = [task.id, before_step, only_landed]
    rows = sql.rows(statement, parameters) if paths is None else sql.rows_among(statement, paths, *parameters)
    return {path: None if text is None else UncommittedText(key, path, text, *rest) for key, path, text, *rest in rows}
