"""Runs raw SQL as prepared statements, for queries that the ORM can't express or would take longer to build than run.

Only the `queries` module of each package may use it. A large one can be a package of that name.
"""

import re
import threading
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import cache
from itertools import count, islice
from typing import Any, TypeVar

import psycopg
from django.db import DEFAULT_DB_ALIAS, connections, transaction
from django.db.models import Model

from memory.db.statements import Statement, among

Row = TypeVar("Row", bound=Model)
Parameters = Sequence[Any] | Mapping[str, Any]
ASYNC_COMMIT = "set_config('synchronous_commit', 'off', true)"
"""SQL that lets a commit return without waiting for the disk. Use it only for work that is redone after a crash."""
_STREAMED_ROWS_AT_ONCE = 50


class _Cursor(psycopg.Cursor[Any]):
    """A cursor for one statement. It sends the parameters separately and in binary, which Django's cursor does not."""

    def __init__(self, session: psycopg.Connection[Any], text: str, *, prepare: bool) -> None:
        super().__init__(session)
        self._text, self._prepare = text, prepare

    def execute(self, query: Any, params: Any = None, **options: Any) -> Any:
        # psycopg reuses its type converters only if it gets the same string object as last time.
        return super().execute(self._text, params, prepare=self._prepare, binary=True)


class _NumberedCursor(_Cursor, psycopg.RawCursor[Any]):
    """A cursor for the placeholders $1, $2 and so on. psycopg would parse a long statement with %s on every run."""


class _PreparedStatements(threading.local):
    """The cursors of this thread's connection, by their statements."""

    _session: psycopg.Connection[Any] | None = None

    def get(self, session: psycopg.Connection[Any], text: str, kind: type[_Cursor]) -> _Cursor:
        if session is not self._session:
            self._session, self._cursors = session, dict[str, _Cursor]()
        if text not in self._cursors:
            self._cursors[text] = kind(session, text, prepare=True)
        return self._cursors[text]


_prepared = _PreparedStatements()


def rows(statement: str, parameters: Parameters = (), *, replan: bool = False) -> list[Any]:
    """Run a statement and return its rows. Pass `replan` if the best query plan depends on the parameters' values."""
    return _execute(statement, parameters, _Cursor, replan)


def _execute(statement: str, parameters: Parameters, kind: type[_Cursor], replan: bool) -> list[Any]:
    database = connections[DEFAULT_DB_ALIAS]
    database.close_if_health_check_failed()
    database.ensure_connection()
    session = database.connection
    with database.wrap_database_errors:
        cursor: Any = kind(session, statement, prepare=False) if replan else _prepared.get(session, statement, kind)
        # Django's wrapper checks the transaction's state, and shows the statement to execute wrappers.
        database.make_cursor(cursor).execute(statement, parameters)
        result: list[Any] = cursor.fetchall() if cursor.pgresult.nfields else []
    cursor.pgresult.clear()
    return result


def stream(statement: str, parameters: Parameters = ()) -> Generator[Any, None, None]:
    """Yield a statement's rows while PostgreSQL produces the next ones.

    Use it with `contextlib.closing`. Until it ends or is closed, every other statement hangs, even a rollback.
    """
    database = connections[DEFAULT_DB_ALIAS]
    database.ensure_connection()
    with database.wrap_database_errors, psycopg.Cursor(database.connection) as cursor:
        yield from cursor.stream(statement, parameters, binary=True, size=_STREAMED_ROWS_AT_ONCE)


def rows_among(statement: str, keys: Collection[int] | Collection[str], *earlier: Any) -> list[Any]:
    """Run the statement that `among` makes of these arguments, and return its rows."""
    return _rows_of(among(statement, keys, *earlier))


def _rows_of(statement: Statement) -> list[Any]:
    return rows(statement.text, statement.parameters, replan=statement.replan) if statement.text else []


def run(statement: Statement) -> Any:
    """Run a statement and return its result."""
    fetched = _rows_of(statement)
    return statement.read(fetched) if statement.read else None


def together(*statements: Statement) -> list[Any]:
    """Run the statements atomically, in one round trip unless one needs replanning, and return the result of each.

    They may run in any order, and may or may not see each other's changes. So none may read what another writes, and
    no two may change the same row. A statement can't have a WITH clause that writes, nor named parameters.
    """
    due = [statement for statement in statements if statement.text]
    if len(due) < 2 or any(statement.replan for statement in due):
        with transaction.atomic(savepoint=False) if len(due) > 1 else nullcontext():
            return list(map(run, statements))
    text = _combined(*((statement.text, statement.read is not None) for statement in due))
    parameters = [parameter for statement in due for parameter in statement.parameters]
    fetched = iter(_execute(text, parameters, _NumberedCursor, replan=False)[0])
    return [each.read(next(fetched) if each.text else []) if each.read else None for each in statements]


@cache
def _combined(*parts: tuple[str, bool]) -> str:
    """Return one statement for the parts, each (text, whether its rows are read). It gives those rows as arrays."""
    definitions = ", ".join(f"part{index} AS ({text})" for index, (text, _) in enumerate(parts))
    arrays = [f"ARRAY(SELECT ROW(p.*) FROM part{index} p)" for index, (_, is_read) in enumerate(parts) if is_read]
    numbers = count(1)
    numbered = re.sub("%[%sb]", lambda mark: "%" if mark[0] == "%%" else f"${next(numbers)}", definitions)
    return f"WITH {numbered} SELECT {', '.join(arrays) or 'NULL'}"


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
