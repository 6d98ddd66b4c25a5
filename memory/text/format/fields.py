"""Splits a memory's text into its body and its fields, which come from MEMORY_FIELDS and YAML front matter."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from memory.text.encoding import DEFAULT_ENCODINGS, decode
from memory.text.format.comments import (
    FIELDS_OPENER,
    Fences,
    join_on_new_lines,
    past_line_end,
    read_json_comment,
    without_separator,
)
from memory.text.format.front_matter import NOT_ENCLOSED, FrontMatter, read_front_matter
from memory.text.format.history_block import is_markdown
from memory.text.format.memory_file import without_block
from memory.text.format.values import TypedText

_LINE_ENDING_CLOSER = re.compile(r"-->[ \t]*(?=[\r\n]|\Z)")
NOT_UTF8 = "The file is not UTF-8"
PROBLEM_OPENINGS = (NOT_UTF8, "MEMORY_FIELDS is not", "The front matter ")
"""Every message in `Document.problems` starts with one of these."""


@dataclass(frozen=True)
class Document:
    """A memory's text, decoded and split into its body and its fields."""

    text: str
    encoding: str
    body: str
    prose: str
    """The body without its front matter."""
    fields: dict[str, Any]
    problems: list[str]
    front_matter: FrontMatter
    fields_complete: bool
    """False if part of the text could not be parsed and may contain more fields."""

    @property
    def comment_fields(self) -> dict[str, Any]:
        """The fields whose values are in MEMORY_FIELDS, and so not in the body."""
        front = self.front_matter.fields
        return {name: value for name, value in self.fields.items() if name not in front or front[name] != value}

    def problems_at(self, path: str) -> list[str]:
        """Return the parsing problems to report for a file at `path`. Only Markdown must close its front matter."""
        return [problem for problem in self.problems if problem != NOT_ENCLOSED or is_markdown(path)]


def read_document(data: bytes, encodings: Sequence[str] = DEFAULT_ENCODINGS) -> Document:
    """Decode a memory's text and parse its fields. A text that is not UTF-8 is decoded with one of `encodings`."""
    text, encoding = decode(data, encodings)
    comment_problems: list[str] = []
    body, fields = _extract_fields(text if encoding == "utf-8" else without_block(text), comment_problems)
    front = read_front_matter(body)
    problems = [] if encoding == "utf-8" else [f"{NOT_UTF8} (read as {encoding}), so it gets no history block."]
    return Document(
        text=text,
        encoding=encoding,
        body=body,
        prose=body[len(front.source) :] if front.source else body.removeprefix("\ufeff"),
        fields=_as_json(front.fields | fields),
        problems=[*problems, *comment_problems, *front.problems],
        front_matter=front,
        fields_complete=not (comment_problems or front.unread),
    )


def count_problems(text: str) -> int:
    return len(read_document(text.encode()).problems)


def _extract_fields(text: str, problems: list[str]) -> tuple[str, dict[str, Any]]:
    """Return the text without its MEMORY_FIELDS comments, and their fields. Parse errors are added to `problems`."""
    openers = list(FIELDS_OPENER.finditer(text)) if "MEMORY_FIELDS" in text else []
    openers = Fences(text).unquoted(openers) if openers else []
    pieces, fields, position = [], {}, 0
    for index, opener in enumerate(openers):
        limit = openers[index + 1].start() if index + 1 < len(openers) else len(text)
        try:
            values, end = read_json_comment(text, opener.end(), limit)
            fields.update(values)
        except ValueError as error:
            if not problems or not problems[-1].startswith("MEMORY_FIELDS"):
                problems.append(f"MEMORY_FIELDS is not valid JSON: {error}.")
            closer = _LINE_ENDING_CLOSER.search(text, opener.end(), limit)
            if closer is None:
                continue
            end = closer.end()
        pieces.append(without_separator(text[position : opener.start()]))
        position = past_line_end(text, end)
    return join_on_new_lines([*pieces, text[position:]]), fields


def _as_json(value: Any) -> Any:
    """Convert a parsed value to valid JSON data: sets and pairs become lists, and lone surrogates are escaped."""
    if isinstance(value, dict):
        return {_as_json(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [_as_json(item) for item in (sorted(value) if isinstance(value, set) else value)]
    if value is None or isinstance(value, int | float | TypedText):
        return value
    return str(value).encode(errors="backslashreplace").decode()
