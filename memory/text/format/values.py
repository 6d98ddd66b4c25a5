"""Parses and writes field values so that each keeps the form in which it was typed, such as `2.10` or `NO`."""

import json
import math
import re
from typing import Any, Self

# Python refuses to convert integers of some thousand digits.
_LONGEST_INTEGER = 1000
_JSON_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")


class TypedNumber(float):
    """A float that remembers how it was typed, for numbers that Python would print differently, such as 2.10."""

    typed: str

    def __new__(cls, value: float, typed: str = "") -> Self:
        number = super().__new__(cls, value)
        number.typed = typed
        return number

    def __repr__(self) -> str:
        return self.typed


class TypedText(str):
    """Unquoted text that YAML or JSON would convert to another value, such as `NO`, `01234` or `16:45`."""

    converted: Any

    def __new__(cls, typed: str, converted: Any = None) -> Self:
        text = super().__new__(cls, typed)
        text.converted = converted
        return text


def converted(value: Any) -> Any:
    """Return the number or boolean that a `TypedText` stands for. Any other value is returned unchanged."""
    return value.converted if isinstance(value, TypedText) and isinstance(value.converted, int | float) else value


def parse_float(typed: str) -> float | TypedText:
    value = float(typed)
    if not math.isfinite(value):
        return TypedText(typed)
    return value if repr(value) == typed else TypedNumber(value, typed)


def parse_int(typed: str) -> int | float | TypedText:
    if len(typed) > _LONGEST_INTEGER:
        return TypedText(typed)
    return TypedNumber(0, typed) if typed == "-0" else int(typed)


# NaN and the infinities are not JSON, and no response could carry them.
decoder = json.JSONDecoder(parse_constant=str, parse_float=parse_float, parse_int=parse_int)
_encoder = json.JSONEncoder(ensure_ascii=False)


def to_json(value: Any, *, indent: int | None = None) -> str:
    """Serialise like `json.dumps(ensure_ascii=False)`, but write each number as it was typed."""
    if isinstance(value, TypedNumber) and _JSON_NUMBER.fullmatch(value.typed):
        return value.typed
    if isinstance(value, TypedText) and _JSON_NUMBER.fullmatch(value):
        return str(value)
    if value and isinstance(value, dict):
        members = [f"{to_json(str(key))}: {to_json(item, indent=indent)}" for key, item in value.items()]
        return "{" + _joined(members, indent) + "}"
    if value and isinstance(value, list):
        return "[" + _joined([to_json(item, indent=indent) for item in value], indent) + "]"
    return _encoder.encode(value)


def _joined(items: list[str], indent: int | None) -> str:
    if indent is None:
        return ", ".join(items)
    return ("\n" + ",\n".join(items)).replace("\n", "\n" + " " * indent) + "\n"
