"""A record is a memory whose fields say what it is, where and when it holds, and where it came from."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from memory.core.errors import InvalidInput
from memory.records.schema import LEVELS, RECORD_FIELDS
from memory.text import versions
from memory.text.encoding import printable
from memory.text.format.fields import Document
from memory.text.format.front_matter import FrontMatterEntry, split_entries, with_entries
from memory.text.format.values import TypedText, converted, to_json

_MARKS = ("kind", "memory_type", "scope", "state", "valid_from", "valid_until", "supersedes", "confidence")
_LONGEST_VALUE = 1000


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def moment_of(value: object) -> int | None:
    try:
        return versions.from_time(versions.parse_time(value)) if isinstance(value, str) else None
    except InvalidInput:
        return None


def plain_value(value: object) -> str:
    """Values are compared in this form, so that 3 equals "3", and letter case and spacing don't count."""
    return " ".join((value if isinstance(value, str) else json.dumps(value, sort_keys=True)).casefold().split())


def key_of(name: str, value: object) -> int:
    return int.from_bytes(hashlib.sha256(json.dumps([name, plain_value(value)]).encode()).digest()[:8], signed=True)


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _levels(value: object) -> dict[str, str]:
    return {level: str(name) for level, name in _mapping(value).items() if level in LEVELS and name not in (None, "")}


@dataclass(frozen=True)
class Record:
    """It takes any fields. One that is malformed counts as absent."""

    fields: Mapping[str, Any]

    @property
    def kind(self) -> str:
        return str(self.fields.get("kind") or self.fields.get("memory_type") or "")

    @property
    def state(self) -> str:
        return str(self.fields.get("state") or "active")

    @property
    def scope(self) -> dict[str, str]:
        return _levels(self.fields.get("scope"))

    @cached_property
    def valid_from(self) -> int | None:
        return moment_of(self.fields.get("valid_from"))

    @cached_property
    def valid_until(self) -> int | None:
        return moment_of(self.fields.get("valid_until"))

    @property
    def confidence(self) -> float:
        value = converted(self.fields.get("confidence"))
        return float(min(max(value, 0), 1)) if value is not None and is_number(value) else 1.0

    @property
    def skill(self) -> str:
        return str(self.fields.get("skill") or "")

    @property
    def provenance(self) -> dict[str, Any]:
        return _mapping(self.fields.get("provenance"))

    @property
    def migration(self) -> dict[str, Any]:
        return _mapping(self.fields.get("migration"))

    @property
    def former_paths(self) -> dict[str, str]:
        """Of the records that transforms made it from, by the schema that each was under."""
        mark = self.migration
        last = {str(mark.get("from_version")): mark["record"]} if "record" in mark else {}
        return {version: str(path) for version, path in (_mapping(mark.get("earlier")) | last).items()}

    @property
    def reviewed(self) -> bool:
        return self.provenance.get("basis") == "reviewed"

    def may_supersede(self, other: "Record") -> bool:
        """Nothing overwrites a reviewed record by itself, but another reviewed one."""
        return self.reviewed or not other.reviewed

    @property
    def learned_in(self) -> dict[str, str]:
        """The scope of its trace, which can be narrower than its own."""
        return _levels(self.provenance.get("scope")) | self.scope

    @property
    def event(self) -> str:
        """`TRACE#SPAN`, which names it under any schema. Empty without provenance."""
        return f"{self.provenance['trace']}#{self.provenance.get('span', 0)}" if self.provenance.get("trace") else ""

    @cached_property
    def keys(self) -> dict[str, int]:
        """By field. Whatever a schema takes for a slot is among them."""
        single = {name: v for name, v in self.fields.items() if not isinstance(v, dict | list) and v is not None}
        return {
            name: key_of(name, value) for name, value in (single | {"kind": self.kind, "scope": self.scope}).items()
        }


def is_record(fields: Mapping[str, Any]) -> bool:
    return any(name in fields for name in _MARKS)


def own_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Those that every schema knows, in a form that the database takes."""
    return {name: _short(fields[name]) for name in (*RECORD_FIELDS, "memory_type") if name in fields}


def _short(value: Any) -> Any:
    if isinstance(value, dict):
        return {printable(key): _short(item) for key, item in list(value.items())[:20]}
    return printable(str(value))[:_LONGEST_VALUE] if isinstance(value, str | list) else value


def render(body: str, fields: Mapping[str, Any]) -> bytes:
    source = to_json(dict(fields), indent=2).replace("-->", "--\\u003e")
    return f"{body.rstrip()}\n\n<!-- MEMORY_FIELDS\n{source}\n-->\n".encode()


def inert(text: str) -> str:
    """A trace's words as a body, in which they can't pose as fields or as a history block."""
    return (
        f"\n{text}".replace("<!--", "&lt;!--")
        .replace("\n---", "\n\\---")
        .replace("```", "'''")
        .replace("~~~", "'''")[1:]
    )


def with_fields(document: Document, fields: Mapping[str, Any]) -> bytes:
    """Return the text with these fields. If the front matter no longer holds, its fields move to MEMORY_FIELDS."""
    if fields == document.fields and document.encoding == "utf-8":
        return document.text.encode()
    front = document.front_matter
    if _all_hold(front.fields, fields):
        return render(document.body, {name: value for name, value in fields.items() if name not in front.fields})
    kept = [entry for entry in split_entries(front.source) if _must_stay(entry, fields)]
    stated = {name for entry in kept if _all_hold(entry.fields, fields) for name in entry.fields}
    rest = {name: value for name, value in fields.items() if name not in stated}
    return render(with_entries(front.source, kept) + document.prose, rest)


def _all_hold(stated: Mapping[str, Any], fields: Mapping[str, Any]) -> bool:
    return all(name in fields and fields[name] == value for name, value in stated.items())


def _must_stay(entry: FrontMatterEntry, fields: Mapping[str, Any]) -> bool:
    """Return whether an entry would lose something in JSON: an unreadable line, or a value such as `yes` or `2.10`."""
    ambiguous = any(isinstance(value, TypedText) and converted(value) is not value for value in entry.fields.values())
    return bool(entry.problems) or (ambiguous and _all_hold(entry.fields, fields))
