"""Text that went through a browser's text box, which changes line ends and can't hold NUL."""

import re

from memory.text.diff.edits import find_edits, split_lines

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")


def as_typed(text: str) -> str:
    return re.sub(r"\r\n?", "\n", text).replace("\0", "\ufffd")


def apply_typing(original: str, typed: str) -> str:
    """`typed`, with each untouched line exactly as it was. The other lines get the original's commonest line end."""
    lines = _LINE.findall(original)
    newline = max(["\n", "\r\n", "\r"], key=re.findall(r"\r\n|\r|\n", original).count)
    edited = split_lines(as_typed(typed))
    for edit in reversed(find_edits([as_typed(line) for line in lines], edited)):
        new = edited[edit.new_start : edit.new_end]
        lines[edit.old_start : edit.old_end] = [line.replace("\n", newline) for line in new]
    result = "".join(lines)
    # With mixed line ends, a CR and an LF that have become neighbours would read as one.
    return result if as_typed(result) == as_typed(typed) else as_typed(typed).replace("\n", newline)
