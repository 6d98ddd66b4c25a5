"""Writes and reads many rows of any model, faster than the ORM does."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache, partial
from operator import attrgetter
from typing import IO, Any

from django.core.management.color import no_style
from django.db import connection
from django.db.models import Model

from memory.core.limits import MIB
from memory.db import sql
from memory.db.statements import Statement


def insert(instances: Sequence[Model], *, on_conflict: str = "") -> None:
    """Insert the instances and set their primary keys. The model can't have array, JSON or automatic time columns."""
    _set_ids(instances, sql.run(insertion(instances, on_conflict=on_conflict)._replace(read=list)))


def together(*statements: Statement) -> list[Any]:
    """Run statements that `queries` modules have made, as `sql.together` does."""
    return sql.together(*statements)


def insertion(instances: Sequence[Model], *, on_conflict: str = "", with_ids: bool = False) -> Statement:
    """Return the statement that inserts the instances. Pass `with_ids` if `id_reservation` has given them ids."""
    if not instances:
        return Statement("")
    many = len(instances) > 1
    text, values_of = _insertion(type(instances[0]), many, on_conflict, with_ids)
    records = list(map(values_of, instances))
    # A cached cursor would keep the large parameters of many rows in memory.
    return Statement(text, list(map(list, zip(*records, strict=True))) if many else records[0], replan=many)


def id_reservation(instances: Sequence[Model]) -> Statement:
    """Return the statement that gives the instances ascending ids, so that other unsaved rows can refer to them."""
    if not instances:
        return Statement("")
    text, set_ids = f"SELECT {next_id(type(instances[0]))}", partial(_set_ids, instances)
    if len(instances) == 1:
        return Statement(text, (), set_ids)
    return Statement(f"{text} FROM generate_series(1, %s::int)", [len(instances)], set_ids, replan=True)


def next_id(model: type[Model]) -> str:
    """Return SQL that reserves a primary key of the model."""
    return f"nextval((SELECT pg_get_serial_sequence('{model._meta.db_table}', 'id')::regclass))"


def _set_ids(instances: Sequence[Model], rows: list[tuple[int]]) -> None:
    for instance, (key,) in zip(instances, rows, strict=True):
        instance.pk = key


@cache
def _insertion(
    model: type[Model], many: bool, on_conflict: str, with_ids: bool
) -> tuple[str, Callable[[Model], Sequence[Any]]]:
    """Return the INSERT statement, and a function that gives an instance's values for it."""
    fields = [field for field in model._meta.concrete_fields if with_ids or field is not model._meta.auto_field]
    # A cast to varchar(n) would silently truncate a long value, which the column itself refuses.
    types = [re.sub(r"varchar.*", "text", str(field.db_type(connection))) for field in fields]
    values = ", ".join(f"%b::{name}{'[]' if many else ''}" for name in types)
    statement = (
        f"INSERT INTO {_table(model, [str(field.column) for field in fields])}"
        f" {f'SELECT * FROM unnest({values})' if many else f'VALUES ({values})'}"
        f" {on_conflict and f'ON CONFLICT {on_conflict}'} RETURNING {model._meta.pk.column}"
    )
    return statement, attrgetter(*(field.attname for field in fields))


def _table(model: type[Model], columns: Sequence[str] = ()) -> str:
    """Return "table (columns)". The default is all columns in alphabetical order, which backups depend on."""
    columns = columns or sorted(str(field.column) for field in model._meta.concrete_fields)
    return f"{model._meta.db_table} ({', '.join(map(connection.ops.quote_name, columns))})"


def new_ids(model: type[Model], count: int) -> list[int]:
    """Reserve primary keys for rows that are about to be added."""
    statement = "SELECT nextval(name) FROM pg_get_serial_sequence(%s, 'id') name, generate_series(1, %s::int)"
    return [key for (key,) in sql.rows(statement, [model._meta.db_table, count])] if count else []


def copy(model: type[Model], columns: Sequence[str], records: Iterable[Sequence[Any]]) -> None:
    """Insert the records, each with a value for each of the columns, with COPY."""
    statement = f"COPY {_table(model, columns)} FROM STDIN"
    with connection.cursor() as cursor, connection.wrap_database_errors, cursor.copy(statement) as stream:
        for record in records:
            stream.write_row(record)


def dump_table(model: type[Model], file: IO[bytes]) -> None:
    """Write all of the model's rows to `file`, in the text format of COPY."""
    with connection.cursor() as cursor, cursor.copy(f"COPY {_table(model)} TO STDOUT") as stream:
        for row in stream:
            file.write(row)


def load_table(model: type[Model], file: IO[bytes]) -> None:
    """Insert the rows that `dump_table` wrote, and move the table's sequence past their ids."""
    with connection.cursor() as cursor:
        with cursor.copy(f"COPY {_table(model)} FROM STDIN") as stream:
            while chunk := file.read(MIB):
                stream.write(chunk)
        for statement in connection.ops.sequence_reset_sql(no_style(), [model]):
            cursor.execute(statement)


def analyze(*models: type[Model]) -> None:
    """Update the query planner's statistics. After a bulk load, it would treat the tables as small until autovacuum."""
    sql.rows(f"ANALYZE (SKIP_LOCKED) {', '.join(model._meta.db_table for model in models)}", replan=True)
