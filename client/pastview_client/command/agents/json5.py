"""Reads and edits a JSON5 text, keeping its comments and layout. An edit of plain JSON leaves plain JSON."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

_BLANK = re.compile(r"(?:[\s\ufeff]|//[^\r\n]*|/\*.*?\*/)*", re.DOTALL)
_STRING = re.compile(r""""(?:\\.|[^"\\\r\n]|(?<=\\\r)\n)*"|'(?:\\.|[^'\\\r\n]|(?<=\\\r)\n)*'""", re.DOTALL)
_WORD = re.compile(r"[\w$.+-]+")
_NUMBER = re.compile(r"[+-]?(?:0[xX][\da-fA-F]+|(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?|Infinity|NaN)")
_ESCAPE = re.compile(r"\\(x[\da-fA-F]{2}|u[\da-fA-F]{4}|\r\n|.)", re.DOTALL)
_ESCAPED = dict(zip("bfnrtv0", "\b\f\n\r\t\v\0", strict=True)) | dict.fromkeys(["\n", "\r", "\r\n"], "")
_CONSTANTS = {"true": True, "false": False, "null": None}


@dataclass
class _Node:
    """A value, and where it is in the text."""

    value: Any
    start: int
    end: int
    children: list["_Child"] = field(default_factory=list)


@dataclass
class _Child:
    """A member of an object or an item of an array."""

    key: str | int
    start: int
    node: _Node
    comma: int | None
    """The position of the comma that follows it."""


class Document:
    """An editable JSON5 text. An invalid one raises ValueError. `keys` lead from the root to a value."""

    def __init__(self, text: str) -> None:
        self._load(text)

    def get(self, keys: Sequence[str]) -> Any:
        """Return the value, or None if it is missing."""
        node = self._find(keys)
        return None if node is None else node.value

    def put(self, keys: Sequence[str], value: object) -> None:
        """Set the value, and create the objects that lead to it."""
        if node := self._find(keys):
            if node.value != value:
                self._replace(node.start, node.end, json.dumps(value))
        elif (parent := self._find(keys[:-1])) is None:
            self.put(keys[:-1], {keys[-1]: value})
        elif isinstance(parent.value, dict):
            self._insert(parent, f"{json.dumps(keys[-1])}: {json.dumps(value)}")
        else:
            raise ValueError(f"{'.'.join(keys[:-1]) or 'the whole text'} is not an object")

    def add_item(self, keys: Sequence[str], item: str) -> None:
        """Put the item first in the array, unless the array has it."""
        if (array := self._find(keys)) is None:
            self.put(keys, [item])
        elif not isinstance(array.value, list):
            raise ValueError(f"{'.'.join(keys)} is not an array")
        elif item not in array.value:
            self._insert(array, json.dumps(item))

    def remove_item(self, keys: Sequence[str], item: str) -> None:
        if isinstance(array := self.get(keys), list) and item in array:
            self.remove([*keys, array.index(item)])

    def remove(self, keys: Sequence[str | int]) -> None:
        """Remove the value, and each object or array around it that is left with no value and no comment."""
        if not keys or (parent := self._find(keys[:-1])) is None or (child := _child(parent, keys[-1])) is None:
            return
        before = self.text[: child.start]
        # The line break that ends a comment must stay.
        start = child.start if "//" in before.rstrip().rpartition("\n")[2] else len(before.rstrip())
        if child.comma is not None:
            self._replace(start, child.comma + 1, self.text[child.node.end : child.comma])
        elif len(parent.children) > 1 and (comma := parent.children[-2].comma):
            self._replace(comma, child.node.end, self.text[comma + 1 : start])
        else:
            self._replace(start, child.node.end, "")
        rest = self._find(keys[:-1])
        if rest and len(keys) > 1 and not self.text[rest.start + 1 : rest.end - 1].strip():
            self.remove(keys[:-1])

    def _find(self, keys: Sequence[str | int]) -> _Node | None:
        node = self._root
        for key in keys:
            if (child := _child(node, key)) is None:
                return None
            node = child.node
        return node

    def _insert(self, parent: _Node, text: str) -> None:
        """Make `text` the first child, indented like the present first child."""
        if parent.children:
            before = self.text[: parent.children[0].start]
            text = re.sub(r"\s*?(\r?\n[ \t]*)\Z", r"\1", before[len(before.rstrip()) :]) + f"{text},"
        self._replace(parent.start + 1, parent.start + 1, text)

    def _replace(self, start: int, end: int, text: str) -> None:
        self._load(self.text[:start] + text + self.text[end:])

    def _load(self, text: str) -> None:
        self.text = text
        self._root = self._parse(self._skip(0))
        if (end := self._skip(self._root.end)) < len(text):
            raise self._unexpected(end)

    def _parse(self, start: int) -> _Node:
        if self.text.startswith(("{", "["), start):
            return self._parse_container(start)
        word, end = self._token(start)
        if self.text[start] in "\"'":
            return _Node(word, start, end)
        if word in _CONSTANTS:
            return _Node(_CONSTANTS[word], start, end)
        if not _NUMBER.fullmatch(word):
            raise self._unexpected(start)
        return _Node(int(word, 16) if "x" in word.lower() else float(word), start, end)

    def _parse_container(self, start: int) -> _Node:
        closer = "}" if self.text[start] == "{" else "]"
        children: list[_Child] = []
        position = self._skip(start + 1)
        while not self.text.startswith(closer, position):
            if children and children[-1].comma is None:
                raise self._unexpected(position)
            key: str | int = len(children)
            child_start = position
            if closer == "}":
                key, position = self._token(position)
                if not self.text.startswith(":", position := self._skip(position)):
                    raise self._unexpected(position)
                position = self._skip(position + 1)
            node = self._parse(position)
            position = self._skip(node.end)
            children.append(_Child(key, child_start, node, position if self.text.startswith(",", position) else None))
            if children[-1].comma is not None:
                position = self._skip(position + 1)
        values = {child.key: child.node.value for child in children}
        return _Node(values if closer == "}" else list(values.values()), start, position + 1, children)

    def _token(self, start: int) -> tuple[str, int]:
        """Return the decoded string or the bare word at `start`, and its end."""
        if match := _STRING.match(self.text, start):
            units = _ESCAPE.sub(_unescape, match[0][1:-1]).encode("utf-16", "surrogatepass")
            return units.decode("utf-16", "surrogatepass"), match.end()
        if match := _WORD.match(self.text, start):
            return match[0], match.end()
        raise self._unexpected(start)

    def _skip(self, position: int) -> int:
        match = _BLANK.match(self.text, position)
        return match.end() if match else position

    def _unexpected(self, position: int) -> ValueError:
        line = self.text.count("\n", 0, position) + 1
        return ValueError(f"line {line} is not valid JSON5")


def _child(parent: _Node, key: str | int) -> _Child | None:
    # Of two members with one key, the last counts.
    return next((child for child in reversed(parent.children) if child.key == key), None)


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    return chr(int(code[1:], 16)) if len(code) > 2 else _ESCAPED.get(code, code)
