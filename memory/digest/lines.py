"""Finds the lines that two versions of a text differ in, leaving out those that say nothing new."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from itertools import groupby, product
from operator import attrgetter
from typing import NamedTuple

from rapidfuzz import fuzz
from rapidfuzz.distance import Prefix

from memory.text.checks.masking import safe_lines
from memory.text.diff.edits import changed_part, find_edits
from memory.text.encoding import printable
from memory.text.format.front_matter import FRONT_MATTER

MOST_CHANGED_LINES = 20_000
LONGEST_LINE = 1000
_LONGEST_FRONT_MATTER, _LEAD_IN = 8000, 60
_SHORTEST_SUMMARY = 30
_FEW_PAIRS, _END_LENGTH = 100, 16
_COMPARED_CHARACTERS, _LEAST_RESEMBLANCE = 500, 60

# A stamp is a field such as "updated: 2026-03-14", which changes with every write. Its value must look like a time or
# an id, so that no sentence can hide behind a stamp's name.
_STAMP_NAME = (
    r"(?:last[ _-]?)?(?:modified|updated|accessed)(?:[ _-]?(?:at|on))?|created[_-]?at|originSessionId"
    r"|(?:最后|最近)?(?:更新|修改)(?:时间|日期|于)?"
)
_STAMP_VALUE = r"\d{4}[-/年][-\d/:.+ TZ年月日]{3,30}(?:UTC)?|\d{10,13}|[0-9a-f]{8}-[-0-9a-f]{27}"
_STAMP = rf"""["'*_]{{0,2}}(?:{_STAMP_NAME})["'*_]{{0,2}} ?[:：][*_]{{0,2}} ?["']?(?:{_STAMP_VALUE})["'*_]{{0,2}},?"""
_FIELDS_OPENER = "<!-- MEMORY_FIELDS"
_STAMP_IN_FIELDS = re.compile(_STAMP, re.IGNORECASE)
# A line of only punctuation, a stamp, a code fence, or the start of a block of fields.
_NO_STATEMENT = re.compile(
    rf"[^0-9A-Za-z\x80-\U0010ffff]*+|(?:> )?{_STAMP}|```[\w+-]{{1,12}}|metadata:|{_FIELDS_OPENER}[ {{}}>-]*+",
    re.IGNORECASE,
)
# A JSON field with a short value: `"kind": "fact"` or `"version": 3`.
_SHORT_FIELD = re.compile(r'"\w+": (?:[{\[]|[\w.+-]+|"[ -~]{0,30}")', re.ASCII)
_LIST_MARKER = re.compile(r"(?:[-*+]|\d{1,3}[.)]) ")


class ChangeKind(StrEnum):
    ADDED = "added"
    CHANGED = "changed"
    REMOVED = "removed"


class Statement(NamedTuple):
    """A line that one version has and the other lacks."""

    number: int
    """The line's number in its version, from 1."""
    key: str
    """Its `statement_key`."""
    place: int
    """The index of the edit that it belongs to. A line and its replacement have the same place."""


class LineChange(NamedTuple):
    """An added line, a removed line, or a line that replaces a similar one."""

    old: Statement | None
    new: Statement | None

    @property
    def change(self) -> ChangeKind:
        return ChangeKind.CHANGED if self.old and self.new else ChangeKind.ADDED if self.new else ChangeKind.REMOVED

    @property
    def statement(self) -> Statement:
        """The new line, or the old one if it was removed."""
        statement = self.new or self.old
        assert statement
        return statement


def statement_key(line: str) -> str:
    """Return what a line says, without its spacing, list marker or trailing comma. It is "" if the line says nothing.

    Blank lines, horizontal rules, code fences and time stamps say nothing.
    """
    key = " ".join(line.lstrip("\ufeff").split())
    if marker := _LIST_MARKER.match(key):
        key = key[marker.end() :]
    elif key.startswith(_FIELDS_OPENER):
        key = _STAMP_IN_FIELDS.sub("", key)
    return "" if _NO_STATEMENT.fullmatch(key) else key.removesuffix(",")


class _Text:
    """One version of a text, from which lines are picked for display."""

    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def lines(self) -> list[str]:
        return self._text.removeprefix("\ufeff").split("\n")

    @cached_property
    def front_matter_lines(self) -> int:
        front_matter = FRONT_MATTER.match(self._text[:_LONGEST_FRONT_MATTER])
        return front_matter[0].count("\n") if front_matter else 0

    def masked(self, numbers: Iterable[int]) -> dict[int, str]:
        """Return these lines by number, with their secrets masked and their hidden characters revealed."""
        return {number: printable(line).strip() for number, line in safe_lines(self.lines, set(numbers)).items()}


@dataclass
class TextChanges:
    """The statements that a text lost and gained."""

    old: _Text
    new: _Text
    removed: list[Statement]
    added: list[Statement]

    @classmethod
    def between(cls, old: str, new: str) -> "TextChanges | None":
        """Compare two texts, ignoring moved lines. Return None if more than `MOST_CHANGED_LINES` differ."""
        # Converted line ends would make every line differ.
        old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
        part = changed_part(old, new)
        edits, first = find_edits(part.old, part.new), old.count("\n", 0, part.offset) + 1
        if sum(edit.old_end - edit.old_start + edit.new_end - edit.new_start for edit in edits) > MOST_CHANGED_LINES:
            return None
        removed = _statements(part.old, first, [range(edit.old_start, edit.old_end) for edit in edits])
        added = _statements(part.new, first, [range(edit.new_start, edit.new_end) for edit in edits])
        if rewrapped := _rewrapped(removed, added):
            removed, added = ([s for s in side if s.place not in rewrapped] for side in (removed, added))
        if not (old and new):
            removed, added = _without_short_fields(removed, part.old), _without_short_fields(added, part.new)
        changes = cls(_Text(old), _Text(new), removed, added)
        drop_moved([changes])
        return changes

    def lines(self) -> list[LineChange]:
        """Return the changes in the order of the text. A line that resembles one which it replaces is `changed`."""
        places = _by_place(self.removed, self.added)
        return [line for place in sorted(places) for line in _paired(*places[place])]

    def excerpt(self, lines: Sequence[LineChange], limit: int) -> list[tuple[LineChange, str, str]]:
        """Return up to `limit` of the lines, each with its old and its new text in a form that is safe to show.

        Headings and front matter are the first to be left out, unless they sum up the text.
        """
        if len(lines) > limit:
            ranked = sorted(range(len(lines)), key=lambda index: self._rank(lines[index]))
            lines = [lines[index] for index in sorted(ranked[:limit])]
        old = self.old.masked(line.old.number for line in lines if line.old)
        new = self.new.masked(line.new.number for line in lines if line.new)
        return [
            (line, *_shortened(old[line.old.number] if line.old else "", new[line.new.number] if line.new else ""))
            for line in lines
        ]

    def _rank(self, line: LineChange) -> tuple[bool, bool]:
        """Return a sort key for the lines to show: prose before headings, and then added before removed lines."""
        number, key, _ = line.statement
        in_front_matter = number <= (self.new if line.new else self.old).front_matter_lines
        is_summary = len(key) >= _SHORTEST_SUMMARY and key.startswith("description:" if in_front_matter else "# ")
        return not is_summary and (in_front_matter or key.startswith(("#", '"', _FIELDS_OPENER))), not line.new


def drop_moved(texts: Sequence[TextChanges]) -> int:
    """Drop each statement that was removed in one place and added in another, and return how many there were."""
    removed = [statement.key for text in texts for statement in text.removed]
    added = [statement.key for text in texts for statement in text.added] if removed else []
    if not (common := set(removed).intersection(added)):
        return 0
    moved = Counter(filter(common.__contains__, removed)) & Counter(filter(common.__contains__, added))
    left, arrived = moved.copy(), moved.copy()
    for text in texts:
        text.removed, text.added = list(_without(text.removed, left)), list(_without(text.added, arrived))
    return moved.total()


def _without(statements: list[Statement], unwanted: Counter[str]) -> Iterator[Statement]:
    for statement in statements:
        if unwanted.get(statement.key):
            unwanted[statement.key] -= 1
        else:
            yield statement


def _statements(lines: list[str], first_number: int, places: list[range]) -> list[Statement]:
    return [
        Statement(first_number + index, key, place)
        for place, indexes in enumerate(places)
        for index in indexes
        if (key := statement_key(lines[index]))
    ]


def _without_short_fields(statements: list[Statement], lines: list[str]) -> list[Statement]:
    """Return a whole text's statements without the ids, times and labels in its MEMORY_FIELDS, unless that is all."""
    in_fields, is_open = set(), False
    for number, line in enumerate(lines, 1):
        is_open = (is_open or line.startswith(_FIELDS_OPENER)) and "-->" not in line
        if is_open:
            in_fields.add(number)
    kept = [each for each in statements if not (each.number in in_fields and _SHORT_FIELD.fullmatch(each.key))]
    return kept or statements


def _by_place(removed: list[Statement], added: list[Statement]) -> dict[int, tuple[list[Statement], list[Statement]]]:
    """Return the removed and the added statements of each edit."""
    places = defaultdict[int, tuple[list[Statement], list[Statement]]](lambda: ([], []))
    for side, statements in enumerate((removed, added)):
        for place, group in groupby(statements, attrgetter("place")):
            places[place][side].extend(group)
    return places


def _rewrapped(removed: list[Statement], added: list[Statement]) -> set[int]:
    """Return the places whose words are the same, and are only broken into lines differently."""
    places = _by_place(removed, added) if removed and added and len(removed) + len(added) > 2 else {}
    return {
        place
        for place, (olds, news) in places.items()
        if olds and news and (olds[0].key.startswith(news[0].key) or news[0].key.startswith(olds[0].key))
        if " ".join(old.key for old in olds) == " ".join(new.key for new in news)
    }


def _paired(removed: list[Statement], added: list[Statement]) -> list[LineChange]:
    """Return the changes of one place in a text, pairing each removed line with the added line most like it."""
    if not (removed and added):
        return [LineChange(old, None) for old in removed] + [LineChange(None, new) for new in added]
    pairs = _likely_pairs(removed, added)
    scored = [(-score, old, new) for old, new in pairs if (score := _resemblance(old.key, new.key))]
    replaced: dict[Statement, Statement] = {}
    taken: set[Statement] = set()
    for _, old, new in sorted(scored):
        if old not in taken and new not in replaced:
            replaced[new] = old
            taken.add(old)
    gone = [LineChange(old, None) for old in removed if old not in taken]
    return gone + [LineChange(replaced.get(new), new) for new in added]


def _likely_pairs(removed: list[Statement], added: list[Statement]) -> Iterator[tuple[Statement, Statement]]:
    """Yield all pairs of a few lines. Of many, yield those that have the same position, start or end."""
    if len(removed) * len(added) <= _FEW_PAIRS:
        yield from product(removed, added)
        return
    yield from zip(removed, added, strict=False)
    for part in (slice(_END_LENGTH), slice(-_END_LENGTH, None)):
        olds = {old.key[part]: old for old in removed}
        yield from ((olds[new.key[part]], new) for new in added if new.key[part] in olds)


def _resemblance(old: str, new: str) -> float:
    """Return how alike two lines are, up to 100, or 0 if they are not alike."""
    score = fuzz.ratio(old[:_COMPARED_CHARACTERS], new[:_COMPARED_CHARACTERS], score_cutoff=_LEAST_RESEMBLANCE)
    # A line that only gained or lost its end is the same line, however much that is.
    return score or (_LEAST_RESEMBLANCE if new.startswith(old) or old.startswith(new) else 0)


def _shortened(old: str, new: str) -> tuple[str, str]:
    """Cut two versions of a line to `LONGEST_LINE` characters, in such a way that their first difference stays."""
    same = Prefix.similarity(old, new)
    if same > LONGEST_LINE - _LEAD_IN:
        old, new = f"…{old[same - _LEAD_IN :]}", f"…{new[same - _LEAD_IN :]}"
    old, new = (text if len(text) <= LONGEST_LINE else f"{text[: LONGEST_LINE - 1]}…" for text in (old, new))
    return old, new
