"""The raw SQL that finds a store and resolves a view. Almost every request runs it."""

from collections.abc import Iterator
from typing import Any

from memory.access.models import Token
from memory.access.visibility import Visibility, visible_sql
from memory.db import sql
from memory.ledger.branch_sql import rows_on
from memory.ledger.models import MAIN, Branch, Ref, Store
from memory.text import versions

_STORES = f"ledger_store store JOIN ledger_line main ON main.store_id = store.id AND main.name = '{MAIN}'"
_STORE_COLUMNS = f"main.id, {sql.columns(Store, 'store')}"
_STORE_BY_NAME = f"SELECT {_STORE_COLUMNS} FROM {_STORES} WHERE store.name = %s"
_TOKEN_AND_STORE = f"""
    SELECT {sql.columns(Token, "token")}, {_STORE_COLUMNS}
    FROM access_token token LEFT JOIN ({_STORES}) ON store.name = %s WHERE token.digest = %s
"""
_WATCHED_AT_MOMENT = """EXISTS (
    SELECT FROM ledger_watchperiod WHERE store_id = %(store)s AND until >= least(moment, %(heard_since)s)
    AND start <= moment AND (until >= moment OR running)
)"""
HEAD_AND_MOMENT = f"""
    SELECT head, moment, {_WATCHED_AT_MOMENT} AS watched FROM (
        SELECT head, least(%(asked)s, greatest(head, %(now)s)) AS moment FROM ledger_line WHERE id = %(branch)s
    ) branch
"""


def store_by_name(name: str) -> Store | None:
    """Return the store with its `main_branch_id` already loaded."""
    return next((_take_store(iter(row)) for row in sql.rows(_STORE_BY_NAME, [name])), None)


def token_and_store(digest: str, store_name: str) -> tuple[Token | None, Store | None]:
    """Return the token with this digest and, if there is one, the store with this name."""
    for row in map(iter, sql.rows(_TOKEN_AND_STORE, [store_name, digest])):
        return sql.take_instance(Token, row), _take_store(row)
    return None, None


def _take_store(row: Iterator[Any]) -> Store | None:
    if (main_branch_id := next(row)) is None:
        return None
    store = sql.take_instance(Store, row)
    store.main_branch_id = main_branch_id
    return store


def branch_by_name(store: Store, name: str) -> Branch | None:
    """Return the store's branch of this name, unless it was deleted."""
    statement = f"""
        SELECT {sql.columns(Branch, "branch")} FROM ledger_line branch
        WHERE store_id = %s AND name = %s AND deleted_at IS NULL
    """
    return next(iter(sql.objects(Branch, statement, [store.id, name])), None)


def head(ref: Ref) -> int | None:
    """Return the ref's head version, or None if its store was removed."""
    version: int | None = sql.value("SELECT head FROM ledger_line WHERE id = %s", [ref.branch_id])
    return version


def head_and_moment(ref: Ref, asked: int, heard_since: int) -> tuple[int, int, bool] | None:
    """Return the head, the version `asked` capped at now, and whether a watcher ran then. None if the ref is gone."""
    return next(iter(sql.rows(HEAD_AND_MOMENT, moment_parameters(ref, asked, heard_since))), None)


def moment_parameters(ref: Ref, asked: int, heard_since: int) -> dict[str, Any]:
    """Return the parameters of `HEAD_AND_MOMENT`."""
    times = {"asked": asked, "now": versions.now(), "heard_since": heard_since}
    return {"branch": ref.branch_id, "store": ref.store.id, **times}


def is_watched(store: Store, moment: int, heard_since: int) -> bool:
    """Return whether a watcher ran at `moment`. One with a heartbeat after `heard_since` counts as still running."""
    statement = f"SELECT {_WATCHED_AT_MOMENT} FROM (SELECT %(moment)s AS moment) asked"
    return bool(sql.value(statement, {"store": store.id, "moment": moment, "heard_since": heard_since}))


def count_legacy(ref: Ref, visibility: Visibility, *, since: int, version: int) -> int:
    """Return how many legacy revisions, recorded at `since` or later, were not replaced by `version`."""
    statement = f"""
        SELECT count(*) FROM ledger_revision
        WHERE line_id = %(branch)s AND legacy AND path_until > %(version)s AND data_version >= %(since)s
          AND {visible_sql()}
    """
    parameters = {"branch": ref.branch_id, "since": since, "version": version, **visibility.parameters}
    return int(rows_on(ref, statement, parameters)[0][0])


def extend_periods(heartbeats: dict[int, int]) -> None:
    """Set the end of each running period to its heartbeat. A locked row is skipped, so that it delays no other."""
    statement = """
        UPDATE ledger_watchperiod period SET until = greatest(period.start, free.heartbeat)
        FROM unnest(%b::bigint[], %b::bigint[]) given (id, heartbeat),
            LATERAL (
                SELECT id, given.heartbeat FROM ledger_watchperiod WHERE id = given.id AND running
                FOR NO KEY UPDATE SKIP LOCKED
            ) free
        WHERE period.id = free.id
    """
    sql.rows(statement, [list(heartbeats), list(heartbeats.values())], replan=True)
