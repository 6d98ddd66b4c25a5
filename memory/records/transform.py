"""Defines transforms, which map the records of one schema to those of the next. A transform is data, never code."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import Field

from memory.records.record import Record
from memory.records.rules import differs
from memory.records.schema import Schema
from memory.records.sources import Name, Scalar, Strict


class KindMapping(Strict):
    """One rule of a transform, which migrates the records of one kind that match `when`."""

    source: Name = Field(alias="from")
    to: Name
    when: dict[str, Scalar] = {}
    rename: dict[str, str] = {}
    set: dict[str, Scalar] = {}
    """Values that replace the record's own."""
    default: dict[str, Scalar] = {}
    """Values for fields that the record lacks."""
    drop: list[str] = []
    delete: bool = False
    """A request to delete the old record permanently. The static checks always refuse it."""

    @property
    def in_place(self) -> bool:
        return self.source == self.to

    @property
    def touched(self) -> list[str]:
        return [*self.rename, *self.rename.values(), *self.set, *self.default, *self.drop]

    def overwrites(self, record: Record) -> bool:
        """Return whether applying the rule would drop or replace a value of a record that a person has reviewed."""
        dropped = (frozenset(self.drop) - self.when.keys()) & record.fields.keys()
        moved = {new: record.fields[old] for old, new in self.rename.items() if old in record.fields}
        replaced = any(record.fields.get(name, value) != value for name, value in (moved | self.set).items())
        return record.reviewed and (bool(dropped) or replaced)

    def paths_leading_to(self, path: str) -> list[str]:
        """Return the paths of the records that this rule would copy to `path`. It is the inverse of `path_for`."""
        name = re.escape(self.to)
        guesses = [path[: m.start()] + self.source + path[m.end() :] for m in re.finditer(f"{name}(?=/)", path)]
        guesses += [path[: m.start()] + path[m.end() :] for m in re.finditer(rf"\.{name}", path)]
        return [guess for guess in guesses if self.path_for(guess) == path]

    def path_for(self, path: str) -> str:
        """Return the path of a migrated record. A new kind gets a new path, so the original remains for a rollback."""
        folder = f"/{self.source}/"
        if self.in_place or folder in f"/{path}":
            return f"/{path}".replace(folder, f"/{self.to}/", 1)[1:]
        stem, dot, suffix = path.rpartition(".")
        return f"{stem}.{self.to}{dot}{suffix}" if dot else f"{path}.{self.to}"


class Transform(Strict):
    rules: list[KindMapping] = []

    def rule_for(self, record: Record) -> KindMapping | None:
        own = (rule for rule in self.rules if rule.source == record.kind)
        return next((rule for rule in own if not differs(rule.when, record.fields, rule.when)), None)


def forward(record: Record, rule: KindMapping, schema: Schema, migration: Mapping[str, Any]) -> Record:
    """Return the record migrated by `rule`. If its new kind needs a narrower scope, its trace's scope supplies it."""
    kept = {name: value for name, value in record.fields.items() if name not in rule.drop}
    fields = {rule.rename.get(name, name): value for name, value in kept.items()}
    fields |= {new: kept[old] for old, new in rule.rename.items() if old in kept}
    kind, learned = schema.kinds.get(rule.to), record.learned_in
    scope = record.scope | {level: learned[level] for level in (kind.scope if kind else []) if level in learned}
    fields = {name: value for name, value in fields.items() if name != "memory_type" or rule.in_place}
    fields |= {name: value for name, value in rule.default.items() if name not in fields} | rule.set
    return Record(fields | {"schema_version": schema.version, "kind": rule.to, "scope": scope, "migration": migration})


def backward(record: Record, rule: KindMapping, parent: Schema, original: Record | None, made: Record | None) -> Record:
    """Return a migrated record converted back to the `parent` schema, keeping any edits since the migration.

    `original` is the record before the migration, and `made` is the record just after it. Either may be unknown.
    """
    names = {new: old for old, new in rule.rename.items()}
    fields = rule.when | {names.get(name, name): value for name, value in record.fields.items() if name != "migration"}
    if original:
        given: dict[str, Any] = rule.default | rule.set
        given |= {"scope": made.scope} if made else {}
        dropped = [name for name in rule.drop if name not in fields]
        for name in [*dropped, "migration", *(n for n, v in given.items() if fields.get(n) == v)]:
            fields.pop(name, None)
            fields |= {name: original.fields[name]} if name in original.fields else {}
    return Record(fields | {"schema_version": parent.version, "kind": rule.source})
