"""Lists the fields that a new schema adds and retires, for display."""

from typing import NamedTuple

from memory.records.schema import Schema


class SchemaChanges(NamedTuple):
    fields_added: list[str]
    fields_retired: list[str]


def _fields(schema: Schema) -> set[str]:
    return {f"{name}.{field}" for name, kind in schema.kinds.items() for field in kind.fields}


def changes_between(old: Schema, new: Schema) -> SchemaChanges:
    return SchemaChanges(sorted(_fields(new) - _fields(old)), sorted(_fields(old) - _fields(new)))
