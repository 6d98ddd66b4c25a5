"""The memories that a text's fields point to."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from memory.text.encoding import printable

_MOST_LINKS, _LONGEST = 50, 500
_WIKI_LINK = re.compile(r"\[\[([^\]|#\n]+)[^\]\n]*\]\]")
_FILE_LINK = re.compile(r"(?:pastview://[^/]+/)?([^:#\n]+\.md)(?:#.*)?", re.IGNORECASE)


def linked_paths(fields: dict[str, Any], path: str) -> list[str]:
    """A link may be meant from the memory's folder or from the store's root, so both are given."""
    found: dict[str, None] = {}
    for target in _targets(fields):
        for folder in (posixpath.dirname(path), ""):
            found[printable(posixpath.normpath(posixpath.join("/", folder, target)).lstrip("/"))] = None
    return [other for other in found if other != path][:_MOST_LINKS]


def _targets(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _targets(item)
    elif isinstance(value, str) and len(value) <= _LONGEST:
        if file := _FILE_LINK.fullmatch(value.strip()):
            yield unquote(file[1])
        yield from (f"{name.strip().removesuffix('.md')}.md" for name in _WIKI_LINK.findall(value))
