"""Parses YAML front matter. Values keep the form in which they were typed, and an invalid line loses only its field."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from typing import Any

import yaml

from memory.core.limits import LIMITS
from memory.text.format.comments import LINE_END, LINE_START, too_deep
from memory.text.format.values import TypedNumber, TypedText, converted

FRONT_MATTER = re.compile(
    rf"\ufeff?---[ \t]*{LINE_END}(.*?){LINE_START}(?:---|\.\.\.)[ \t]*(?:{LINE_END}|\Z)", re.DOTALL
)
NOT_ENCLOSED = "The front matter gives no fields: it must start on the first line, and end with a line of `---`."
_STARTS_WITH_A_FIELD = re.compile(rf"\ufeff?\s*+---[ \t]*{LINE_END}\s*+[\w-]+:")
# Comments may come first, and a key may be in quotation marks. Markdown after a horizontal rule can look the same.
_MAY_START_WITH_A_FIELD = re.compile(rf"\ufeff?\s*+---[ \t]*{LINE_END}(?>\s*+#[^\r\n]*+)*+\s*+[\"']?[\w-]+[\"']? ?:")
_LINE = re.compile(rf"[^\r\n]*{LINE_END}|[^\r\n]+")
_KEY_ALONE = re.compile(r"\s*([\w-]+):\s*")
_LONGEST_YAML = 100_000
_TOO_LONG = f"it has more than {_LONGEST_YAML:,} characters"
# Converting 1:2:3:… takes quadratic time.
_LONGEST_CONVERTED = 1000
_MOST_PROBLEMS = 5
_DEEPEST_SALVAGED = 3
_SafeLoader: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _AsTypedLoader(_SafeLoader):  # type: ignore[misc]
    """A YAML loader that keeps keys as text, and converts a value only if it would print as it was typed."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[str, Any]:
        self.flatten_mapping(node)
        if not all(isinstance(key, yaml.ScalarNode) for key, _ in node.value):
            raise yaml.MarkedYAMLError(problem="a key must be plain text", problem_mark=node.start_mark)
        return {key.value.strip(): self.construct_object(value, deep) for key, value in node.value}

    def construct_as_typed(self, node: yaml.ScalarNode) -> Any:
        typed, value = self.construct_scalar(node), None
        if len(typed) <= _LONGEST_CONVERTED:
            # PyYAML lets through whatever its conversions raise, as for the date 2031-02-30.
            with suppress(Exception):
                value = _SafeLoader.yaml_constructors[node.tag](self, node)
        if isinstance(value, bool):
            return value if typed.lower() in ("true", "false") else TypedText(typed, value)
        if isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
            return value if repr(value) == typed else TypedText(typed, value)
        return TypedText(typed, value) if isinstance(value, date) else typed


for _tag in ("bool", "int", "float", "timestamp", "binary", "value", "merge"):
    _AsTypedLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", _AsTypedLoader.construct_as_typed)


@dataclass(frozen=True)
class FrontMatterEntry:
    """One key of the front matter, together with its indented lines, list items and comments."""

    source: str
    fields: dict[str, Any]
    problems: list[str]


@dataclass(frozen=True)
class FrontMatter:
    source: str = ""
    """The front matter with its `---` lines. Empty if the text has none, or if it does not look like fields."""
    fields: dict[str, Any] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    unread: str = ""
    """The lines that could not be parsed and may contain fields."""


def read_front_matter(body: str) -> FrontMatter:
    match = FRONT_MATTER.match(body)
    if match is None:
        if attempt := _STARTS_WITH_A_FIELD.match(body):
            return FrontMatter(problems=[NOT_ENCLOSED], unread=attempt.group())
        attempt = _MAY_START_WITH_A_FIELD.match(body)
        return FrontMatter(unread=attempt.group() if attempt else "")
    source, lines = match.group(), match.group(1)
    if len(lines) > _LONGEST_YAML:
        return FrontMatter(source, problems=[f"The front matter gives no fields: {_TOO_LONG}."], unread=lines)
    with suppress(yaml.YAMLError, ValueError):
        loaded = load_yaml(lines, as_typed=True)
        if isinstance(loaded, dict):
            return FrontMatter(source, _with_numeric_confidence(loaded))
        if loaded is None or not _STARTS_WITH_A_FIELD.match(body):
            # This is Markdown between two horizontal rules, not front matter.
            return FrontMatter(unread="" if loaded is None else lines)
    entries = split_entries(source)
    fields = {key: value for entry in entries for key, value in entry.fields.items()}
    problems = [problem for entry in entries for problem in entry.problems][:_MOST_PROBLEMS]
    unread = "".join(entry.source for entry in entries if entry.problems)
    return FrontMatter(
        source if fields or _STARTS_WITH_A_FIELD.match(body) else "",
        fields,
        problems or ["The front matter is not valid YAML as a whole, so its fields were read one by one."],
        unread or lines,
    )


def split_entries(front_matter: str) -> list[FrontMatterEntry]:
    """Split front matter, given with its `---` lines, at its top-level keys, and parse each key separately."""
    entries = _read_entries(_LINE.findall(front_matter)[1:-1], first_line=2, depth=1)
    return [FrontMatterEntry(entry.source, _with_numeric_confidence(entry.fields), entry.problems) for entry in entries]


def with_entries(front_matter: str, entries: list[FrontMatterEntry]) -> str:
    """Return `front_matter` with only the given entries, or an empty string if there are none."""
    lines = _LINE.findall(front_matter)
    return "".join([lines[0], *(entry.source for entry in entries), lines[-1]]) if entries else ""


def _read_entries(lines: list[str], first_line: int, depth: int) -> Iterator[FrontMatterEntry]:
    keys = [(index, len(line) - len(line.lstrip())) for index, line in enumerate(lines) if line.strip()[:1] not in "#-"]
    margin = min((indent for _, indent in keys), default=0)
    starts = [0, *(index for index, indent in keys if indent == margin and index)]
    for start, end in zip(starts, [*starts[1:], len(lines)], strict=True):
        yield _read_entry(lines[start:end], first_line + start, depth)


def _read_entry(lines: list[str], first_line: int, depth: int) -> FrontMatterEntry:
    source, line = "".join(lines), first_line
    try:
        loaded = load_yaml(source, as_typed=True)
        if loaded is None or isinstance(loaded, dict):
            return FrontMatterEntry(source, loaded or {}, [])
        cause = "a field is written as `name: value`"
    except (yaml.YAMLError, ValueError) as error:
        cause = getattr(error, "problem", None) or str(error).partition("\n")[0]
        if mark := getattr(error, "problem_mark", None):
            line += min(mark.line, len(lines) - 1)
    if depth < _DEEPEST_SALVAGED and (parent := _KEY_ALONE.fullmatch(lines[0])):
        children = list(_read_entries(lines[1:], first_line + 1, depth + 1))
        fields = {key: value for child in children for key, value in child.fields.items()}
        if fields and (problems := [problem for child in children for problem in child.problems]):
            return FrontMatterEntry(source, {parent[1]: fields}, problems)
    if cause.startswith("mapping values are not allowed"):
        cause = "a value that contains a colon and a space needs quotation marks"
    if lines[line - first_line].startswith("\t"):
        cause = "YAML is indented with spaces, not tabs"
    return FrontMatterEntry(source, {}, [f"The front matter gives no field in line {line}: {cause}."])


def _with_numeric_confidence(fields: dict[str, Any]) -> dict[str, Any]:
    """Return the fields with a `confidence` such as `0.90` as a number, which it is in every schema."""
    typed = fields.get("confidence")
    if isinstance(typed, TypedText) and isinstance(number := converted(typed), float):
        return fields | {"confidence": TypedNumber(number, str(typed))}
    return fields


def load_yaml(source: str, *, as_typed: bool = False) -> Any:
    """Parse untrusted YAML, refusing aliases, deep nesting and very long input. Raises YAMLError or ValueError."""
    if len(source) > _LONGEST_YAML:
        raise ValueError(_TOO_LONG)
    depth = 0
    for event in yaml.parse(source, _SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > LIMITS.nesting:
            raise ValueError(too_deep())
        if isinstance(event, yaml.AliasEvent):
            raise ValueError("aliases are not expanded")
    try:
        return yaml.load(source, _AsTypedLoader if as_typed else _SafeLoader)
    except yaml.YAMLError:
        raise
    except Exception as error:
        # PyYAML lets through whatever its conversions raise.
        raise ValueError("a value does not fit its type") from error
