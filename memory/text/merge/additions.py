"""Combines the lines that two writers added at the same place in a text."""

import re
from itertools import takewhile

from memory.text.diff.edits import split_lines
from memory.text.diff.line_matching import has_words

_HEADING = re.compile(r"#{1,6}\s")
_LIST_ITEM = re.compile(r"(?:[-*+]|\d+[.)])\s")
# Lines that may belong to a neighbour, or have neighbours that belong to them: `Alice:`, `Status: done`, code, tables.
_PART_OF_A_BLOCK = re.compile(r"[\s#|>]|```|~~~|.*[:：]\s*$")
_KEY_AND_VALUE = re.compile(r"[^:：]{1,30}(?::\s|：)")


def join_additions(ours: str, theirs: str) -> str:
    """Return our lines followed by theirs, without repeating a self-contained line that both added.

    A line that depends on its neighbours, such as `done` under two different headings, is kept twice. Every line must
    have a line end.
    """
    if f"\n{theirs}" in f"\n{ours}":
        return ours
    if f"\n{ours}" in f"\n{theirs}":
        return theirs
    our_lines, their_lines = split_lines(ours), split_lines(theirs)
    start = _shared_heading(our_lines, their_lines)
    our_statements = {line.strip() for line in _statements(our_lines[start:])}
    statements = _statements(their_lines[start:])
    new = [line for line in statements if line.strip() not in our_statements]
    rest = their_lines[start + len(statements) :]
    # Keep a blank line between our paragraph and theirs.
    gap = [their_lines[start - 1]] if start and new and not _LIST_ITEM.match(new[0]) else []
    return "".join([ours, *(line for line in gap if line.isspace()), *new, *rest])


def _shared_heading(ours: list[str], theirs: list[str]) -> int:
    """Count the headings and blank lines that both sides start with. Return 0 if ours has another heading later."""
    pairs = takewhile(lambda pair: pair[0] == pair[1], zip(ours, theirs, strict=False))
    shared = list(takewhile(lambda line: line.isspace() or _HEADING.match(line), (line for line, _ in pairs)))
    under_it = not any(map(_HEADING.match, ours[len(shared) :]))
    return len(shared) if under_it and any(map(has_words, shared)) else 0


def _statements(lines: list[str]) -> list[str]:
    """Return the lines from the start of the list up to, but not including, the first that makes no sense alone.

    A sentence makes sense alone, and so does a list item without sub-items. A heading or `Status: done` does not.
    """
    statements = list(takewhile(_is_statement, lines))
    following = lines[len(statements)] if len(statements) < len(lines) else ""
    has_details = following[:1] in (" ", "\t") and not following.isspace()
    return statements[:-1] if has_details else statements


def _is_statement(line: str) -> bool:
    if not has_words(line) or _PART_OF_A_BLOCK.match(line):
        return False
    return bool(_LIST_ITEM.match(line)) or not _KEY_AND_VALUE.match(line)
