"""Implements field filters. For each revision, the index stores a hash of every filter that would match it."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from datetime import date
from typing import Any

from memory.core.errors import InvalidInput, LimitExceeded
from memory.core.limits import LIMITS
from memory.core.messages import Message
from memory.text.encoding import check_label
from memory.text.format.links import unquoted_wiki_link
from memory.text.format.values import TypedNumber, TypedText
from memory.text.paths import composed

_MOST_FILTERS = 20


def keys_of(fields: dict[str, Any]) -> list[int]:
    """Return the hashes of all the filters that match these fields."""
    return sorted({_key(*fact) for name, value in fields.items() for fact in _facts(name, value)})


def filter_keys(conditions: Sequence[str]) -> list[int]:
    """Validate the field filters of a request, and return their hashes."""
    keys = sorted(set(map(_filter_key, conditions)))
    if len(keys) > _MOST_FILTERS:
        raise LimitExceeded("At most {limit} field filters can be given.", limit=_MOST_FILTERS)
    return keys


def _filter_key(condition: str) -> int:
    """Return the hash of `name=value`, or of `name` alone, which asks only that the field exists."""
    check_label(condition, what=Message("A field filter"), limit=LIMITS.query_characters)
    name, equals, value = condition.partition("=")
    if not name.strip():
        raise InvalidInput(
            "The field filter {condition!r} names no field. Write it as name=value, or as name.", condition=condition
        )
    return _key(name.strip(), value.strip() if equals else None)


def _facts(name: str, value: Any) -> Iterator[tuple[str, str | None]]:
    """Yield each name and value by which a filter matches this field. None stands for any value."""
    yield name, None
    if link := unquoted_wiki_link(value):
        yield name, link
    if isinstance(value, dict):
        for inner, item in value.items():
            yield from _facts(f"{name}.{inner}", item)
    elif isinstance(value, list):
        for item in value:
            yield from _facts(name, item)
    else:
        yield from ((name, spelling) for spelling in _spellings(value))


def _spellings(value: Any) -> list[str]:
    """Return the filter values that match a field's value: as it was typed, and other ways to write the same."""
    if isinstance(value, TypedText) and isinstance(value.converted, date):
        return [value, str(value.converted)]
    # In capitals, NO and ON are more often Norway and Ontario.
    if isinstance(value, TypedText) and isinstance(value.converted, bool) and value not in ("NO", "ON"):
        return [value, json.dumps(value.converted)]
    if isinstance(value, str):
        return [value.strip()]
    written = json.dumps(value)
    if isinstance(value, TypedNumber):
        return [value.typed, written]
    if value is None or isinstance(value, bool):
        return [written, written.title(), written.upper(), *(["~"] if value is None else [])]
    return [written]


def _key(name: str, value: str | None) -> int:
    fact = [composed(name), value and composed(value)]
    return int.from_bytes(hashlib.sha256(json.dumps(fact).encode()).digest()[:8], signed=True)
