"""Helpers for the paths of memories."""

import unicodedata
from collections.abc import Iterable, Iterator
from urllib.parse import quote

# Proxies commonly refuse an address of more than 8 KiB, and a cursor needs room too.
_QUERY_CHARACTERS = 6000


def as_folder(path: str) -> str:
    """Return the prefix of the paths in a folder. It is empty for the root."""
    return f"{path.strip('/')}/" if path.strip("/") else ""


def in_groups(paths: Iterable[str]) -> Iterator[list[str]]:
    """Split the paths into groups that each fit into the address of one request."""
    group: list[str] = []
    room = _QUERY_CHARACTERS
    for path in paths:
        length = len(f"&path={quote(path, safe='', errors='replace')}")
        if group and length > room:
            yield group
            group, room = [], _QUERY_CHARACTERS
        group.append(path)
        room -= length
    if group:
        yield group


def composed(path: str) -> str:
    """Return the Unicode form in which to compare paths, since the server treats all forms of a path as one."""
    return unicodedata.normalize("NFC", path)
