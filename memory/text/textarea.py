"""Applies an edit made in a browser's textarea, which changes line ends and replaces NUL, to the original text."""

import re

from memory.text.diff.edits import find_edits, split_lines

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


def as_typed(text: str) -> str:
    """Return the text as a textarea shows it: with LF line ends, and with NUL replaced."""
    return re.sub(r"\r\n?", "\n", text).replace("\0", "\ufffd")


def apply_typing(original: str, typed: str) -> str:
    """Return the edited text `typed`, with each unchanged line restored to its exact form in `original`.

    Changed lines get the line end that is most common in the original.
    """
    lines = _LINE.findall(original)
    newline = max(["\n", "\r\n", "\r"], key=re.findall(r"\r\n|\r|\n", original).count)
    edited = split_lines(as_typed(typed))
    for edit in reversed(find_edits([as_typed(line) for line in lines], edited)):
        new = edited[edit.new_start : edit.new_end]
        lines[edit.old_start : edit.old_end] = [line.replace("\n", newline) for line in new]
    result = "".join(lines)
    # With mixed line ends, a CR and an LF that have become neighbours would read as one.
    return result if as_typed(result) == as_typed(typed) else as_typed(typed).replace("\n", newline)
