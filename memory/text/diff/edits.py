"""Finds the differences between two sequences, within a bounded time."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein, Postfix, Prefix

# An alignment costs the length of the sequences times the number of differences. This many steps take about 0.1 s.
ALIGNMENT_BUDGET = 1_000_000_000
CONTEXT_LINES = 3
_LINE = re.compile(r"[^\n]*\n|[^\n]+")

_Items = str | list[int]


class Edit(NamedTuple):
    """One difference between two sequences: old[old_start:old_end] becomes new[new_start:new_end]."""

    old_start: int
    old_end: int
    new_start: int
    new_end: int
    approximate: bool = False
    """The two ranges were too costly to align, so they may have items in common."""

    def shifted(self, old_offset: int, new_offset: int) -> "Edit":
        return Edit(
            self.old_start + old_offset,
            self.old_end + old_offset,
            self.new_start + new_offset,
            self.new_end + new_offset,
            self.approximate,
        )


def split_lines(text: str) -> list[str]:
    """Split a text into lines, keeping the line ends. Unlike in str.splitlines, only LF ends a line."""
    return _LINE.findall(text)


def find_edits(old: Sequence[str], new: Sequence[str], budget: int = ALIGNMENT_BUDGET) -> list[Edit]:
    """Return the edits that turn `old` into `new`. A range that can't be aligned within the budget is one edit."""
    if isinstance(old, str) and isinstance(new, str):
        return find_character_edits(old, new, budget)
    # rapidfuzz compares list items by hash; numbering them rules out collisions.
    numbers: dict[str, int] = {}
    left = [numbers.setdefault(item, len(numbers)) for item in old]
    right = [numbers.setdefault(item, len(numbers)) for item in new]
    edits = _align(left, right, budget)
    return _align_between_anchors(left, right, budget) if is_approximate(edits) else edits


def find_character_edits(old: str, new: str, budget: int, gap: int = 0) -> list[Edit]:
    """Return `find_edits` of two strings, with edits joined that have at most `gap` equal characters between them."""
    return _align(old, new, budget, gap)


def is_approximate(edits: Sequence[Edit]) -> bool:
    return any(edit.approximate for edit in edits)


def _align(old: _Items, new: _Items, budget: int, gap: int = 0) -> list[Edit]:
    start = Prefix.similarity(old, new)
    tail = Postfix.similarity(old[start:], new[start:])
    whole = Edit(start, len(old) - tail, start, len(new) - tail)
    old_length, new_length = whole.old_end - start, whole.new_end - start
    if not (old_length and new_length):
        return [whole] if old_length or new_length else []
    distance = None
    if old_length * new_length > budget:
        most_differences = budget // (2 * max(old_length, new_length))
        distance = Levenshtein.distance(old, new, score_cutoff=most_differences, score_hint=1)
        if distance > most_differences:
            disjoint = set(old[start : whole.old_end]).isdisjoint(new[start : whole.new_end])
            return [whole._replace(approximate=not disjoint)]
    # Unrelated texts have a step every few characters, so the steps are joined before they become objects.
    ranges: list[list[int]] = []
    for tag, old_start, old_end, new_start, new_end in Levenshtein.opcodes(old, new, score_hint=distance).as_list():
        if tag == "equal":
            continue
        if ranges and old_start - ranges[-1][1] <= gap:
            ranges[-1][1], ranges[-1][3] = old_end, new_end
        else:
            ranges.append([old_start, old_end, new_start, new_end])
    return [Edit(old_start, old_end, new_start, new_end) for old_start, old_end, new_start, new_end in ranges]


def _align_between_anchors(old: list[int], new: list[int], budget: int) -> list[Edit]:
    """Return the edits by patience diff: match items that occur once on each side, then align only the gaps."""
    anchors, edits = [(-1, -1), *_anchors(old, new), (len(old), len(new))], []
    for (old_before, new_before), (old_end, new_end) in pairwise(anchors):
        old_gap, new_gap = old[old_before + 1 : old_end], new[new_before + 1 : new_end]
        if old_gap != new_gap:
            share = budget * (len(old_gap) + len(new_gap)) // (len(old) + len(new))
            edits += [edit.shifted(old_before + 1, new_before + 1) for edit in _align(old_gap, new_gap, share)]
    return edits


def _anchors(old: list[int], new: list[int]) -> list[tuple[int, int]]:
    """Return (old index, new index) for the longest sequence of unique items that is in the same order in both."""
    old_counts, new_counts = Counter(old), Counter(new)
    in_new = {item: index for index, item in enumerate(new) if old_counts[item] == new_counts[item] == 1}
    # The longest increasing subsequence: ends[n] is the smallest position that ends a run of n + 1 items.
    ends: list[int] = []
    previous: dict[int, int] = {}
    old_position: dict[int, int] = {}
    for index, item in enumerate(old):
        if (position := in_new.get(item)) is not None:
            length = bisect_left(ends, position)
            ends[length : length + 1] = [position]
            previous[position], old_position[position] = ends[length - 1] if length else -1, index
    run, position = [], ends[-1] if ends else -1
    while position >= 0:
        run.append((old_position[position], position))
        position = previous[position]
    return run[::-1]


def join_close(edits: Sequence[Edit], gap: int) -> list[Edit]:
    """Join the edits that have at most `gap` equal items between them."""
    return [
        Edit(group[0].old_start, group[-1].old_end, group[0].new_start, group[-1].new_end, is_approximate(group))
        for group in _group_close(edits, gap)
    ]


def _group_close(edits: Sequence[Edit], gap: int) -> list[list[Edit]]:
    groups: list[list[Edit]] = []
    for edit in edits:
        if groups and edit.old_start - groups[-1][-1].old_end <= gap:
            groups[-1].append(edit)
        else:
            groups.append([edit])
    return groups


class ChangedPart(NamedTuple):
    """The lines of two texts that remain when their common first and last lines are removed."""

    offset: int
    """The position at which both lists of lines start, in characters."""
    old: list[str]
    new: list[str]


def changed_part(old: str, new: str) -> ChangedPart:
    """Return the lines of both texts without their common first and last lines. It splits only what remains."""
    start = old.rfind("\n", 0, Prefix.similarity(old, new)) + 1
    shared_end = min(Postfix.similarity(old, new), len(old) - start, len(new) - start)
    line_end = old.find("\n", len(old) - shared_end)
    tail = 0 if line_end < 0 else len(old) - line_end - 1
    return ChangedPart(start, split_lines(old[start : len(old) - tail]), split_lines(new[start : len(new) - tail]))


def count_changed_lines(old: str, new: str) -> tuple[int, int]:
    """Return the numbers of lines added and lines removed."""
    if not old:
        return new.count("\n") + bool(new.rpartition("\n")[2]), 0
    part = changed_part(old, new)
    edits = find_edits(part.old, part.new)
    return sum(e.new_end - e.new_start for e in edits), sum(e.old_end - e.old_start for e in edits)


def unified_diff(old: str, new: str, old_name: str, new_name: str) -> str:
    """Return the difference between two texts as `diff -u` prints it, or an empty string if they are equal."""
    old_lines, new_lines = split_lines(old), split_lines(new)
    groups = _group_close(find_edits(old_lines, new_lines), 2 * CONTEXT_LINES)
    lines = [line for group in groups for line in _unified_hunk(old_lines, new_lines, group)]
    body = "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)
    return body and f"--- {old_name}\n+++ {new_name}\n{body}"


def _unified_hunk(old: list[str], new: list[str], edits: list[Edit]) -> Iterator[str]:
    first, last = edits[0], edits[-1]
    before, after = min(CONTEXT_LINES, first.old_start), min(CONTEXT_LINES, len(old) - last.old_end)
    old_range = _unified_range(first.old_start - before, last.old_end + after)
    new_range = _unified_range(first.new_start - before, last.new_end + after)
    note = " approximate: too many differences to align" if is_approximate(edits) else ""
    yield f"@@ -{old_range} +{new_range} @@{note}\n"
    position = first.old_start - before
    for edit in edits:
        yield from (f" {line}" for line in old[position : edit.old_start])
        yield from (f"-{line}" for line in old[edit.old_start : edit.old_end])
        yield from (f"+{line}" for line in new[edit.new_start : edit.new_end])
        position = edit.old_end
    yield from (f" {line}" for line in old[position : position + after])


def _unified_range(start: int, end: int) -> str:
    """Format a range of lines for a hunk header. An empty range gets the number of the line before it."""
    return f"{start + 1}" if end - start == 1 else f"{start + (end > start)},{end - start}"
