"""The raw SQL that the first scan and verification run, and that identifies the database."""

from collections.abc import Iterator

from memory.db import sql
from memory.ledger.models import OPEN, Branch, Store

# Each statement selects the path, or '', and the version of the rows that have the fault.
_STRUCTURE = {
    "Version {} does not end where the next begins: a revision is missing or was altered.": f"""
        SELECT path, data_version FROM (
            SELECT *, lead(data_version, 1, {OPEN}) OVER (PARTITION BY memory_id ORDER BY data_version) AS next
            FROM ledger_revision WHERE line_id = %(branch)s
        ) chain WHERE valid_until <> next
    """,
    "Version {} updates a revision that is missing.": """
        SELECT path, data_version FROM (
            SELECT DISTINCT ON (memory_id) * FROM ledger_revision WHERE line_id = %(branch)s
            ORDER BY memory_id, data_version
        ) first WHERE op = 'update' AND before = '' AND NOT EXISTS (
            SELECT FROM ledger_revision
            WHERE line_id = %(parent)s AND memory_id = first.memory_id AND data_version <= %(fork)s
        )
    """,
    "At version {}, two memories have this path.": """
        SELECT path, data_version FROM (
            SELECT *, lag(path_until) OVER (PARTITION BY path ORDER BY data_version) AS previous_end
            FROM ledger_revision WHERE line_id = %(branch)s AND path_until > data_version
        ) occupants WHERE previous_end > data_version
    """,
    "Version {} gives up its path although no other memory took it.": """
        SELECT path, data_version FROM ledger_revision revision
        WHERE line_id = %(branch)s AND path_until < valid_until AND (op <> 'delete' OR NOT EXISTS (
            SELECT FROM ledger_revision other
            WHERE other.line_id IN (revision.line_id, %(parent)s) AND other.path = revision.path
              AND other.memory_id <> revision.memory_id AND other.data_version <= revision.path_until
        ))
    """,
    "The actor, source or message of the batch {} is not what the audit log recorded.": """
        SELECT '', batch.data_version FROM ledger_batch batch
        JOIN access_auditentry entry ON entry.chain = %(store)s AND entry.data_version = batch.data_version
        LEFT JOIN access_auditdetail detail ON detail.entry_id = entry.id
        WHERE batch.line_id = %(branch)s AND (
            (batch.action, batch.source, batch.actor_kind)
                <> (entry.action, entry.source, split_part(entry.actor, ':', 1))
            OR (batch.actor, batch.message) <> (detail.facts ->> 'actor_name', detail.facts ->> 'message')
        )
    """,
    "Version {} is not the version of its batch.": """
        SELECT path, revision.data_version FROM ledger_revision revision JOIN ledger_batch batch ON batch.id = batch_id
        WHERE revision.line_id = %(branch)s AND revision.data_version <> batch.data_version
    """,
    "The batch {} does not follow its parent: a batch is missing or was altered.": """
        SELECT '', data_version FROM (
            SELECT *, lag(data_version, 1, %(fork)s::bigint) OVER (ORDER BY data_version) AS previous
            FROM ledger_batch WHERE line_id = %(branch)s
        ) batches WHERE parent_version IS DISTINCT FROM previous
    """,
    "The head {} is not the newest batch, or is ahead of the store's clock.": """
        SELECT '', head FROM ledger_line branch JOIN ledger_store store ON store.id = store_id
        WHERE branch.id = %(branch)s AND (
            head > clock OR head IS DISTINCT FROM
                coalesce((SELECT max(data_version) FROM ledger_batch WHERE line_id = branch.id), fork_version)
        )
    """,
}


def structural_faults(branch: Branch) -> Iterator[tuple[str, str]]:
    """Yield the path, or "", and a description for each place where the branch breaks an invariant of the ledger."""
    ids = {"branch": branch.id, "parent": branch.parent_id, "store": branch.store_id}
    for description, statement in _STRUCTURE.items():
        for path, version in sql.rows(statement, ids | {"fork": branch.fork_version}, replan=True):
            yield path, description.format(version)


def link_batches(store: Store) -> None:
    """Set the parent version of each batch of main to the version of the batch before it."""
    statement = """
        UPDATE ledger_batch batch SET parent_version = earlier.version FROM (
            SELECT id, lag(data_version) OVER (ORDER BY data_version) AS version FROM ledger_batch WHERE line_id = %s
        ) earlier WHERE batch.id = earlier.id
    """
    sql.rows(statement, [store.main_branch_id], replan=True)


def free_deleted_paths(store: Store) -> None:
    """Set `path_until` of each delete on main to the version at which another memory took its path, if any did."""
    statement = """
        UPDATE ledger_revision deleted SET path_until = taken.since FROM (
            SELECT gone.id, min(greatest(other.data_version, gone.data_version)) AS since
            FROM ledger_revision gone JOIN ledger_revision other USING (line_id, path)
            WHERE line_id = %s AND gone.op = 'delete' AND other.memory_id <> gone.memory_id
              AND other.data_version < gone.path_until AND other.path_until > gone.data_version
              AND (other.op <> 'delete' OR (other.data_version, other.id) > (gone.data_version, gone.id))
            GROUP BY gone.id
        ) taken WHERE deleted.id = taken.id
    """
    sql.rows(statement, [store.main_branch_id], replan=True)


def database_identity() -> str:
    """Return a string that distinguishes this database from a copy of it."""
    statement = """
        SELECT concat_ws(' ', oid, current_setting('port'), current_setting('cluster_name'))
        FROM pg_database WHERE datname = current_database()
    """
    return str(sql.value(statement))
