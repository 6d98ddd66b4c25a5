"""Which memories may change only after a review."""

import re
from collections.abc import Iterable, Sequence

from pathspec import GitIgnoreSpec

from memory.errors import InvalidInput
from memory.text.fields import read_document


class Protection:
    def __init__(self, patterns: Sequence[str], types: Sequence[str]) -> None:
        self._any, self._types = bool(patterns or types), {name.casefold() for name in types}
        try:
            self._paths = GitIgnoreSpec.from_lines(patterns)
        except (ValueError, re.error) as error:
            raise InvalidInput("A protected pattern is not valid: {error}", error=error) from error

    def __bool__(self) -> bool:
        return self._any

    def covers(self, paths: Iterable[str], texts: Iterable[bytes | None]) -> bool:
        """Give both sides of a change, so that it can neither leave nor enter the protection unseen."""
        if not self._any:
            return False
        return any(map(self._paths.match_file, paths)) or (bool(self._types) and any(map(self._has_type, texts)))

    def _has_type(self, text: bytes | None) -> bool:
        fields = read_document(text or b"").fields
        given = [fields[key] for key in ("memory_type", "kind") if key in fields]
        names = [name for value in given for name in (value if isinstance(value, list) else [value])]
        return any(str(name).strip().casefold() in self._types for name in names)
