"""Splitting a text into its body and its fields (MEMORY_FIELDS and YAML front matter)."""

import math
import re
from dataclasses import dataclass
from typing import Any

import yaml

from memory.limits import LIMITS
from memory.text.comments import (
    FIELDS_OPENER,
    LINE_END,
    LINE_START,
    Fences,
    join_on_new_lines,
    past_line_end,
    read_json_comment,
    too_deep,
    without_separator,
)
from memory.text.encoding import decode
from memory.text.memory_file import without_block

_LINE_ENDING_CLOSER = re.compile(r"-->[ \t]*(?=[\r\n]|\Z)")
FRONT_MATTER = re.compile(
    rf"\ufeff?---[ \t]*{LINE_END}(.*?){LINE_START}(?:---|\.\.\.)[ \t]*(?:{LINE_END}|\Z)", re.DOTALL
)
_LONGEST_FRONT_MATTER = 100_000
_YAML_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass(frozen=True)
class Document:
    text: str
    encoding: str
    body: str
    prose: str
    """The body without its front matter."""
    fields: dict[str, Any]
    problems: list[str]


def read_document(data: bytes) -> Document:
    text, encoding = decode(data)
    problems = []
    if encoding != "utf-8":
        problems.append(f"The file is not UTF-8 (read as {encoding}), so it gets no history block.")
    body, fields = _take_fields(text if encoding == "utf-8" else without_block(text), problems)
    prose = body.removeprefix("\ufeff")
    if front_matter := FRONT_MATTER.match(body):
        try:
            loaded = load_yaml(front_matter.group(1))
        except (yaml.YAMLError, ValueError) as error:
            problems.append(f"The front matter gives no fields: {getattr(error, 'problem', None) or error}.")
        else:
            if isinstance(loaded, dict):
                fields = loaded | fields
                prose = body[front_matter.end() :]
    return Document(text, encoding, body, prose, _as_json(fields), problems)


def _take_fields(text: str, problems: list[str]) -> tuple[str, dict[str, Any]]:
    openers = list(FIELDS_OPENER.finditer(text)) if "MEMORY_FIELDS" in text else []
    openers = Fences(text).unquoted(openers) if openers else []
    pieces, fields, position = [], {}, 0
    for index, opener in enumerate(openers):
        limit = openers[index + 1].start() if index + 1 < len(openers) else len(text)
        try:
            found, end = read_json_comment(text, opener.end(), limit)
            fields.update(found)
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


def load_yaml(source: str) -> Any:
    if len(source) > _LONGEST_FRONT_MATTER:
        raise ValueError(f"it has more than {_LONGEST_FRONT_MATTER:,} characters")
    depth = 0
    for event in yaml.parse(source, _YAML_LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > LIMITS.nesting:
            raise ValueError(too_deep())
        if isinstance(event, yaml.AliasEvent):
            raise ValueError("aliases are not expanded")
    try:
        return yaml.load(source, _YAML_LOADER)
    except yaml.YAMLError:
        raise
    except Exception as error:
        # PyYAML lets through whatever its conversions raise.
        raise ValueError("a value does not fit its type") from error


def _as_json(value: Any) -> Any:
    """YAML also has dates, sets and keys that are not strings; JSON escapes can hold lone surrogates."""
    if isinstance(value, dict):
        return {str(_as_json(key)): _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set):
        return [_as_json(item) for item in value]
    if isinstance(value, int) and value.bit_length() > 4096:
        return hex(value)
    if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return value
    return str(value).encode(errors="backslashreplace").decode()
