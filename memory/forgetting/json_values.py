"""Finds and replaces a phrase in a column's value, without breaking the keys and words of Pastview's own JSON."""

from itertools import count
from typing import Any

from memory.text.phrases.redaction import Redaction

# Columns and keys under which a user chooses the keys of an object.
_HAVE_USER_KEYS = ("given", "data", "fields", "mapping", "deferred", "metadata")
# Keys whose value is one of Pastview's own words, unless a user chose the key.
_HAVE_OWN_WORDS = ("mode", "status")


def contains_phrase(redaction: Redaction, value: Any, name: str = "") -> bool:
    """Return whether a part of `value` that a user wrote contains the phrase. `name` is the value's column or key."""
    if isinstance(value, dict) and name not in _HAVE_USER_KEYS:
        return any(contains_phrase(redaction, item, key) for key, item in value.items() if key not in _HAVE_OWN_WORDS)
    if isinstance(value, list):
        return any(contains_phrase(redaction, item, name) for item in value)
    return redaction.is_in(value)


def redacted(redaction: Redaction, value: Any, name: str = "") -> Any:
    """Return `value` with the phrase replaced in the parts that `contains_phrase` searches."""
    if isinstance(value, dict) and name in _HAVE_USER_KEYS:
        result = {key: redacted(redaction, item, name) for key, item in value.items()}
        for key in filter(redaction.is_in, value):
            item = result.pop(key)
            result[_free_key(redaction, key, result)] = item
        return result
    if isinstance(value, dict):
        return {key: item if key in _HAVE_OWN_WORDS else redacted(redaction, item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [redacted(redaction, item, name) for item in value]
    if isinstance(value, bytes | memoryview):
        return redaction.without(bytes(value))
    return redaction.without(value) if isinstance(value, str) else value


def _free_key(redaction: Redaction, key: str, taken: dict[str, Any]) -> str:
    """Return a redacted key that is not taken. Two keys may differ only in how they spell the phrase."""
    plain = redaction.without(key)
    names = (redaction.without(f"{plain}-{number}") if number > 1 else plain for number in count(1))
    return next(name for name in names if name not in taken)
