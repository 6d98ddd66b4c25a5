"""Merges three ways, line by line. Changes to the same lines, or insertions at the same place, overlap (conflict)."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from memory.text.diff.edits import Edit, find_edits, split_lines

MARKERS = ("<<<<<<< head", "||||||| base", "=======", ">>>>>>> candidate")


class Overlap(NamedTuple):
    """A merge conflict: lines that both sides changed in different ways."""

    line: int
    """The line of our text at which it starts, from 1."""
    base: str
    ours: str
    theirs: str
    approximate: bool = False
    """A side changed too much to be aligned with the base, so the two may not really touch the same lines."""


@dataclass(frozen=True)
class Merge:
    """The result of a merge: pieces of merged text and conflicts (`Overlap`), in order."""

    pieces: list[str | Overlap]

    @property
    def overlaps(self) -> list[Overlap]:
        return [piece for piece in self.pieces if isinstance(piece, Overlap)]

    @property
    def text(self) -> str:
        """The merged text, with `theirs` taken in each conflict."""
        return "".join(piece.theirs if isinstance(piece, Overlap) else piece for piece in self.pieces)

    @property
    def marked(self) -> str:
        """The merged text, with conflict markers around the three sides of each conflict."""
        return "".join(_marked(piece) if isinstance(piece, Overlap) else piece for piece in self.pieces)


def _marked(overlap: Overlap) -> str:
    sides = [
        side if side.endswith("\n") or not side else f"{side}\n"
        for side in (overlap.ours, overlap.base, overlap.theirs)
    ]
    return "".join(f"{marker}\n{side}" for marker, side in zip(MARKERS, [*sides, ""], strict=True))


def newline_of(*texts: str) -> str:
    """Return the line end, LF or CRLF, of the first text that has one. The default is LF."""
    return next(("\r\n" if "\r\n" in text else "\n" for text in texts if "\n" in text), "\n")


def count_markers(text: str) -> int:
    return sum(line.startswith(("<<<<<<<", "|||||||", ">>>>>>>")) for line in split_lines(text))


def merge(base: str, ours: str, theirs: str) -> Merge:
    # Adding a line to a text that lacks its last line end must not count as a change to the line before.
    ends = [text.endswith("\n") or not text for text in (base, ours, theirs)]
    newline = newline_of(base, ours, theirs)
    whole = [text if ended else text + newline for text, ended in zip((base, ours, theirs), ends, strict=True)]
    pieces = [piece for piece in _pieces(*map(split_lines, whole)) if piece]
    ended = ends[1] if ends[2] == ends[0] else ends[2]
    return Merge(pieces if ended else _without_last_end(pieces, newline))


def without_moved(before: str, added_in: str, now: str, reverted: str) -> str:
    """Return `reverted` without the lines that the edit from `before` to `added_in` added and a later edit moved.

    A merge treats a moved line as a new one, so reverting by a merge leaves it in. `now` is the text before reverting.
    """
    earlier, written, today, left = (
        Counter(map(str.strip, split_lines(text))) for text in (before, added_in, now, reverted)
    )
    surplus = (written - earlier) & (left - earlier)
    kept = []
    for line in reversed(split_lines(reverted)):
        bare = line.strip()
        if surplus[bare] > 0 and left[bare] >= today[bare] and any(map(str.isalnum, bare)):
            surplus[bare] -= 1
        else:
            kept.append(line)
    return "".join(reversed(kept))


def _pieces(base: list[str], ours: list[str], theirs: list[str]) -> Iterator[str | Overlap]:
    sides = (ours, theirs)
    edits = sorted((edit, side) for side, lines in enumerate(sides) for edit in find_edits(base, lines))
    position, shifts = 0, [0, 0]
    for start, end, members in _clusters(edits):
        yield "".join(base[position:start])
        starts = [start + shift for shift in shifts]
        for edit, side in members:
            shifts[side] = edit.new_end - edit.old_end
        old = "".join(base[start:end])
        our, their = ("".join(sides[side][starts[side] : end + shifts[side]]) for side in (0, 1))
        overlap = Overlap(starts[0] + 1, old, our, their, any(edit.approximate for edit, _ in members))
        yield their if our in (old, their) else our if their == old else overlap
        position = end
    yield "".join(base[position:])


def _clusters(edits: list[tuple[Edit, int]]) -> list[tuple[int, int, list[tuple[Edit, int]]]]:
    """Group the edits that overlap, and return (start, end, edits) for each group's range of lines in the base."""
    clusters: list[tuple[int, int, list[tuple[Edit, int]]]] = []
    for edit, side in edits:
        if clusters:
            start, end, members = clusters[-1]
            if edit.old_start < end or start == end == edit.old_start == edit.old_end:
                members.append((edit, side))
                clusters[-1] = (start, max(end, edit.old_end), members)
                continue
        clusters.append((edit.old_start, edit.old_end, [(edit, side)]))
    return clusters


def _without_last_end(pieces: list[str | Overlap], newline: str) -> list[str | Overlap]:
    if not pieces:
        return pieces
    *rest, last = pieces
    if isinstance(last, Overlap):
        return [*rest, last._replace(theirs=last.theirs.removesuffix(newline))]
    return [*rest, last.removesuffix(newline)]


def common_lines(first: bytes, second: bytes) -> bytes:
    """Return the lines that two texts have in common, in their order."""
    # Latin-1 maps each byte to one character, so this works for any encoding.
    lines, other = (split_lines(text.decode("latin-1")) for text in (first, second))
    for edit in reversed(find_edits(lines, other)):
        del lines[edit.old_start : edit.old_end]
    return "".join(lines).encode("latin-1")
