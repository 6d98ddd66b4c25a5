"""Undoes some of a text's edits and keeps the others, by following each line through the text's versions.

The *clean* text is the text as it would be without the undone edits. A line is *tainted* if it differs from its clean
form.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from memory.text.diff.edits import Edit, split_lines
from memory.text.diff.line_matching import LineChanges, has_words
from memory.text.merge.lines import Overlap


@dataclass(eq=False, slots=True)
class _Line:
    """One line of a text, followed through all its versions."""

    text: str | None
    """The line's current text, or None if it was removed."""
    clean: str | None
    """The line's text without the undone edits, or None if one of them added it."""
    undone_text: str = ""
    """The line's text after the last undone edit."""
    overlapped: bool = False
    """A kept edit changed the line after an undone edit did."""
    moved: bool = False
    """A kept edit moved the line after an undone edit wrote it."""
    displaced: bool = False
    """An undone edit moved the line, so its clean text belongs where it was before."""
    returned: bool = False
    """An undone edit removed the line, and a kept edit added it again."""
    restored_before: list["_Line"] = field(default_factory=list)
    """The lines that undone edits removed, or moved away, from just before this one."""

    @property
    def tainted(self) -> bool:
        return _stripped(self.text) != _stripped(self.clean)


def _stripped(line: str | None) -> str | None:
    """Return a line without its indentation and line end."""
    return line and line.strip()


def _with_end_of(line: str, other: str) -> str:
    return line.rstrip("\r\n") + other[len(other.rstrip("\r\n")) :]


def _move(line: _Line, undone: bool) -> list[_Line]:
    """Mark a line as moved. Return it in a list if it must be restored to its old place, or else an empty list."""
    was_displaced, line.displaced = line.displaced, undone
    line.moved = line.moved or (line.tainted and not undone)
    return [line] if undone and not was_displaced else []


def _still_missing(lines: list[_Line]) -> list[_Line]:
    """Return the lines still to restore at one place. Removed blank lines stay out if the text around them is back."""
    all_back = any(line.returned for line in lines) and not any(has_words(line.clean or "") for line in lines)
    return [line for line in lines if line.displaced] if all_back else lines


def _follow_moved_words(
    changes: LineChanges, pairs: dict[int, int], tainted: dict[int, _Line], new: dict[int, _Line]
) -> set[int]:
    """Track words that an edit moved between lines, as by rewrapping, so that an undone edit's words stay undone.

    `tainted` has the tainted lines as they were before this edit. Return the old line numbers of the clean lines whose
    words went into a tainted line.
    """
    pieces = changes.joined_or_split(pairs)
    for new_number, old_number in pieces:
        source, line = tainted.get(old_number), new[new_number]
        was_corrected = pairs.get(new_number) in tainted
        if source and not (line.tainted or was_corrected) and _stripped(line.text) != _stripped(source.clean):
            line.clean = changes.removed[pairs[new_number]] if new_number in pairs else None
            line.undone_text, line.overlapped = source.undone_text, True
    absorbed = {old: new[number].undone_text for number, old in pieces if old not in tainted and new[number].tainted}
    for new_number, old_number in pairs.items():
        if old_number in absorbed:
            rest = new[new_number]
            rest.clean, rest.undone_text, rest.overlapped = changes.removed[old_number], absorbed[old_number], True
    return set(absorbed)


class LineUndo:
    """Computes what a text would be without some of its edits. Add its versions oldest first, then call `result`.

    Every line must have a line end. Adding a version takes time in proportion to what it changed.
    """

    def __init__(self) -> None:
        self._text = ""
        # The last item is a sentinel for the end of the text.
        self._lines = [_Line(None, None)]
        # The tainted lines that were removed, by their text.
        self._tainted_gone: dict[str | None, _Line] = {}
        # The lines that must be restored, by their clean text.
        self._clean_gone: dict[str | None, list[_Line]] = defaultdict(list)
        # The lines that an undone edit reworded, by their clean text.
        self._replaced: dict[str | None, _Line] = {}
        self.approximate = False

    def add_version(self, text: str, *, undone: bool, anew: bool = False) -> None:
        """Add the next version. `anew` means that the text was deleted and recreated, so no line was reworded."""
        changes = LineChanges.between(self._text, text)
        self._text, self.approximate = text, self.approximate or changes.approximate
        kept = changes.kept()
        pairs = kept if anew else kept | changes.reworded(kept)
        old = {number: self._lines[number] for number in changes.removed}
        tainted = {number: replace(line) for number, line in old.items() if line.tainted}
        self._forget_tainted_duplicates(line for number, line in changes.added.items() if number not in pairs)
        if not undone:
            self._mark_returned_spacing(changes, pairs)
        new = {
            number: self._update(old[pairs[number]], line, undone) if number in pairs else self._add(line, undone)
            for number, line in changes.added.items()
        }
        absorbed = _follow_moved_words(changes, pairs, tainted, new) if tainted and not (undone or anew) else set()
        surviving = set(pairs.values())
        for edit in reversed(changes.edits):
            replacement = [new[number] for number in range(edit.new_start, edit.new_end)]
            positions, reached = {line: index for index, line in enumerate(replacement)}, -1
            waiting: list[_Line] = []
            if not undone:
                self._keep_spacing(edit, surviving)
            for number in range(edit.old_start, edit.old_end):
                line = old[number]
                waiting.extend(line.restored_before)
                line.restored_before = []
                if positions.get(line, -1) > reached:
                    line.restored_before, waiting, reached = waiting, [], positions[line]
                elif number in surviving:
                    waiting.extend(_move(line, undone))
                else:
                    waiting.extend(self._remove(line, undone or number in absorbed, anew))
            appended = range(edit.new_start + reached + 1, edit.new_end)
            if edit.old_end == len(self._lines) - 1 and appended:
                # What is appended comes after the lines that were removed from the end before.
                end = self._lines[-1]
                new[appended[0]].restored_before[:0], end.restored_before = end.restored_before, []
            self._lines[edit.old_start : edit.old_end] = replacement
            self._lines[edit.old_start + len(replacement)].restored_before[:0] = waiting

    def settle(self, text: str) -> None:
        """Add a version that already is the text without the undone edits, after which nothing is left to undo."""
        self._tainted_gone |= {_stripped(line.text): line for line in self._lines if line.text and line.clean is None}
        self._text, self._lines = text, [*(_Line(line, line) for line in split_lines(text)), _Line(None, None)]
        self._clean_gone.clear()
        self._replaced.clear()

    def keep(self, numbers: Iterable[int]) -> None:
        """Keep these lines of the current text, numbered from 0, even if an undone edit wrote them."""
        for number in numbers:
            self._lines[number].clean = self._lines[number].text

    def _forget_tainted_duplicates(self, added: Iterable[str]) -> None:
        """Stop tracking a removed tainted line that is added again, if a clean line has the same text anyway."""
        if again := self._tainted_gone.keys() & map(_stripped, added):
            for key in again.intersection(_stripped(line.clean) for line in self._lines):
                del self._tainted_gone[key]

    def _mark_returned_spacing(self, changes: LineChanges, pairs: dict[int, int]) -> None:
        """Cancel the restoring of a blank line or a horizontal rule where a kept edit has added the same again."""
        for edit in changes.edits:
            added = [changes.added[number] for number in range(edit.new_start, edit.new_end) if number not in pairs]
            if added and not any(map(has_words, added)):
                returned = Counter(map(_stripped, added))
                for present in self._lines[edit.old_start : edit.old_end + 1]:
                    for line in present.restored_before:
                        if line.text is None and returned[_stripped(line.clean)] > 0:
                            returned[_stripped(line.clean)] -= 1
                            line.clean = None

    def _keep_spacing(self, edit: Edit, surviving: set[int]) -> None:
        """Keep a blank line that an undone edit added, if this edit removes another blank line next to it."""
        removed = (self._lines[n] for n in range(edit.old_start, edit.old_end) if n not in surviving)
        blanks = sum(_stripped(line.clean) == "" for line in removed)
        neighbours = (self._lines[n] for n in (edit.old_start - 1, edit.old_end) if n >= 0)
        for line in [line for line in neighbours if line.clean is None and _stripped(line.text) == ""][:blanks]:
            line.clean = line.text

    def _update(self, line: _Line, text: str, undone: bool) -> _Line:
        """Set the new text of a line that an edit kept or reworded, and return the line."""
        if undone:
            if not line.tainted:
                self._replaced[_stripped(line.clean)] = line
            line.undone_text, line.overlapped = text, False
        elif not line.tainted or _stripped(text) == _stripped(line.clean):
            line.clean, line.overlapped = text, False
        else:
            line.clean = line.clean and _with_end_of(line.clean, text)
            line.overlapped = _stripped(text) != _stripped(line.undone_text)
        line.text = text
        return line

    def _add(self, text: str, undone: bool) -> _Line:
        """Return a `_Line` for text that an edit added, taking into account an earlier line with the same text."""
        key = _stripped(text)
        if not undone and has_words(text) and (removed := self._clean_gone.get(key)):
            earlier: _Line | None = removed.pop(0)
        elif has_words(text) and (tainted := self._tainted_gone.pop(key, None)):
            # A tainted line stays tainted when it is removed and written again, as by a restore.
            return _Line(text, None, tainted.undone_text, tainted.overlapped)
        elif undone:
            return _Line(text, None, text)
        else:
            earlier = self._replaced.pop(key, None)
        if earlier and earlier.tainted and _stripped(earlier.clean) == key:
            # The line that an undone edit removed is back, so it must not be restored a second time.
            earlier.clean, earlier.returned = None, True
        return _Line(text, text)

    def _remove(self, line: _Line, undone: bool, anew: bool) -> list[_Line]:
        """Mark a line as removed. Return it in a list if it must be restored at this place, or else an empty list."""
        if line.clean is None:
            self._tainted_gone[_stripped(line.text)] = line
        elif undone or (line.tainted and not anew):
            line.text, line.undone_text, line.overlapped = None, "" if undone else line.undone_text, not undone
            self._clean_gone[_stripped(line.clean)].append(line)
            return [] if line.displaced else [line]
        line.text = line.clean = None
        return []

    def _in_clean_order(self) -> Iterator[tuple[int, _Line]]:
        """Yield the lines in the order of the clean text, each with its line number in the current text, from 1."""
        restored: set[_Line] = set()
        for number, line in enumerate(self._lines, 1):
            for other in _still_missing(line.restored_before):
                if (other.displaced or other.text is None) and other not in restored:
                    restored.add(other)
                    yield number, other
            if not line.displaced:
                yield number, line

    def result(self) -> list[tuple[str | None, str | None]]:
        """Return (current text, text after the undo) for each line, in the order after the undo. None is absent."""
        return [(line.text, line.clean) for _, line in self._in_clean_order()]

    def overlaps(self) -> list[Overlap]:
        """Return the lines in which undoing an edit also loses a later edit that was meant to stay."""
        return [
            Overlap(number, line.undone_text, line.text or "", line.clean or "")
            for number, line in self._in_clean_order()
            if line.overlapped and line.tainted and has_words(f"{line.undone_text}{line.text or ''}")
        ]

    @property
    def keeps_copies(self) -> bool:
        """Whether a line that the undo removes also occurs elsewhere in the text, where it stays."""
        going = {_stripped(line.text) for line in self._lines if line.text and line.tainted and has_words(line.text)}
        return any(_stripped(line.text) in going for line in self._lines if not line.tainted)

    @property
    def removes_moved_lines(self) -> bool:
        return any(line.moved and line.tainted for line in self._lines)
