"""The raw SQL that finds the stores in which the checks have work, with one statement for all stores."""

from memory.db import sql
from memory.ledger.models import Store


def activity() -> dict[int, int]:
    """Return, by the id of each scanned store, a hash of all that decides whether its checks have work.

    That is its head, its sessions' last event, its synced folders, and the checks' cursors and queues.
    """
    statement = """
        SELECT store.id, hashtextextended(concat_ws(
            ' ', head, (SELECT max(last_event_id) FROM tasks_task WHERE store_id = store.id), '/', folders, '/', cursors
        ), 0)
        FROM ledger_store store
        JOIN ledger_line main ON main.store_id = store.id AND main.parent_id IS NULL
        LEFT JOIN (
            SELECT branch_id, sum(hashtextextended(prefix || ' ' || agent, id)) folders
            FROM sync_machine GROUP BY branch_id
        ) machines ON branch_id = main.id
        LEFT JOIN (
            SELECT store_id, concat_ws(
                ' ', sum(rules_version), sum(data_version), sum(revision_id),
                count(*) FILTER (WHERE id IN (SELECT cursor_id FROM findings_recheck))
            ) cursors
            FROM findings_checkcursor GROUP BY store_id
        ) checks ON checks.store_id = store.id
        WHERE first_scan_version IS NOT NULL AND NOT scratch
    """
    return dict(sql.rows(statement))


def count_batches(store: Store, since: int, until: int, *, most: int) -> int:
    """Count the batches of main between two versions. Counting stops at `most`."""
    statement = """
        SELECT count(*) FROM (
            SELECT FROM ledger_batch WHERE line_id = %s AND data_version BETWEEN %s AND %s LIMIT %s
        ) counted
    """
    return int(sql.value(statement, [store.main_branch_id, since, until, most]))


def stores_to_clean() -> list[int]:
    """Return the ids of the stores whose number of erased revisions has changed since some check's last clean-up."""
    statement = """
        SELECT store_id FROM ledger_line main,
            LATERAL (SELECT count(*) FROM ledger_revision WHERE line_id = main.id AND NOT erasure = '') erased
        WHERE parent_id IS NULL
        AND EXISTS (SELECT FROM findings_checkcursor WHERE store_id = main.store_id AND erasures <> erased.count)
    """
    return [store_id for (store_id,) in sql.rows(statement, replan=True)]
