"""Finds the lines of a text that match a literal string or a regular expression, in time linear in the text."""

import re
from collections.abc import Iterator
from typing import Any

import re2

from memory.core.errors import InvalidInput
from memory.core.limits import LIMITS, MIB
from memory.core.messages import Message
from memory.text.encoding import check_label


class LinePattern:
    """What grep looks for. A regular expression runs in RE2, which never backtracks."""

    def __init__(self, source: str, *, ignore_case: bool = False, regex: bool = False) -> None:
        if "\n" in check_label(source, what=Message("The pattern"), limit=LIMITS.query_characters):
            raise InvalidInput("The pattern contains a line break. It must match within one line.")
        self.source, self.ignore_case, self.regex = source, ignore_case, regex
        self._expression = _compile(source, ignore_case) if regex else None
        self._literal = self._searchable(source)

    @property
    def steps_per_byte(self) -> int:
        """The most work that one byte of a text can cause."""
        return int(self._expression.programsize) if self._expression else 1

    def lines_in(self, text: str, *, after: int = 0) -> Iterator[tuple[int, str]]:
        """Yield the number and the text of each matching line after line `after`. Lines count from 1."""
        text = text.removeprefix("\ufeff").replace("\r\n", "\n")
        data, lines, number = self._searchable(text), list[str](), after
        if after > data.count(b"\n"):
            return
        start = len(data) - len(data.split(b"\n", after)[-1])
        while start < len(data) and (position := self._find(data, start)) >= 0:
            if position == len(data) and data.endswith(b"\n"):
                return
            number += data.count(b"\n", start, position) + 1
            lines = lines or text.split("\n")
            yield number, lines[number - 1]
            start = data.find(b"\n", position) + 1 or len(data)

    def _searchable(self, text: str) -> bytes:
        return (text.casefold() if self.ignore_case and not self.regex else text).encode(errors="replace")

    def _find(self, data: bytes, start: int) -> int:
        if self._expression is None:
            return data.find(self._literal, start)
        return int(match.start()) if (match := self._expression.search(data, start)) else -1


def _compile(source: str, ignore_case: bool) -> Any:
    # \C matches any byte, even a line break, so each match could cost a pass over the rest of the text.
    if "C" in re.findall(r"\\(.)", source):
        raise InvalidInput("The regular expression is not valid: {reason}.", reason=r"\C")
    options = re2.Options()
    options.never_nl, options.never_capture, options.case_sensitive = True, True, not ignore_case
    options.max_mem, options.log_errors = 2 * MIB, False
    try:
        return re2.compile(f"(?m){source}".encode(), options)
    except re2.error as error:
        reason = error.args[0].decode(errors="replace").replace("(?m)", "", 1)
        raise InvalidInput("The regular expression is not valid: {reason}.", reason=reason) from None
    finally:
        # The library would keep the last 128 expressions, each with up to `max_mem`.
        re2.purge()
