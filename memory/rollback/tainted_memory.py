"""Tracks which revisions of one memory on one branch are bad, and which still contain a bad edit (the *carriers*).

A set of revisions is a bit mask here, in which bit n stands for the nth revision. So each question takes a few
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
    """Return the bit mask of the revisions at this position and after it."""
    return _ALL << position


def _keys(lines: Iterable[str]) -> Counter[str]:
    return Counter(line_key(line) for line in lines if has_words(line))


class _Presence:
    """An index of the revisions in which each line is present. It stores only added and removed lines, not texts."""

    def __init__(self) -> None:
        self.known = 0
        """The revisions whose text could be read."""
        self.changes: dict[int, tuple[set[str], set[str]]] = {}
        """Maps a revision's position to the lines that appeared in it and those that vanished."""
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
            # Ignore the heading and the fields, which an unrelated later text at this path may well repeat.
            framing = framing_lines(text)
            appeared = set(_keys(line for number, line in changes.added.items() if number not in framing)) or appeared
        self._text, self.known, self.changes[position] = text, self.known | 1 << position, (appeared, vanished)

    def with_edit(self, appeared: set[str], vanished: set[str]) -> int:
        """Return the bit mask of the revisions that have an `appeared` line or, if none, lack a `vanished` one."""
        if appeared:
            return reduce(or_, map(self._with_line, appeared))
        return ~reduce(and_, map(self._with_line, vanished), _ALL)

    def _with_line(self, key: str) -> int:
        revisions = 0
        for position in self._toggles.get(key, ()):
            revisions ^= _from(position)
        return revisions


@dataclass
class TaintedMemory:
    whole: bool = False
    """Whether the whole memory is bad, and not only some of its edits."""
    chain: list[Revision] = field(default_factory=list)
    """The memory's revisions, oldest first."""
    bad: dict[int, Revision | None] = field(default_factory=dict)
    """The bad revisions' ids, each with the revision that it was derived from, or None for a root."""
    carriers: set[int] = field(default_factory=set)
    """The ids of the revisions whose text contains a bad edit."""
    depth: int = 0
    partial_merges: dict[int, Undone | None] = field(default_factory=dict)
    """For each merge of bad and clean edits, its text without the bad ones, or None if a text was erased."""
    _positions: dict[int, int] = field(default_factory=dict)
    _presence: _Presence = field(default_factory=_Presence)
    _merged_edits: dict[int, tuple[set[str], set[str]]] = field(default_factory=dict)
    _live: int = 0
    _rewritten: int = 0
    """The revisions that wrote the memory from scratch after a delete."""
    _rollbacks: dict[int, Collection[int]] = field(default_factory=dict)
    """Maps the position of each revision that a rollback wrote to the ids that this rollback marked as bad."""
    _carrying: int = 0

    def add_revision(self, revision: Revision, rolled_back: Collection[int] = ()) -> None:
        """Append the next revision, oldest first. For a rollback's revision, pass the ids that it marked as bad."""
        position = self._positions[revision.id] = len(self.chain)
        if not revision.deleted:
            self._live |= 1 << position
            self._rewritten |= (position > 0 and self.head.deleted and not is_undelete(self.head, revision)) << position
            if rolled_back:
                self._rollbacks[position] = rolled_back
        self.chain.append(revision)

    def add_text(self, revision: Revision, text: str) -> None:
        """Add a revision's text. Call it oldest first, from just before the first bad revision, unless erased."""
        self._presence.add(self.position(revision), "" if revision.deleted else text)

    def set_bad_part(self, merge: Revision, text: str, without: Undone | None) -> None:
        """Record that only the difference between `text` and `without` is bad in a merged revision."""
        self.partial_merges[merge.id] = without
        if without:
            clean, merged = (_keys(side.split("\n")).keys() for side in (without.text, text))
            self._merged_edits[merge.id] = (merged - clean, clean - merged)

    @property
    def clean_parts(self) -> dict[int, str]:
        return {key: without.text for key, without in self.partial_merges.items() if without}

    @property
    def head(self) -> Revision:
        return self.chain[-1]

    def position(self, revision: Revision) -> int:
        return self._positions[revision.id]

    def before(self, revision: Revision) -> Revision | None:
        """Return the revision that `revision` edited, or None if it created the memory or brought it back."""
        position = self.position(revision)
        return self.chain[position - 1] if position and not self.chain[position - 1].deleted else None

    def created(self, revision: Revision) -> bool:
        return not (revision.deleted or self.before(revision) or revision.id in self.partial_merges)

    def carries(self, later: Revision, bad: Revision) -> bool:
        """Return whether a later revision still contains a bad revision's edit."""
        return bool(self._carriers_of(bad) >> self.position(later) & 1)

    def was_rolled_back(self, bad: Revision) -> bool:
        """Return whether an earlier rollback marked this revision as bad, and edited this memory."""
        return any(bad.id in ids for ids in self._rollbacks.values())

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
        """Return whether a revision wrote the memory from scratch after a delete."""
        return bool(self._rewritten >> self.position(revision) & 1)

    def add_carriers(self, bad: Revision) -> Iterator[Revision]:
        """Add a bad revision, and those that still contain its edit, to `carriers`. Yield the ones that are new."""
        fresh = self._carriers_of(bad) & ~self._carrying
        self._carrying |= fresh
        while fresh:
            carrier = self.chain[(fresh & -fresh).bit_length() - 1]
            self.carriers.add(carrier.id)
            yield carrier
            fresh &= fresh - 1

    def _carriers_of(self, bad: Revision) -> int:
        """Return the bit mask of the live revisions that contain a bad revision's edit."""
        position = self.position(bad)
        later = 0 if bad.deleted else self._live & _from(position)
        edit = self._edit_of(bad)
        if self.whole or edit is None:
            return later
        # An erased text can't be checked, so it counts as a carrier.
        revisions = 1 << position | self._presence.with_edit(*edit) | ~self._presence.known
        if self.created(bad):
            # A memory that a bad revision created stays bad through any edit, until a rewrite or a rollback cleans it.
            cleaned = sum(1 << at for at, ids in self._rollbacks.items() if bad.id in ids)
            ends = (self._rewritten | cleaned) & _from(position + 1)
            revisions |= (ends & -ends) - 1
        return later & revisions

    def _edit_of(self, bad: Revision) -> tuple[set[str], set[str]] | None:
        """Return the lines that a bad revision added and removed, or None if a text is erased."""
        if bad.id in self.partial_merges:
            return self._merged_edits[bad.id] if self.partial_merges[bad.id] else None
        position, changes = self.position(bad), self._presence.changes
        return changes.get(position) if self.created(bad) or position - 1 in changes else None
