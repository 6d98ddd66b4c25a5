"""Defines records: memories whose fields give their kind, where and when they apply, and where they came from."""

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

_FIELDS_OF_A_RECORD = ("kind", "memory_type", "scope", "state", "valid_from", "valid_until", "supersedes", "confidence")
_LONGEST_VALUE = 1000


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def moment_of(value: object) -> int | None:
    """Parse an ISO 8601 time into a version, in milliseconds. Return None if the value is not such a time."""
    try:
        return versions.from_time(versions.parse_time(value)) if isinstance(value, str) else None
    except InvalidInput:
        return None


def plain_value(value: object) -> str:
    """Return a value in the form in which it is compared: 3 equals "3", and letter case and spacing are ignored."""
    return " ".join((value if isinstance(value, str) else json.dumps(value, sort_keys=True)).casefold().split())


def key_of(name: str, value: object) -> int:
    """Return a 64-bit hash of a field's name and value, by which the database finds records that have that value."""
    return int.from_bytes(hashlib.sha256(json.dumps([name, plain_value(value)]).encode()).digest()[:8], signed=True)


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _levels(value: object) -> dict[str, str]:
    return {level: str(name) for level, name in _mapping(value).items() if level in LEVELS and name not in (None, "")}


@dataclass(frozen=True)
class Record:
    """Typed access to a memory's record fields. It accepts any fields, and treats a malformed one as absent."""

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
        """The paths of the records from which this one was migrated, by the schema version of each."""
        migration = self.migration
        last = {str(migration.get("from_version")): migration["record"]} if "record" in migration else {}
        return {version: str(path) for version, path in (_mapping(migration.get("earlier")) | last).items()}

    @property
    def reviewed(self) -> bool:
        return self.provenance.get("basis") == "reviewed"

    def may_supersede(self, other: "Record") -> bool:
        """Return whether this record may supersede `other`. Only a reviewed record may supersede a reviewed one."""
        return self.reviewed or not other.reviewed

    @property
    def learned_in(self) -> dict[str, str]:
        """The scope of the trace in which the record was learned, which can be narrower than the record's own."""
        return _levels(self.provenance.get("scope")) | self.scope

    @property
    def event(self) -> str:
        """The trace event that produced the record, as `TRACE#SPAN`, or an empty string if that is unknown."""
        return f"{self.provenance['trace']}#{self.provenance.get('span', 0)}" if self.provenance.get("trace") else ""

    @cached_property
    def keys(self) -> dict[str, int]:
        """A dict from field name to its `key_of` hash, for the kind, the scope and each single-valued field."""
        single = {name: v for name, v in self.fields.items() if not isinstance(v, dict | list) and v is not None}
        values = single | {"kind": self.kind, "scope": self.scope}
        return {name: key_of(name, value) for name, value in values.items()}


def is_record(fields: Mapping[str, Any]) -> bool:
    return any(name in fields for name in _FIELDS_OF_A_RECORD)


def own_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return the built-in record fields among `fields`, shortened and cleaned so that the database can store them."""
    return {name: _shortened(fields[name]) for name in (*RECORD_FIELDS, "memory_type") if name in fields}


def _shortened(value: Any) -> Any:
    if isinstance(value, dict):
        return {printable(key): _shortened(item) for key, item in list(value.items())[:20]}
    return printable(str(value))[:_LONGEST_VALUE] if isinstance(value, str | list) else value


def render(body: str, fields: Mapping[str, Any]) -> bytes:
    """Return a memory's text: the body, followed by the fields in a MEMORY_FIELDS comment."""
    source = to_json(dict(fields), indent=2).replace("-->", "--\\u003e")
    return f"{body.rstrip()}\n\n<!-- MEMORY_FIELDS\n{source}\n-->\n".encode()


def escape_body(text: str) -> str:
    """Escape text for use as a record's body, so that it can't be mistaken for fields or a history block."""
    without_fields = f"\n{text}".replace("<!--", "&lt;!--").replace("\n---", "\n\\---")[1:]
    return without_fields.replace("```", "'''").replace("~~~", "'''")


def with_fields(document: Document, fields: Mapping[str, Any]) -> bytes:
    """Return the document's text with exactly these fields. If front matter must change, it moves to MEMORY_FIELDS."""
    if fields == document.fields and document.encoding == "utf-8":
        return document.text.encode()
    front = document.front_matter
    if _all_unchanged(front.fields, fields):
        return render(document.body, {name: value for name, value in fields.items() if name not in front.fields})
    kept = [entry for entry in split_entries(front.source) if _must_stay(entry, fields)]
    stated = {name for entry in kept if _all_unchanged(entry.fields, fields) for name in entry.fields}
    rest = {name: value for name, value in fields.items() if name not in stated}
    return render(with_entries(front.source, kept) + document.prose, rest)


def _all_unchanged(stated: Mapping[str, Any], fields: Mapping[str, Any]) -> bool:
    return all(name in fields and fields[name] == value for name, value in stated.items())


def _must_stay(entry: FrontMatterEntry, fields: Mapping[str, Any]) -> bool:
    """Return whether an entry must stay in the front matter: it is unparsable, or has an unchanged value like `yes`."""
    ambiguous = any(isinstance(value, TypedText) and converted(value) is not value for value in entry.fields.values())
    return bool(entry.problems) or (ambiguous and _all_unchanged(entry.fields, fields))
