"""Undoing some of a text's edits and keeping the others, by following each line through its history."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from memory.text.diff.edits import Edit, split_lines
from memory.text.diff.line_matching import LineChanges, has_words
from memory.text.merge.lines import Overlap


@dataclass(eq=False, slots=True)
class _Line:
    """One line over its whole life."""

    text: str | None
    """As it is now, or None if it was removed."""
    clean: str | None
    """As it would be without the undone edits, or None if they added it."""
    bad: str = ""
    """As the last undone edit left it."""
    overlapped: bool = False
    """An edit that stays has changed it after an undone one did."""
    moved: bool = False
    """An edit that stays has moved it after an undone one wrote it."""
    displaced: bool = False
    """An undone edit moved it, so its clean text belongs where it was before."""
    returned: bool = False
    """An undone edit took it away, and an edit that stays wrote it again."""
    restored_before: list["_Line"] = field(default_factory=list)
    """The lines that undone edits removed, or moved away, from just before this one."""

    @property
    def tainted(self) -> bool:
        return _words(self.text) != _words(self.clean)


def _words(line: str | None) -> str | None:
    """Return a line without its indentation and line end."""
    return line and line.strip()


def _with_end_of(line: str, other: str) -> str:
    return line.rstrip("\r\n") + other[len(other.rstrip("\r\n")) :]


def _move(line: _Line, undone: bool) -> list[_Line]:
    """Note that a line was moved. Return it if it is to be restored in its old place."""
    was_displaced, line.displaced = line.displaced, undone
    line.moved = line.moved or (line.tainted and not undone)
    return [line] if undone and not was_displaced else []


def _still_missing(lines: list[_Line]) -> list[_Line]:
    """Return the lines to restore at one place. If all with words are back already, so are the blank ones between."""
    all_back = any(line.returned for line in lines) and not any(has_words(line.clean or "") for line in lines)
    return [line for line in lines if line.displaced] if all_back else lines


def _follow_pieces(
    changes: LineChanges, pairs: dict[int, int], bad: dict[int, _Line], new: dict[int, _Line]
) -> set[int]:
    """Taint the lines that got words of a bad line, and keep the clean lines that gave words to one.

    `bad` has the tainted old lines as they were before the edit. Return the numbers of the clean lines that vanished
    into a bad one.
    """
    pieces = changes.joined_or_split(pairs)
    for new_number, old_number in pieces:
        source, line = bad.get(old_number), new[new_number]
        was_put_right = pairs.get(new_number) in bad
        if source and not (line.tainted or was_put_right) and _words(line.text) != _words(source.clean):
            line.clean = changes.removed[pairs[new_number]] if new_number in pairs else None
            line.bad, line.overlapped = source.bad, True
    absorbed = {old: new[number].bad for number, old in pieces if old not in bad and new[number].tainted}
    for new_number, old_number in pairs.items():
        if old_number in absorbed:
            rest = new[new_number]
            rest.clean, rest.bad, rest.overlapped = changes.removed[old_number], absorbed[old_number], True
    return set(absorbed)


class LineUndo:
    """Takes a text's versions in order, and knows what it would be without the edits that are undone.

    Every line must have a line end. A version costs in proportion to what it changed.
    """

    def __init__(self) -> None:
        self._text = ""
        # The last one stands for the end of the text.
        self._lines = [_Line(None, None)]
        # By text, the bad lines that were removed.
        self._removed_bad: dict[str | None, _Line] = {}
        # By their clean text, the lines that are to be restored.
        self._removed_clean: dict[str | None, list[_Line]] = defaultdict(list)
        # By their clean text, the lines that an undone edit reworded.
        self._replaced: dict[str | None, _Line] = {}
        self.approximate = False

    def add_version(self, text: str, *, undone: bool, anew: bool = False) -> None:
        """Take the next version. `anew` says that the text was deleted in between, so that nothing was reworded."""
        changes = LineChanges.between(self._text, text)
        self._text, self.approximate = text, self.approximate or changes.approximate
        kept = changes.kept()
        pairs = kept if anew else kept | changes.reworded(kept)
        old = {number: self._lines[number] for number in changes.removed}
        bad = {number: replace(line) for number, line in old.items() if line.tainted}
        self._forget_bad_duplicates(line for number, line in changes.added.items() if number not in pairs)
        if not undone:
            self._note_returned_spacing(changes, pairs)
        new = {
            number: self._successor(old[pairs[number]], line, undone) if number in pairs else self._new(line, undone)
            for number, line in changes.added.items()
        }
        absorbed = _follow_pieces(changes, pairs, bad, new) if bad and not (undone or anew) else set()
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
        """Take a version that is the clean text, so that nothing is left to undo."""
        self._removed_bad |= {_words(line.text): line for line in self._lines if line.text and line.clean is None}
        self._text, self._lines = text, [*(_Line(line, line) for line in split_lines(text)), _Line(None, None)]
        self._removed_clean.clear()
        self._replaced.clear()

    def keep(self, numbers: Iterable[int]) -> None:
        """Count these lines of the present text as clean, whoever wrote them. They are numbered from 0."""
        for number in numbers:
            self._lines[number].clean = self._lines[number].text

    def _forget_bad_duplicates(self, added: Iterable[str]) -> None:
        """Let a removed bad line be written again as a clean one, if a clean line has the same text anyway."""
        if again := self._removed_bad.keys() & map(_words, added):
            for key in again.intersection(_words(line.clean) for line in self._lines):
                del self._removed_bad[key]

    def _note_returned_spacing(self, changes: LineChanges, pairs: dict[int, int]) -> None:
        """Do not restore a blank line or a rule where an edit has added just that again."""
        for edit in changes.edits:
            added = [changes.added[number] for number in range(edit.new_start, edit.new_end) if number not in pairs]
            if added and not any(map(has_words, added)):
                returned = Counter(map(_words, added))
                for present in self._lines[edit.old_start : edit.old_end + 1]:
                    for line in present.restored_before:
                        if line.text is None and returned[_words(line.clean)] > 0:
                            returned[_words(line.clean)] -= 1
                            line.clean = None

    def _keep_spacing(self, edit: Edit, surviving: set[int]) -> None:
        """If an edit removes a clean blank line and leaves a bad one beside it, the one that is left is clean."""
        removed = (self._lines[n] for n in range(edit.old_start, edit.old_end) if n not in surviving)
        blanks = sum(_words(line.clean) == "" for line in removed)
        neighbours = (self._lines[n] for n in (edit.old_start - 1, edit.old_end) if n >= 0)
        for line in [line for line in neighbours if line.clean is None and _words(line.text) == ""][:blanks]:
            line.clean = line.text

    def _successor(self, line: _Line, text: str, undone: bool) -> _Line:
        """Give a line its next text."""
        if undone:
            if not line.tainted:
                self._replaced[_words(line.clean)] = line
            line.bad, line.overlapped = text, False
        elif not line.tainted or _words(text) == _words(line.clean):
            line.clean, line.overlapped = text, False
        else:
            line.clean = line.clean and _with_end_of(line.clean, text)
            line.overlapped = _words(text) != _words(line.bad)
        line.text = text
        return line

    def _new(self, text: str, undone: bool) -> _Line:
        """Return the line for a text that an edit added, which may be one that was there before."""
        key = _words(text)
        if not undone and has_words(text) and (removed := self._removed_clean.get(key)):
            earlier: _Line | None = removed.pop(0)
        elif has_words(text) and (bad := self._removed_bad.pop(key, None)):
            # A bad line stays bad when it is removed and written again, as by a restore.
            return _Line(text, None, bad.bad, bad.overlapped)
        elif undone:
            return _Line(text, None, text)
        else:
            earlier = self._replaced.pop(key, None)
        if earlier and earlier.tainted and _words(earlier.clean) == key:
            # The line that an undone edit took away is back, and must not come back twice.
            earlier.clean, earlier.returned = None, True
        return _Line(text, text)

    def _remove(self, line: _Line, undone: bool, anew: bool) -> list[_Line]:
        """Note that a line was removed. Return it if it is to be restored in this place."""
        if line.clean is None:
            self._removed_bad[_words(line.text)] = line
        elif undone or (line.tainted and not anew):
            line.text, line.bad, line.overlapped = None, "" if undone else line.bad, not undone
            self._removed_clean[_words(line.clean)].append(line)
            return [] if line.displaced else [line]
        line.text = line.clean = None
        return []

    def _in_clean_order(self) -> Iterator[tuple[int, _Line]]:
        """Yield each line with its number in the present text, from 1."""
        restored: set[_Line] = set()
        for number, line in enumerate(self._lines, 1):
            for other in _still_missing(line.restored_before):
                if (other.displaced or other.text is None) and other not in restored:
                    restored.add(other)
                    yield number, other
            if not line.displaced:
                yield number, line

    def result(self) -> list[tuple[str | None, str | None]]:
        """Return each line as it is now and as it would be, in the order of the clean text."""
        return [(line.text, line.clean) for _, line in self._in_clean_order()]

    def overlaps(self) -> list[Overlap]:
        """Return the lines in which a later edit is lost with an undone one."""
        return [
            Overlap(number, line.bad, line.text or "", line.clean or "")
            for number, line in self._in_clean_order()
            if line.overlapped and line.tainted and has_words(f"{line.bad}{line.text or ''}")
        ]

    @property
    def keeps_copies(self) -> bool:
        """Whether a line that an undone edit added goes, and a clean line with the same text stays."""
        going = {_words(line.text) for line in self._lines if line.text and line.tainted and has_words(line.text)}
        return any(_words(line.text) in going for line in self._lines if not line.tainted)

    @property
    def removes_moved_lines(self) -> bool:
        return any(line.moved and line.tainted for line in self._lines)
