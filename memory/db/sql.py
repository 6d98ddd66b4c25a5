"""Plain SQL for the paths where building a query through the ORM would cost more than running it."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import islice
from operator import attrgetter
from typing import Any, TypeVar

import psycopg
from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.models import Model

Row = TypeVar("Row", bound=Model)
Parameters = Sequence[Any] | Mapping[str, Any]
ASYNC_COMMIT = "set_config('synchronous_commit', 'off', true)"
"""Lets a transaction commit without waiting for the disk. For work that would be done again after a crash."""


class _Statement(psycopg.Cursor[Any]):
    """Django's own cursor puts the values into the statement's text. This one sends them apart, in binary."""

    def __init__(self, session: psycopg.Connection[Any], text: str, *, prepare: bool) -> None:
        super().__init__(session)
        self._text, self._prepare = text, prepare

    def execute(self, query: Any, params: Any = None, **options: Any) -> Any:
        # Given the very object that it ran last, psycopg keeps its converters.
        return super().execute(self._text, params, prepare=self._prepare, binary=True)


def rows(statement: str, parameters: Parameters = (), *, replan: bool = False) -> list[Any]:
    """The plan is kept for the next call, unless `replan` says that the best one depends on the values."""
    database = connections[DEFAULT_DB_ALIAS]
    database.close_if_health_check_failed()
    database.ensure_connection()
    kept: dict[str, Any] = {} if replan else vars(database.connection).setdefault("pastview_statements", {})
    with database.wrap_database_errors:
        if statement not in kept:
            kept[statement] = _Statement(database.connection, statement, prepare=not replan)
        cursor = kept[statement]
        # Through Django's wrapper, so that this statement is checked and seen as all others are.
        database.make_cursor(cursor).execute(statement, parameters)
        found: list[Any] = cursor.fetchall() if cursor.pgresult.nfields else []
    cursor.pgresult.clear()
    return found


def rows_among(statement: str, keys: Collection[int] | Collection[str], *earlier: Any) -> list[Any]:
    """For a statement whose last parameter is `ANY(%s)`. With no keys it is not run.

    For a lone key it becomes a comparison, since PostgreSQL would not keep the plan for an array of one.
    """
    if len(keys) == 1:
        return rows(statement.replace("ANY(%s)", "%s"), [*earlier, *keys])
    return rows(statement.replace("ANY(%s)", "ANY(%b)"), [*earlier, list(keys)], replan=True) if keys else []


def value(statement: str, parameters: Parameters = ()) -> Any:
    """The first column of the first row, or None."""
    found = rows(statement, parameters)
    return found[0][0] if found else None


@cache
def _names(model: type[Model]) -> tuple[str, ...]:
    return tuple(field.attname for field in model._meta.concrete_fields)


def columns(model: type[Model], alias: str) -> str:
    """For a SELECT whose rows go to `take_instance`."""
    return ", ".join(f'{alias}."{field.column}"' for field in model._meta.concrete_fields)


def take_instance(model: type[Row], row: Iterator[Any]) -> Row:
    """An instance from the next values of `row`."""
    names = _names(model)
    return model.from_db(DEFAULT_DB_ALIAS, names, tuple(islice(row, len(names))))


def objects(model: type[Row], statement: str, parameters: Parameters = ()) -> list[Row]:
    return [take_instance(model, iter(row)) for row in rows(statement, parameters)]


def insert(instances: Sequence[Model], *, on_conflict: str = "") -> None:
    """As `bulk_create`, for a model without array, JSON or automatic time columns. It sets the primary keys."""
    if not instances:
        return
    statement, values_of = _insertion(type(instances[0]), len(instances) > 1, on_conflict)
    records = list(map(values_of, instances))
    many = len(records) > 1
    # A kept statement would hold on to its large parameters.
    keys = rows(statement, list(map(list, zip(*records, strict=True))) if many else records[0], replan=many)
    for instance, (key,) in zip(instances, keys, strict=True):
        instance.pk, instance._state.adding, instance._state.db = key, False, DEFAULT_DB_ALIAS


@cache
def _insertion(model: type[Model], many: bool, on_conflict: str) -> tuple[str, Callable[[Model], Sequence[Any]]]:
    fields = [field for field in model._meta.concrete_fields if field is not model._meta.auto_field]
    # Not varchar(n): a cast to that would cut a long value short, where the column refuses it.
    types = [re.sub(r"varchar.*", "text", str(field.db_type(connection))) for field in fields]
    slots = ", ".join(f"%b::{name}{'[]' if many else ''}" for name in types)
    statement = (
        f"INSERT INTO {model._meta.db_table} ({_quoted(str(field.column) for field in fields)})"
        f" {f'SELECT * FROM unnest({slots})' if many else f'VALUES ({slots})'}"
        f" {on_conflict and f'ON CONFLICT {on_conflict}'} RETURNING {model._meta.pk.column}"
    )
    return statement, attrgetter(*(field.attname for field in fields))


def _quoted(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def new_ids(model: type[Model], count: int) -> list[int]:
    """Primary keys for rows that `copy` is about to add."""
    statement = (
        "SELECT array_agg(nextval(name)) FROM pg_get_serial_sequence(%s, 'id') name, generate_series(1, %s::int)"
    )
    return list(value(statement, [model._meta.db_table, count])) if count else []


def copy(model: type[Model], names: Sequence[str], records: Iterable[Sequence[Any]]) -> None:
    with (
        connection.cursor() as cursor,
        connection.wrap_database_errors,
        cursor.copy(f"COPY {model._meta.db_table} ({_quoted(names)}) FROM STDIN") as stream,
    ):
        for record in records:
            stream.write_row(record)


def analyze(*models: type[Model]) -> None:
    """After a bulk load, so that the planner does not take the tables for small until autovacuum comes by."""
    with connection.cursor() as cursor:
        cursor.execute(f"ANALYZE (SKIP_LOCKED) {', '.join(model._meta.db_table for model in models)}")
