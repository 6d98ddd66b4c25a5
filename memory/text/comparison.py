"""Compares two versions of a memory for display: changed lines, changed words within them, and changed fields."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, zip_longest
from typing import Literal, NamedTuple

from memory.text.diff.edits import CONTEXT_LINES, Edit, find_edits, is_approximate, join_close, split_lines
from memory.text.encoding import DEFAULT_ENCODINGS
from memory.text.format.fields import Document, read_document
from memory.text.format.values import to_json
from memory.text.words.graphemes import split_for_diff

_WORD_BUDGET = 25_000_000

LineKind = Literal["same", "removed", "added"]
_CHANGES = ("removed", "added")


class Span(NamedTuple):
    text: str
    changed: bool


@dataclass(frozen=True)
class DiffLine:
    kind: LineKind
    old_number: int | None
    new_number: int | None
    spans: list[Span]

    @property
    def text(self) -> str:
        return "".join(span.text for span in self.spans)


@dataclass(frozen=True)
class Section:
    """Consecutive lines of a comparison. A folded section is unchanged and far from any change, so it can be hidden."""

    lines: list[DiffLine]
    folded: bool


@dataclass(frozen=True)
class FieldChange:
    """A field's old and new value as JSON text. A value is None if that version lacks the field."""

    key: str
    old: str | None
    new: str | None


@dataclass(frozen=True)
class Comparison:
    identical: bool
    sections: list[Section]
    fields: list[FieldChange]
    approximate: bool = False
    """The texts differ too much to be aligned, so some lines that are shown as changed may be the same."""


def compare(old: bytes, new: bytes, encodings: Sequence[str] = DEFAULT_ENCODINGS) -> Comparison:
    if old == new:
        return Comparison(identical=True, sections=[], fields=[])
    before, after = read_document(old, encodings), read_document(new, encodings)
    old_fields, new_fields = (
        {key: to_json(value) for key, value in document.fields.items()} for document in (before, after)
    )
    fields = [
        FieldChange(key, old_fields.get(key), new_fields.get(key))
        for key in old_fields | new_fields
        if old_fields.get(key) != new_fields.get(key)
    ]
    # Compare the whole texts if the fields could not be parsed, or if neither the body nor the fields differ.
    old_body, new_body = _whole_lines(before), _whole_lines(after)
    raw = before.problems or after.problems or (old_body == new_body and not fields)
    old_lines, new_lines = map(split_lines, (before.text, after.text) if raw else (old_body, new_body))
    edits = find_edits(old_lines, new_lines)
    return Comparison(False, _sections(old_lines, new_lines, edits), fields, is_approximate(edits))


def _whole_lines(document: Document) -> str:
    """Return the document's body, with the last line end that was removed together with its fields."""
    cut_short = document.body and document.body != document.text and not document.body.endswith("\n")
    return document.body + ("\r\n" if "\r\n" in document.text else "\n") if cut_short else document.body


def _sections(old: list[str], new: list[str], edits: list[Edit]) -> list[Section]:
    if not edits:
        return []
    lines: list[DiffLine] = []
    near_change: set[int] = set()
    position = 0
    for edit in [*edits, Edit(len(old), len(old), len(new), len(new))]:
        shift = edit.new_start - edit.old_start
        lines += [
            DiffLine("same", index + 1, index + 1 + shift, [Span(old[index], False)])
            for index in range(position, edit.old_start)
        ]
        if changed := _changed_lines(old, new, edit):
            near_change.update(range(len(lines) - CONTEXT_LINES, len(lines) + len(changed) + CONTEXT_LINES))
            lines += changed
        position = edit.old_end
    runs = groupby(enumerate(lines), key=lambda item: item[0] not in near_change)
    return [Section([line for _, line in run], folded) for folded, run in runs]


def _changed_lines(old: list[str], new: list[str], edit: Edit) -> list[DiffLine]:
    old_words = split_for_diff("".join(old[edit.old_start : edit.old_end]))
    new_words = split_for_diff("".join(new[edit.new_start : edit.new_end]))
    # Highlight changed words only where lines were replaced, not where they were only added or only removed.
    word_edits = join_close(find_edits(old_words, new_words, _WORD_BUDGET), 1) if old_words and new_words else []
    removed = _spans_by_line(old_words, {i for e in word_edits for i in range(e.old_start, e.old_end)})
    added = _spans_by_line(new_words, {i for e in word_edits for i in range(e.new_start, e.new_end)})
    return [
        *(DiffLine("removed", number, None, spans) for number, spans in enumerate(removed, edit.old_start + 1)),
        *(DiffLine("added", None, number, spans) for number, spans in enumerate(added, edit.new_start + 1)),
    ]


def changed_words(old: str, new: str) -> list[tuple[LineKind, str]]:
    """Return two versions of a line as one list of runs of words, each of which is the same, removed or added."""
    old_words, new_words = split_for_diff(old), split_for_diff(new)
    runs: list[tuple[LineKind, list[str]]] = []
    position = 0
    for edit in join_close(find_edits(old_words, new_words, _WORD_BUDGET), 1):
        runs.append(("same", old_words[position : edit.old_start]))
        runs.append(("removed", old_words[edit.old_start : edit.old_end]))
        runs.append(("added", new_words[edit.new_start : edit.new_end]))
        position = edit.old_end
    runs.append(("same", old_words[position:]))
    return [(kind, "".join(words)) for kind, words in runs if words]


def _spans_by_line(words: list[str], changed: set[int]) -> list[list[Span]]:
    lines: list[list[Span]] = [[]]
    for index, word in enumerate(words):
        lines[-1].append(Span(word, index in changed))
        if word == "\n":
            lines.append([])
    return [
        [Span("".join(span.text for span in run), flag) for flag, run in groupby(line, lambda span: span.changed)]
        for line in lines
        if line
    ]


def side_by_side(lines: list[DiffLine]) -> list[tuple[DiffLine | None, DiffLine | None]]:
    """Pair the lines into (old, new) rows for a two-column diff. A side is None where it has no line."""
    rows: list[tuple[DiffLine | None, DiffLine | None]] = []
    for same, group in groupby(lines, lambda line: line.kind == "same"):
        run = list(group)
        removed, added = (run, run) if same else ([line for line in run if line.kind == kind] for kind in _CHANGES)
        rows += zip_longest(removed, added)
    return rows
