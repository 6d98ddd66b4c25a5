"""Converts a LangGraph item's value to a readable memory, and back.

One string of the value becomes the body, and the rest becomes MEMORY_FIELDS, which the server merges key by key. There
`"$body": NAME` stands for the member that the body holds. A name that starts with `$` gets a second one.
"""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

_BODY = "$body"
_PLAIN = "content"
_PROSE_NAMES = (_PLAIN, "text", "memory", "note", "summary", "body")
_SENTENCE_BYTES = 40
# The server reads no fields that are nested more deeply, so it could not merge them safely.
_DEEPEST = 64
_NOT_FOR_A_BODY = re.compile(r"[\0\ud800-\udfff]|<!--\s*(?:MEMORY_FIELDS|VERSION_HISTORY)")
_OPENER = re.compile(r"(?:\A\ufeff?|(?<=[\r\n]))<!--[ \t]*MEMORY_FIELDS\s*")
# A comment at the end of a code block is a quotation.
_CLOSER = re.compile(r"\s*-->(?![ \t]*\r?\n(?:```|~~~))[ \t]*(?:\r?\n)?")
_SEPARATOR = re.compile(r"(?:\r\n\r\n|\n\n|\r?\n)\Z")
_PAIRED_SURROGATES = re.compile(r"[\ud800-\udbff][\udc00-\udfff]")

_Place = tuple[str, ...]


def text_of(value: Mapping[str, Any]) -> str:
    """Return the text that stands for a value. Raise ValueError or TypeError if the value is not a JSON object."""
    if not isinstance(value, Mapping):
        raise TypeError(f"a value must be a mapping, not {type(value).__name__}")
    candidates = [(place, text) for place, text in _strings(value) if _is_prose(place[-1], text)]
    place, body = min(candidates, key=lambda candidate: _rank(*candidate), default=((), ""))
    if place == (_PLAIN,) and len(value) == 1:
        return body
    fields = json.dumps(_as_fields(value, place), ensure_ascii=False, allow_nan=False, indent=2)
    if _PAIRED_SURROGATES.search(fields):
        raise ValueError("JSON would read two of its lone surrogates as one character")
    fields = fields.encode(errors="backslashreplace").decode().replace("-->", "--\\u003e")
    return (body and f"{body}\n\n") + f"<!-- MEMORY_FIELDS\n{fields}\n-->\n"


def value_of(text: str) -> dict[str, Any]:
    """Return the value that a text stands for. A text without readable fields gives `{"content": text}`."""
    try:
        *_, opener = _OPENER.finditer(text)
        fields, end = json.JSONDecoder().raw_decode(text, opener.end())
        if not isinstance(fields, dict) or not (closer := _CLOSER.match(text, end)):
            return {_PLAIN: text}
        body = _SEPARATOR.sub("", text[: opener.start()])
        # People and programs append to a file without regard to the comment.
        if (appended := text[closer.end() :]).strip():
            body += "\n" * (body != "" and not body.endswith("\n")) + appended
        return _with_body(fields, body)
    except (ValueError, RecursionError):
        return {_PLAIN: text}


def is_always_a_field(name: str, text: str) -> bool:
    """Return whether a top-level member with this string is in the fields, under its own name, in any value."""
    return name.isidentifier() and not _is_prose(name, text)


def _is_prose(name: str, text: str) -> bool:
    # ASCII without spaces is an id, an address or a label.
    return (name in _PROSE_NAMES or " " in text or not text.isascii()) and not _NOT_FOR_A_BODY.search(text)


def _rank(place: _Place, text: str) -> tuple[bool, bool, int]:
    """Rank a candidate for the body. Exact lengths don't count, so that an edit rarely changes the choice."""
    is_named = place[-1] in _PROSE_NAMES
    return not is_named, not is_named and len(text.encode()) < _SENTENCE_BYTES, len(place)


def _strings(value: Mapping[str, Any], above: _Place = ()) -> Iterator[tuple[_Place, str]]:
    for name, member in value.items():
        if isinstance(member, str):
            yield (*above, name), member
        elif isinstance(member, Mapping) and len(above) < _DEEPEST:
            yield from _strings(member, (*above, name))


def _as_fields(value: Any, body_at: _Place, depth: int = 1) -> Any:
    if not isinstance(value, Mapping | list | tuple):
        return value
    if depth > _DEEPEST:
        raise ValueError(f"it is nested more than {_DEEPEST} levels deep")
    if not isinstance(value, Mapping):
        return [_as_fields(item, (), depth + 1) for item in value]
    fields = {}
    for name, member in value.items():
        if not isinstance(name, str):
            raise TypeError(f"the names of members must be strings, not {type(name).__name__}")
        if body_at == (name,):
            fields[_BODY] = name
        else:
            below = body_at[1:] if body_at[:1] == (name,) else ()
            fields["$" * name.startswith("$") + name] = _as_fields(member, below, depth + 1)
    return fields


def _with_body(fields: dict[str, Any], body: str) -> dict[str, Any]:
    is_placed = False

    def restored(value: Any) -> Any:
        nonlocal is_placed
        if not isinstance(value, dict):
            return list(map(restored, value)) if isinstance(value, list) else value
        members = {}
        for name, member in value.items():
            if name == _BODY and isinstance(member, str):
                members[member], is_placed = body, True
            else:
                members[name.removeprefix("$") if name.startswith("$$") else name] = restored(member)
        return members

    value: dict[str, Any] = restored(fields)
    # Someone has written a body for a value that had none.
    if body.strip() and not is_placed:
        value[next((name for name in _PROSE_NAMES if name not in value), _BODY)] = body
    return value
