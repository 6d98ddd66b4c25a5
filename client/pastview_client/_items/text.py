"""Converts a LangGraph item's value to a readable memory, and back.

One string of the value becomes the body, and the rest becomes MEMORY_FIELDS, which the server merges key by key. There
`$body` names the member that the body holds, as in a JSON Pointer: `text`, or `content/text` for a nested one. A
top-level name that starts with `$` gets a second one.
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
_NOT_FOR_A_BODY = re.compile(r"\A\ufeff|[\0\ud800-\udfff]|<!--\s*(?:MEMORY_FIELDS|VERSION_HISTORY)")
_OPENER = re.compile(r"(?:\A|(?<=[\r\n]))<!--[ \t]*MEMORY_FIELDS\s*")
# A comment at the end of a code block is a quotation.
_CLOSER = re.compile(r"\s*-->(?![ \t]*\r?\n(?:```|~~~))[ \t]*(?:\r?\n)?")
_SEPARATOR = re.compile(r"(?:\r\n\r\n|\n\n|\r?\n)\Z")
_PAIRED_SURROGATES = re.compile(r"[\ud800-\udbff][\udc00-\udfff]")

_Place = tuple[str, ...]
"""The names that lead from the top of a value to one of its members."""


def text_of(value: Mapping[str, Any]) -> str:
    """Return the text that stands for a value. Raise ValueError or TypeError if the value is not a JSON object."""
    if not isinstance(value, Mapping):
        raise TypeError(f"a value must be a mapping, not {type(value).__name__}")
    candidates = [(place, text) for place, text in _strings(value) if _is_prose(place[-1], text)]
    place, body = min(candidates, key=lambda candidate: _rank(*candidate), default=((), ""))
    members = {"$" * name.startswith("$") + name: member for name, member in _without(value, place).items()}
    if place:
        members[_BODY] = "/".join(name.replace("~", "~0").replace("/", "~1") for name in place)
    fields = json.dumps(members, ensure_ascii=False, allow_nan=False, indent=2)
    if _PAIRED_SURROGATES.search(fields):
        raise ValueError("JSON would read two of its lone surrogates as one character")
    fields = fields.encode(errors="backslashreplace").decode().replace("-->", "--\\u003e")
    # An empty body keeps its line, so that two writers who each add a body conflict, and are not joined.
    return f"{body}\n\n<!-- MEMORY_FIELDS\n{fields}\n-->\n"


def value_of(text: str) -> dict[str, Any]:
    """Return the value that a text stands for. A text without readable fields gives `{"content": text}`."""
    # Some editors add a byte order mark.
    text = text.removeprefix("\ufeff")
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
    """Return whether a top-level member with this name and string always becomes a field, and never the body."""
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


def _without(value: Any, place: _Place, depth: int = 1) -> Any:
    """Return a copy in plain dictionaries and lists, without the member at `place`."""
    if not isinstance(value, Mapping | list | tuple):
        return value
    if depth > _DEEPEST:
        raise ValueError(f"it is nested more than {_DEEPEST} levels deep")
    if not isinstance(value, Mapping):
        return [_without(item, (), depth + 1) for item in value]
    if not all(isinstance(name, str) for name in value):
        raise TypeError("the names of its members must be strings")
    return {
        name: _without(member, place[1:] if place[:1] == (name,) else (), depth + 1)
        for name, member in value.items()
        if place != (name,)
    }


def _with_body(fields: dict[str, Any], body: str) -> dict[str, Any]:
    pointer = fields.pop(_BODY, None)
    value = {name[1:] if name.startswith("$$") else name: member for name, member in fields.items()}
    if isinstance(pointer, str):
        *above, name = (name.replace("~1", "/").replace("~0", "~") for name in pointer.split("/"))
        parent: Any = value
        for each in above:
            parent = parent.setdefault(each, {}) if isinstance(parent, dict) else None
        if isinstance(parent, dict) and name not in parent:
            parent[name] = body
            return value
    # A person or a merge has left a body without a place of its own.
    if body.strip():
        value[next((name for name in _PROSE_NAMES if name not in value), _BODY)] = body
    return value
