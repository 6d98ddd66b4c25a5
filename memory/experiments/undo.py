"""Takes added lines out of a later text, and puts removed ones back, leaving all its other bytes as they are."""

from collections.abc import Sequence
from contextlib import suppress

from memory.experiments.lines import BYTE_ORDER_MARK, ReadLine, lines_of
from memory.experiments.models import Change
from memory.text.diff.edits import find_edits, split_lines
from memory.text.encoding import decode


class EditableText:
    """A text whose lines can be removed and inserted. It raises UnicodeError if it can't keep the encoding."""

    def __init__(self, data: bytes, encodings: Sequence[str]) -> None:
        text, self._encoding = _decoded_without_loss(data, encodings)
        self._mark = BYTE_ORDER_MARK if text.startswith(BYTE_ORDER_MARK) else ""
        self._ending = "\r\n" if 2 * text.count("\r\n") > text.count("\n") else "\n"
        self._lacks_last_ending = bool(text) and not text.endswith("\n")
        stored = split_lines(text.removeprefix(self._mark) + self._ending * self._lacks_last_ending)
        # Each line as it is compared, and as it is stored.
        self._lines = list(zip(lines_of(data, encodings), stored, strict=True))

    @property
    def is_empty(self) -> bool:
        return not self._lines

    def clear(self) -> None:
        self._lines = []

    def encoded(self) -> bytes:
        text = "".join(stored for _, stored in self._lines)
        text = text.removesuffix("\n").removesuffix("\r") if self._lacks_last_ending else text
        return (self._mark + text).encode(self._encoding, "surrogateescape")

    def undo(self, read: ReadLine) -> bool:
        """Undo the line's change, unless the text has the line as often as the good version. Return whether it did."""
        line, text, current = read.line, read.text or "", [compared for compared, _ in self._lines]
        copies = [index for index, other in enumerate(current) if other == text]
        context, index_then = read.context or [], (line.number or 1) - 1
        place = _place_in(current, context, index_then)
        if line.change == Change.REMOVED:
            if missing := len(copies) < line.good_copies:
                self._lines.insert(place, (text, text + self._ending))
            return missing
        if len(copies) <= line.good_copies:
            return False
        if not any(map(str.isalnum, text)):
            # A blank line or a rule elsewhere has nothing to do with this one.
            is_in_place = _neighbours(current, place) & _neighbours(context, index_then)
            copies = [place] if place in copies and is_in_place else []
        elif line.good_copies:
            copies = [min(copies, key=lambda index: abs(index - place))]
        for index in reversed(copies):
            del self._lines[index]
        return bool(copies)


def _neighbours(lines: Sequence[str], index: int) -> set[tuple[int, str | None]]:
    """Return the lines before and after an index, each with its side. Beyond the text's ends, a line is None."""
    return {(side, lines[index + side] if 0 <= index + side < len(lines) else None) for side in (-1, 1)}


def _place_in(new: Sequence[str], old: Sequence[str], index: int) -> int:
    """Return the index in `new` that corresponds to an index in `old`."""
    shift = 0
    for edit in find_edits(old, new):
        if index < edit.old_start:
            break
        if index < edit.old_end:
            return min(edit.new_start + index - edit.old_start, edit.new_end)
        shift = edit.new_end - edit.old_end
    return index + shift


def _decoded_without_loss(data: bytes, encodings: Sequence[str]) -> tuple[str, str]:
    """Return the text, and an encoding that turns it back into the very same bytes."""
    detected = decode(data, encodings).encoding.partition(" ")[0]
    # The plain names of UTF-16 and UTF-32 write little-endian.
    for encoding in (detected, f"{detected}-be"):
        with suppress(LookupError, UnicodeError):
            if (text := data.decode(encoding, "surrogateescape")).encode(encoding, "surrogateescape") == data:
                return text, encoding
    raise UnicodeError(detected)
