"""What the checks for secrets, hidden text and planted instructions return, and a helper for their patterns."""

from collections.abc import Iterable
from typing import NamedTuple


class Span(NamedTuple):
    """The characters `text[start:end]`, and the name of the rule that matched them."""

    start: int
    end: int
    rule: str


class Flag(NamedTuple):
    """The first and last line of a match, counted from 1, and the name of its rule."""

    line: int
    last_line: int
    rule: str


def flags_of(text: str, spans: Iterable[Span]) -> list[Flag]:
    """Return a flag for each line on which a span starts, in order. The line's first span names the rule."""
    flags: list[Flag] = []
    line, position = 1, 0
    for span in sorted(spans, key=lambda span: span.start):
        line += text.count("\n", position, span.start)
        position = span.start
        if not flags or flags[-1].line != line:
            flags.append(Flag(line, line + text.count("\n", span.start, span.end - 1), span.rule))
    return flags


def any_of(words: str) -> str:
    """Return a pattern that matches any one of the alternatives: "a, b" gives `(?:a|b)`.

    A comma and a space, or a line break, separates them. Each is itself a regular expression.
    """
    alternatives = [word.strip() for line in words.splitlines() for word in line.split(", ")]
    return f"(?:{'|'.join(filter(None, alternatives))})"
