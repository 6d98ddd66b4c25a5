"""Where two sequences differ, found in bounded time."""

import difflib
import re
from collections.abc import Sequence
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein, Postfix, Prefix

# Alignment costs the product of the lengths; this many steps take about a second.
ALIGNMENT_BUDGET = 4_000_000_000
_LINE = re.compile(r"[^\n]*\n|[^\n]+")


class Edit(NamedTuple):
    """old[old_start:old_end] becomes new[new_start:new_end]."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int


def split_lines(text: str) -> list[str]:
    """Lines with their ends. Only LF ends one, unlike in str.splitlines."""
    return _LINE.findall(text)


def find_edits(old: Sequence[str], new: Sequence[str], budget: int = ALIGNMENT_BUDGET) -> list[Edit]:
    """Past the budget, all between the common start and the common end is one edit."""
    left: Sequence[str] | list[int] = old
    right: Sequence[str] | list[int] = new
    if not isinstance(old, str):
        # rapidfuzz compares list items by hash; numbering them rules out collisions.
        numbers: dict[str, int] = {}
        left = [numbers.setdefault(item, len(numbers)) for item in old]
        right = [numbers.setdefault(item, len(numbers)) for item in new]
    start = Prefix.similarity(left, right)
    tail = Postfix.similarity(left[start:], right[start:])
    old_end, new_end = len(old) - tail, len(new) - tail
    if (old_end - start) * (new_end - start) > budget:
        return [Edit(start, old_end, start, new_end)]
    edits = [
        Edit(step.src_start, step.src_end, step.dest_start, step.dest_end)
        for step in Levenshtein.opcodes(left, right)
        if step.tag != "equal"
    ]
    return join_close(edits, gap=0)


def join_close(edits: Sequence[Edit], gap: int) -> list[Edit]:
    """Join the edits that have at most `gap` equal items between them."""
    joined: list[Edit] = []
    for edit in edits:
        if joined and edit.old_start - joined[-1].old_end <= gap:
            joined[-1] = Edit(joined[-1].old_start, edit.old_end, joined[-1].new_start, edit.new_end)
        else:
            joined.append(edit)
    return joined


def count_changed_lines(old: str, new: str) -> tuple[int, int]:
    """Lines added and lines removed."""
    edits = find_edits(split_lines(old), split_lines(new))
    return sum(e.new_end - e.new_start for e in edits), sum(e.old_end - e.old_start for e in edits)


def unified_diff(old: str, new: str, old_name: str, new_name: str) -> str:
    lines = difflib.unified_diff(split_lines(old), split_lines(new), old_name, new_name)
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)
