"""The raw SQL that records machines, and counts the changes that they lack."""

from collections.abc import Collection

from memory.db import sql
from memory.sync.models import Machine

_NAMES = [field.attname for field in Machine._meta.fields if not field.primary_key]
# A pass that names no agent, such as one started by hand, does not clear the stored agent.
_UPDATES = {name: f"excluded.{name}" for name in _NAMES} | {"agent": "coalesce(nullif(excluded.agent, ''), old.agent)"}
_SAVE = f"""
    INSERT INTO sync_machine AS old ({", ".join(_NAMES)}) VALUES ({", ".join(f"%({name})s" for name in _NAMES)})
    ON CONFLICT (branch_id, key) DO UPDATE SET {", ".join(f"{name} = {value}" for name, value in _UPDATES.items())}
    RETURNING {sql.ASYNC_COMMIT}
"""

# The three parts are separate so that each can use its own index. No index has `former_path`, so moves are read once.
_MISSED = """
    WITH behind AS MATERIALIZED (
        SELECT machine.id, branch_id, data_version, read_prefixes
        FROM sync_machine machine JOIN ledger_line branch ON branch.id = branch_id
        WHERE machine.id = ANY(%s) AND data_version < branch.head
    ), moved AS MATERIALIZED (
        SELECT line_id, data_version, path, former_path
        FROM (SELECT branch_id, min(data_version) AS version FROM behind GROUP BY branch_id) oldest
        JOIN ledger_revision ON line_id = branch_id AND data_version > version AND former_path <> ''
    )
    SELECT behind.id, changes, since FROM behind, LATERAL (
        SELECT count(*) AS changes, min(data_version) AS since FROM (
            SELECT data_version FROM ledger_revision
            WHERE '' = ANY(read_prefixes) AND line_id = branch_id AND data_version > behind.data_version
            UNION ALL
            SELECT data_version FROM unnest(array_remove(read_prefixes, '')) folder, ledger_revision
            WHERE line_id = branch_id AND data_version > behind.data_version
                AND path >= folder COLLATE "C" AND path < (left(folder, -1) || '0') COLLATE "C"
            UNION ALL
            SELECT data_version FROM moved
            WHERE line_id = branch_id AND data_version > behind.data_version
                AND former_path ^@ ANY(read_prefixes) AND NOT path ^@ ANY(read_prefixes)
        ) missed
    ) counted WHERE changes > 0
"""


def save_machine(machine: Machine) -> None:
    """Insert or update the machine's row, without waiting for the disk. Its next pass repairs what a crash loses."""
    sql.rows(_SAVE, {name: getattr(machine, name) for name in _NAMES})


def missed_changes(machine_ids: Collection[int]) -> dict[int, tuple[int, int]]:
    """Return, for each machine that is behind, how many revisions it lacks and the version of the oldest one.

    A folder ends with a slash, which `0` follows in byte order, so its paths are those from `a/` to just before `a0`.
    """
    return {key: (changes, since) for key, changes, since in sql.rows_among(_MISSED, machine_ids)}
