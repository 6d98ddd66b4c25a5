"""Decides which memories are protected, which means that a change to them needs a review."""

import re
from collections.abc import Iterable, Sequence

from pathspec import GitIgnoreSpec

from memory.core.errors import InvalidInput
from memory.text.encoding import DEFAULT_ENCODINGS
from memory.text.format.fields import Document, read_document
from memory.text.format.front_matter import split_entries
from memory.text.paths import composed, folded

_TYPE_FIELDS = ("memory_type", "kind")


class Protection:
    def __init__(
        self, patterns: Sequence[str], types: Sequence[str], encodings: Sequence[str] = DEFAULT_ENCODINGS
    ) -> None:
        self._encodings = encodings
        self._any, self._types = bool(patterns or types), set(map(folded, types))
        try:
            self._paths = GitIgnoreSpec.from_lines(map(composed, patterns), backend="simple")
        except (ValueError, re.error) as error:
            raise InvalidInput("A protected pattern is not valid: {error}", error=error) from error

    def __bool__(self) -> bool:
        return self._any

    def covers(self, paths: Iterable[str], texts: Iterable[bytes | None], *, unreadable: bool = True) -> bool:
        """Return whether a change touches a protected path or type. Pass the paths and texts before and after it.

        Fields that can't be parsed might name a protected type, so they count as protected unless `unreadable` is
        False.
        """
        if not self._any:
            return False
        if any(self._paths.match_file(composed(path)) for path in paths):
            return True
        documents = (read_document(text, self._encodings) for text in texts if text and self._types)
        return any(self._has_type(document) or (unreadable and not document.fields_complete) for document in documents)

    def _has_type(self, document: Document) -> bool:
        # An agent that reads the file also sees a value that a later line or MEMORY_FIELDS overrides.
        front = document.front_matter
        sources = [document.fields, front.fields]
        if front.fields and any(front.source.count(key) > 1 for key in _TYPE_FIELDS):
            sources += [entry.fields for entry in split_entries(front.source)]
        given = [fields[key] for fields in sources for key in _TYPE_FIELDS if key in fields]
        names = [name for value in given for name in (value if isinstance(value, list) else [value])]
        return any(folded(str(name).strip()) in self._types for name in names)
