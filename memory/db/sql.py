"""Runs raw SQL as prepared statements, for queries that the ORM can't express or would take longer to build than run.

Only the `queries` module of each package may use it.
"""

import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import Any, TypeVar

import psycopg
from django.db import DEFAULT_DB_ALIAS, connections
from django.db.models import Model

Row = TypeVar("Row", bound=Model)
Parameters = Sequence[Any] | Mapping[str, Any]
ASYNC_COMMIT = "set_config('synchronous_commit', 'off', true)"
"""SQL that lets a commit return without waiting for the disk. Use it only for work that is redone after a crash."""


class _Statement(psycopg.Cursor[Any]):
    """A cursor for one statement. It sends the parameters separately and in binary, which Django's cursor does not."""

    def __init__(self, session: psycopg.Connection[Any], text: str, *, prepare: bool) -> None:
        super().__init__(session)
        self._text, self._prepare = text, prepare

    def execute(self, query: Any, params: Any = None, **options: Any) -> Any:
        # psycopg reuses its type converters only if it gets the same string object as last time.
        return super().execute(self._text, params, prepare=self._prepare, binary=True)


class _PreparedStatements(threading.local):
    """The cursors of this thread's connection, by their statements."""

    _session: psycopg.Connection[Any] | None = None

    def get(self, session: psycopg.Connection[Any], text: str) -> _Statement:
        if session is not self._session:
            self._session, self._cursors = session, dict[str, _Statement]()
        if text not in self._cursors:
            self._cursors[text] = _Statement(session, text, prepare=True)
        return self._cursors[text]


_prepared = _PreparedStatements()


def rows(statement: str, parameters: Parameters = (), *, replan: bool = False) -> list[Any]:
    """Run a statement and return its rows. Pass `replan` if the best query plan depends on the parameters' values."""
    database = connections[DEFAULT_DB_ALIAS]
    database.close_if_health_check_failed()
    database.ensure_connection()
    session = database.connection
    with database.wrap_database_errors:
        cursor: Any = _Statement(session, statement, prepare=False) if replan else _prepared.get(session, statement)
        # Django's wrapper checks the transaction's state, and shows the statement to execute wrappers.
        database.make_cursor(cursor).execute(statement, parameters)
        result: list[Any] = cursor.fetchall() if cursor.pgresult.nfields else []
    cursor.pgresult.clear()
    return result


def rows_among(statement: str, keys: Collection[int] | Collection[str], *earlier: Any) -> list[Any]:
    """Run a statement whose parameters are `earlier` and then `ANY(%s)` for `keys`. With no keys, do not run it.

    For a single key, `ANY` becomes a plain comparison, since PostgreSQL would not cache the plan for an array of one.
    """
    if len(keys) == 1:
        return rows(statement.replace("ANY(%s)", "%s"), [*earlier, *keys])
    return rows(statement.replace("ANY(%s)", "ANY(%b)"), [*earlier, list(keys)], replan=True) if keys else []


def array(name: str, of: str) -> str:
    """Return SQL for the array parameter `name`, with its length hidden from the query planner.

    PostgreSQL plans a prepared statement again on each call if it can see that an array is short. Use this where the
    best plan looks up each element in an index, whatever their number.
    """
    return f"(SELECT %({name})b::{of}[])::{of}[]"


def value(statement: str, parameters: Parameters = ()) -> Any:
    """Return the first column of the first row, or None if there is no row."""
    result = rows(statement, parameters)
    return result[0][0] if result else None


@cache
def _names(model: type[Model]) -> tuple[str, ...]:
    return tuple(field.attname for field in model._meta.concrete_fields)


def columns(model: type[Model], alias: str) -> str:
    """Return the model's columns for a SELECT, in the order in which `take_instance` reads them."""
    return ", ".join(f'{alias}."{field.column}"' for field in model._meta.concrete_fields)


def take_instance(model: type[Row], row: Iterator[Any]) -> Row:
    """Build a model instance from the next values of `row`."""
    names = _names(model)
    return model.from_db(DEFAULT_DB_ALIAS, names, tuple(islice(row, len(names))))


def objects(model: type[Row], statement: str, parameters: Parameters = ()) -> list[Row]:
    """Run a statement that selects the model's `columns`, and return the instances."""
    return [take_instance(model, iter(row)) for row in rows(statement, parameters)]
