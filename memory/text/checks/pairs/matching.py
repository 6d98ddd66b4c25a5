"""Chooses which of a memory's duplicates and contradictions to report."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from memory.text.checks.pairs.compare import CONTRADICTION, DUPLICATE, Verdict, compare, have_different_subjects
from memory.text.checks.pairs.statements import Statement, are_loaded_together

MOST_COPIES = 4
"""A statement that is in more places than this is boilerplate."""
MOST_VALUES = 2
"""A statement that occurs with more values than this is a template."""
MOST_DUPLICATES_OF_A_FILE = 3
"""How many duplicates are reported between two files. One of them may be a copy of the other."""
_SHORTEST_CLOSE_STATEMENT = 3


@dataclass(frozen=True, eq=False)
class Located:
    """A statement together with its memory and its age."""

    memory: int
    revision: int
    version: int
    """The version from which the memory has contained the statement."""
    owners: Sequence[int]
    """The `owners_of` the memory's path."""
    statement: Statement

    @property
    def age(self) -> tuple[int, int, int]:
        """A key that sorts older statements first."""
        return self.version, self.memory, self.statement.line


@dataclass(frozen=True)
class Pair:
    """Two statements to report as a duplicate or a contradiction."""

    kind: str
    rule: str
    newer: Located
    older: Located

    @property
    def lines(self) -> tuple[int, int, int]:
        return self.newer.statement.line, self.older.memory, self.older.statement.line


Match = tuple[Located, Verdict]
"""Another statement, and how it is related to the one that was looked up."""


def find_matches(subject: Located, candidates: Iterable[Located]) -> list[Match]:
    """Return the candidates that repeat or contradict a statement, oldest first."""
    matches = []
    for other in candidates:
        same_file = other.memory == subject.memory
        if same_file and other.statement.line == subject.statement.line:
            continue
        if not are_loaded_together(subject.owners, other.owners):
            continue
        # The order is fixed, so that both statements get the same verdict.
        older, newer = (other, subject) if other.age < subject.age else (subject, other)
        if verdict := compare(newer.statement, older.statement, same_file=same_file):
            matches.append((other, verdict))
    return sorted(matches, key=lambda match: (match[0].age, -match[0].statement.size))


def find_closest(subject: Located, candidates: Iterable[Located]) -> Located | None:
    """Return the oldest of the close candidates that have the most words in common with a statement, or None."""
    close = sorted((other for other in candidates if _are_close(subject, other)), key=lambda other: other.age)
    return max(close, key=lambda other: len(subject.statement.texts & other.statement.texts), default=None)


def _are_close(subject: Located, other: Located) -> bool:
    """Return whether two whole statements may have one subject, and share half of the words of the shorter."""
    ours, theirs, same_file = subject.statement, other.statement, subject.memory == other.memory
    if ours.is_part or theirs.is_part or (same_file and ours.block == theirs.block):
        return False
    return (
        min(ours.size, theirs.size) >= _SHORTEST_CLOSE_STATEMENT
        and 2 * len(ours.texts & theirs.texts) >= min(len(ours.texts), len(theirs.texts))
        and [word.text for word in ours.words] != [word.text for word in theirs.words]
        and are_loaded_together(subject.owners, other.owners)
        and not have_different_subjects(ours, theirs, same_file)
    )


def choose_pairs(matched: Sequence[tuple[Located, Sequence[Match]]]) -> list[Pair]:
    """Return the pairs to report on one memory, given each of its statements with its matches.

    A pair is reported on its newer statement, and a line has at most one pair of each kind.
    """
    pairs: dict[tuple[int, str], Pair] = {}
    # A whole line comes before its sentences, in whatever order they were given.
    ordered = sorted(matched, key=lambda item: (-item[0].statement.size, item[0].statement.words))
    for subject, matches in ordered:
        for other, verdict in () if is_boilerplate(matches) else matches:
            if other.age < subject.age:
                pairs.setdefault((subject.statement.line, verdict.kind), Pair(*verdict, subject, other))
    chosen = [pair for pair in pairs.values() if pair.kind == CONTRADICTION]
    contradicting = {pair.lines for pair in chosen}
    duplicates = [pair for pair in pairs.values() if pair.lines not in contradicting]
    duplicates.sort(key=lambda pair: (pair.older.memory, -pair.newer.statement.size, pair.newer.statement.line))
    for _, of_one_file in groupby(duplicates, key=lambda pair: pair.older.memory):
        chosen += list(of_one_file)[:MOST_DUPLICATES_OF_A_FILE]
    return sorted(chosen, key=lambda pair: (pair.newer.statement.line, pair.kind))


def is_boilerplate(matches: Sequence[Match]) -> bool:
    """Return whether a statement with these matches has so many copies or values that it comes from a template."""
    places = {(verdict.kind, other.memory, other.statement.line) for other, verdict in matches}
    counts = Counter(kind for kind, _, _ in places)
    # A line and one of its sentences can both match, and count as one.
    values = {
        (other.memory, other.statement.line): other.statement.texts
        for other, verdict in matches
        if verdict.kind == CONTRADICTION
    }
    return counts[DUPLICATE] >= MOST_COPIES or len(set(values.values())) >= MOST_VALUES
