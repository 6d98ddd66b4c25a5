"""The raw SQL that the watcher repeats. Each statement covers all stores."""

from memory.db import sql
from memory.ledger.worktree.swaps import GRACE_MS
from memory.text import versions

SETTINGS = (
    *("root", "mode", "lock_folder", "patterns", "excludes", "skip_repositories"),
    *("protected_paths", "protected_types", "source_fields"),
)
"""The columns of a store whose change makes its session start again."""


def store_names() -> dict[int, str]:
    return dict(sql.rows("SELECT id, name FROM ledger_store WHERE NOT scratch"))


def store_settings() -> dict[int, tuple[object, ...]]:
    """Return each store's values of `SETTINGS`, by its id."""
    return {row[0]: row[1:] for row in sql.rows(f"SELECT id, {', '.join(SETTINGS)} FROM ledger_store")}


def unfinished_stores() -> set[int]:
    """Return the ids of the stores for which `unfinished_paths` returns any path that is past its grace period."""
    statement = """
        SELECT store_id FROM ledger_trackedfile WHERE pending
        UNION SELECT store_id FROM ledger_swap WHERE done_at IS NULL OR done_at NOT BETWEEN %s AND %s
    """
    now = versions.now()
    return {store_id for (store_id,) in sql.rows(statement, [now - GRACE_MS, now])}
