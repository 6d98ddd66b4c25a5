"""Parses wiki links, and finds the memories that a text's fields link to."""

import posixpath
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from memory.text.encoding import printable
from memory.text.paths import composed

_MOST_LINKS, _LONGEST = 50, 500
# Inside a Markdown table, the `|` before the label is escaped with a backslash.
WIKI_LINK = re.compile(
    r"\[\[(?P<name>[^\[\]|#\\\n]{0,500}+)(?:#(?P<heading>[^\[\]|\\\n]{0,500}+))?"
    r"(?:\\?\|(?P<label>[^\[\]\n]{0,500}+))?\]\]"
)
_FILE_LINK = re.compile(r"(?:pastview://[^/]+/)?([^:#\n]+\.md)(?:#.*)?", re.IGNORECASE)


def path_from(source: str, target: str) -> str:
    """Resolve the link `target` relative to the memory at `source`, and return the path in the store."""
    return printable(posixpath.normpath(posixpath.join("/", posixpath.dirname(source), target)).lstrip("/"))


def unquoted_wiki_link(value: Any) -> str | None:
    """Return `[[name]]` as text if YAML parsed that unquoted wiki link as a nested list. Otherwise return None."""
    match value:
        case [[str(name)]]:
            return f"[[{name}]]"
    return None


def linked_paths(fields: dict[str, Any], path: str) -> list[str]:
    """Return the paths that the fields link to, resolving each link both from the memory's folder and from the root."""
    paths: dict[str, None] = {}
    for target in _targets(fields):
        for source in (path, ""):
            linked = path_from(source, target)
            # The folder and the typed name may use different Unicode forms, so add the composed path too.
            paths |= dict.fromkeys([linked, composed(linked)])
    return [other for other in paths if other != path][:_MOST_LINKS]


def _targets(value: Any) -> Iterator[str]:
    value = unquoted_wiki_link(value) or value
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _targets(item)
    elif isinstance(value, str) and len(value) <= _LONGEST:
        if file := _FILE_LINK.fullmatch(value.strip()):
            yield unquote(file[1])
        names = (link["name"].strip() for link in WIKI_LINK.finditer(value))
        yield from (f"{name.removesuffix('.md')}.md" for name in names if name)
