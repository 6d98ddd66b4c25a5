"""Makes a memory's path and field values searchable, as one more passage: the memory's label.

A label has no vector and is left out of BM25's totals. Its terms are indexed with a prefix, apart from those of bodies.
"""

from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from memory.text.encoding import printable
from memory.text.format.fields import Document

# A label starts with this character. It counts as white space, so no passage of a body does.
MARK = "\x1f"
# The prefixes of the terms of the file's name, and of the terms of the whole path and the field values.
NAME_PREFIX, OTHER_PREFIX = "/", ":"
# A label is kept short, because each change of a field stores all of it again.
MOST_VALUE_CHARACTERS = 10_000


def label_of(path: str, document: Document) -> str:
    """Return the label's text: the path on the first line, and then the values in MEMORY_FIELDS."""
    values = "\n".join(_values_in(document.comment_fields))[:MOST_VALUE_CHARACTERS]
    return printable(f"{MARK}{path}\n{values}")


def is_label(passage: str) -> bool:
    return passage.startswith(MARK)


def parts_of(label: str) -> dict[str, str]:
    """Return two texts by the prefix of their terms: the file's name without its extension, and the whole label."""
    path, _, values = label.removeprefix(MARK).partition("\n")
    return {NAME_PREFIX: PurePosixPath(path).stem, OTHER_PREFIX: f"{path}\n{values}"}


def _values_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _values_in(item)
    elif value is not None and not isinstance(value, bool):
        yield str(getattr(value, "typed", value))
