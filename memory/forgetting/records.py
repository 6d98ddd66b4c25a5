"""Redacts a phrase in the columns that the apps have declared in their `retention.py`."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from django.db.models import F, Model, QuerySet

from memory.core.errors import InvalidInput
from memory.db.retention import Columns, all_columns
from memory.forgetting.json_values import contains_phrase, redacted
from memory.ledger.models import Revision, Store
from memory.text.phrases.redaction import Redaction


class NewPaths:
    """A new path for each path that contains the phrase. No two get the same, and none gets one that was ever used."""

    def __init__(self, store: Store, redaction: Redaction) -> None:
        self._store, self._redaction, self._chosen = store, redaction, dict[str, str]()

    def of(self, path: str) -> str:
        if self._redaction.is_in(path) and path not in self._chosen:
            plain = self._redaction.without(path)
            stem, dot, suffix = (plain if "." in plain.rpartition("/")[2] else f"{plain}.md").rpartition(".")
            similar = Revision.objects.filter(branch__store=self._store, path__startswith=stem)
            taken = {*similar.values_list("path", flat=True), *self._chosen.values()}
            names = (f"{stem}{f'-{number}' * (number > 1)}{dot}{suffix}" for number in range(1, 10 * len(taken) + 9))
            self._chosen[path] = next(name for name in names if name not in taken and not self._redaction.is_in(name))
        return self._chosen.get(path, path)


class _Row(NamedTuple):
    columns: Columns
    key: int
    values: dict[str, Any]
    """The columns that contain the phrase."""
    json_names: dict[str, str]
    """For each column, the `name` to pass to `json_values`, which tells it whether users chose the JSON's keys."""


def _rows_containing(store: Store, redaction: Redaction) -> Iterator[_Row]:
    for columns in all_columns():
        for row in columns.rows(store).values("pk", *columns.names).iterator(500):
            json_names = {name: name for name in columns.names} | columns.json_names(row)
            if names := [name for name, kind in json_names.items() if contains_phrase(redaction, row[name], kind)]:
                yield _Row(columns, row["pk"], {name: row[name] for name in names}, json_names)


def count_records(store: Store, redaction: Redaction) -> tuple[int, int]:
    """Return how many rows contain the phrase, and how many of those must keep it to stay valid."""
    rows = list(_rows_containing(store, redaction))
    return len(rows), sum(len(_redacted_columns(row, redaction)) < len(row.values) for row in rows)


def _redacted_columns(row: _Row, redaction: Redaction) -> dict[str, Any]:
    """Return the redacted columns, without those that redaction would make invalid (or all, if `all_or_none`)."""
    values = {name: redacted(redaction, value, row.json_names[name]) for name, value in row.values.items()}
    valid = {name: value for name, value in values.items() if _stays_valid(row, name, value)}
    return {} if row.columns.all_or_none and valid != values else valid


def _stays_valid(row: _Row, column: str, value: Any) -> bool:
    if row.columns.parse:
        instance: Model = QuerySet(row.columns.model).get(pk=row.key)
        setattr(instance, column, value)
        try:
            row.columns.parse(instance)
        except (InvalidInput, ValueError, TypeError):
            return False
    return True


def redact_records(store: Store, redaction: Redaction, paths: NewPaths) -> None:
    """Replace the phrase in every row that contains it. Call it in a transaction."""
    for row in list(_rows_containing(store, redaction)):
        columns, key, before, _ = row
        values = _redacted_columns(row, redaction)
        values |= {name: paths.of(before[name]) for name in values if name in columns.paths.split()}
        values |= {name: f"{values[name]}-{key}" for name in values if name in columns.unique.split()}
        values |= {name: "" for name in values if name in columns.cleared.split()}
        if "mapping" in values:
            values["mapping"] = {paths.of(new): paths.of(old) for new, old in before["mapping"].items()}
        if "paths" in values.get("origin", {}):
            values["origin"]["paths"] = list(map(paths.of, before["origin"]["paths"]))
        QuerySet(columns.model).filter(pk=key).update(**values)
    Revision.objects.filter(branch__store=store, former_path=F("path")).update(former_path="")
