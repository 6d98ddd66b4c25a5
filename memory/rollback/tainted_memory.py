"""One memory on one line: which of its revisions are bad, and which later ones still hold what those did.

A set of revisions is an integer here, in which bit n stands for the nth revision. So each question takes a few
operations on integers, however long the history is.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import reduce
from operator import and_, or_

from memory.history.line_origins import line_key
from memory.ledger.models import Revision
from memory.operations.undo import is_undelete
from memory.text.diff.line_matching import LineChanges, has_words
from memory.text.merge.undo import Undone, framing_lines

_ALL = -1


def _from(position: int) -> int:
    """Return the set of the revisions at this position and after it."""
    return _ALL << position


def _keys(lines: Iterable[str]) -> Counter[str]:
    return Counter(line_key(line) for line in lines if has_words(line))


class _Presence:
    """In which revisions each line is present. It keeps the lines that came and went, and no whole text."""

    def __init__(self) -> None:
        self.known = 0
        """The revisions whose text could be read."""
        self.changes: dict[int, tuple[set[str], set[str]]] = {}
        """By position, the lines that appeared and those that vanished."""
        self._text, self._counts = "", Counter[str]()
        self._toggles: dict[str, list[int]] = defaultdict(list)

    def add(self, position: int, text: str) -> None:
        changes = LineChanges.between(self._text, text)
        difference = _keys(changes.added.values())
        difference.subtract(_keys(changes.removed.values()))
        appeared = {key for key, change in difference.items() if change > 0 and not self._counts[key]}
        self._counts.update(difference)
        vanished = {key for key, change in difference.items() if change < 0 and not self._counts[key]}
        for key in appeared | vanished:
            self._toggles[key].append(position)
        if not self._text:
            # A later memory at this path may well have the same heading and fields, and nothing else in common.
            framing = framing_lines(text)
            appeared = set(_keys(line for number, line in changes.added.items() if number not in framing)) or appeared
        self._text, self.known, self.changes[position] = text, self.known | 1 << position, (appeared, vanished)

    def holding_edit(self, appeared: set[str], vanished: set[str]) -> int:
        """Return the revisions that have a line which an edit added or, if it added none, lack one that it removed."""
        if appeared:
            return reduce(or_, map(self._holding_line, appeared))
        return ~reduce(and_, map(self._holding_line, vanished), _ALL)

    def _holding_line(self, key: str) -> int:
        holding = 0
        for position in self._toggles.get(key, ()):
            holding ^= _from(position)
        return holding


@dataclass
class TaintedMemory:
    whole: bool = False
    chain: list[Revision] = field(default_factory=list)
    """Oldest first."""
    bad: dict[int, Revision | None] = field(default_factory=dict)
    """The bad revisions' ids, each with the revision that it was derived from, or None for a root."""
    carriers: set[int] = field(default_factory=set)
    """The revisions whose text held something bad."""
    depth: int = 0
    without: dict[int, Undone | None] = field(default_factory=dict)
    """For a merge that joined bad edits with clean ones: its text without the bad. None if a text is erased."""
    _positions: dict[int, int] = field(default_factory=dict)
    _presence: _Presence = field(default_factory=_Presence)
    _merged_edits: dict[int, tuple[set[str], set[str]]] = field(default_factory=dict)
    _live: int = 0
    _rewritten: int = 0
    """The revisions that wrote it from scratch after a delete."""
    _rollbacks: dict[int, Collection[int]] = field(default_factory=dict)
    """By the position of a rollback that edited it, the revisions which that rollback called bad."""
    _carrying: int = 0

    def add_revision(self, revision: Revision, rolled_back: Collection[int] = ()) -> None:
        """Take the revisions oldest first. If a rollback wrote this one, `rolled_back` is what that called bad."""
        position = self._positions[revision.id] = len(self.chain)
        if not revision.deleted:
            self._live |= 1 << position
            self._rewritten |= (position > 0 and self.head.deleted and not is_undelete(self.head, revision)) << position
            if rolled_back:
                self._rollbacks[position] = rolled_back
        self.chain.append(revision)

    def add_text(self, revision: Revision, text: str) -> None:
        """Take the texts oldest first, from just before the first bad revision on. Leave out the erased ones."""
        self._presence.add(self.position(revision), "" if revision.deleted else text)

    def set_bad_part(self, merge: Revision, text: str, without: Undone | None) -> None:
        """Note that only the difference between these two texts is bad in a merged revision."""
        self.without[merge.id] = without
        if without:
            clean, merged = (_keys(side.split("\n")).keys() for side in (without.text, text))
            self._merged_edits[merge.id] = (merged - clean, clean - merged)

    @property
    def clean_parts(self) -> dict[int, str]:
        return {key: without.text for key, without in self.without.items() if without}

    @property
    def head(self) -> Revision:
        return self.chain[-1]

    def position(self, revision: Revision) -> int:
        return self._positions[revision.id]

    def before(self, revision: Revision) -> Revision | None:
        """Return the revision that this one edited, or None if it created the memory or brought it back."""
        position = self.position(revision)
        return self.chain[position - 1] if position and not self.chain[position - 1].deleted else None

    def created(self, revision: Revision) -> bool:
        return not (revision.deleted or self.before(revision) or revision.id in self.without)

    def holds(self, later: Revision, bad: Revision) -> bool:
        """Whether a later revision still holds what a bad one did."""
        return bool(self._holding(bad) >> self.position(later) & 1)

    def was_rolled_back(self, bad: Revision) -> bool:
        """Whether an earlier rollback has edited this memory, and knew that this revision was bad."""
        return any(bad.id in named for named in self._rollbacks.values())

    def returns(self) -> Iterator[tuple[Revision, Revision]]:
        """Yield each delete after which the memory came back, with the revision that brought it back."""
        delete = None
        for revision in self.chain:
            if revision.deleted:
                delete = delete or revision
            elif delete:
                yield delete, revision
                delete = None

    def is_rewrite(self, revision: Revision) -> bool:
        """Whether a revision wrote the memory from scratch after a delete."""
        return bool(self._rewritten >> self.position(revision) & 1)

    def add_carriers(self, bad: Revision) -> Iterator[Revision]:
        """Note that a bad revision and those that still hold it are carriers. Yield the ones that were not yet."""
        fresh = self._holding(bad) & ~self._carrying
        self._carrying |= fresh
        while fresh:
            carrier = self.chain[(fresh & -fresh).bit_length() - 1]
            self.carriers.add(carrier.id)
            yield carrier
            fresh &= fresh - 1

    def _holding(self, bad: Revision) -> int:
        position = self.position(bad)
        later = 0 if bad.deleted else self._live & _from(position)
        edit = self._edit_of(bad)
        if self.whole or edit is None:
            return later
        # A text that was erased can't be cleared.
        holding = 1 << position | self._presence.holding_edit(*edit) | ~self._presence.known
        if self.created(bad):
            # However it is reworded, until it is written from scratch or a rollback cleans it.
            cleaned = sum(1 << at for at, named in self._rollbacks.items() if bad.id in named)
            ends = (self._rewritten | cleaned) & _from(position + 1)
            holding |= (ends & -ends) - 1
        return later & holding

    def _edit_of(self, bad: Revision) -> tuple[set[str], set[str]] | None:
        """Return the lines that a bad revision added and removed, or None if a text is erased."""
        if bad.id in self.without:
            return self._merged_edits[bad.id] if self.without[bad.id] else None
        position, changes = self.position(bad), self._presence.changes
        return changes.get(position) if self.created(bad) or position - 1 in changes else None
