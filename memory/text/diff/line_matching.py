"""Matches the lines of one version of a text with those of the next, even if they were moved or reworded."""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import product

from memory.text.diff.edits import Edit, changed_part, find_edits, is_approximate
from memory.text.diff.line_similarity import Wording, resemble, similarity

_BONUS_FOR_THE_SAME_PLACE = 0.2
_MOST_COMPARISONS = 40_000
_Numbered = tuple[int, Wording]


def has_words(line: str) -> bool:
    """Return whether a line contains a letter or a digit, unlike a blank line or a horizontal rule."""
    return any(map(str.isalnum, line))


@dataclass(frozen=True)
class LineChanges:
    """The lines that differ between two versions of a text. Lines are numbered from 0 and keep their line ends."""

    edits: list[Edit]
    removed: dict[int, str]
    """The old text's changed lines, by line number."""
    added: dict[int, str]
    """The new text's changed lines, by line number."""
    _wordings: dict[str, Wording] = field(default_factory=dict)

    @classmethod
    def between(cls, old: str, new: str) -> "LineChanges":
        part = changed_part(old, new)
        first = old.count("\n", 0, part.offset)
        edits = [edit.shifted(first, first) for edit in find_edits(part.old, part.new)]
        removed = {n: part.old[n - first] for edit in edits for n in range(edit.old_start, edit.old_end)}
        added = {n: part.new[n - first] for edit in edits for n in range(edit.new_start, edit.new_end)}
        return cls(edits, removed, added)

    @property
    def approximate(self) -> bool:
        return is_approximate(self.edits)

    def kept(self) -> dict[int, int]:
        """Return {new number: old number} for the lines that were only moved, or only got a different line end."""
        pairs: dict[int, int] = {}
        for edit in self.edits:
            pairs |= self._equal_lines(_old_numbers(edit), _new_numbers(edit))
        taken = set(pairs.values())
        # A blank line that is removed in one place and added in another is not the same line.
        old = [number for number, line in self.removed.items() if number not in taken and has_words(line)]
        return pairs | self._equal_lines(old, [number for number in self.added if number not in pairs])

    def _equal_lines(self, old: range | list[int], new: range | list[int]) -> dict[int, int]:
        by_text: dict[str, deque[int]] = defaultdict(deque)
        for number in old:
            by_text[self.removed[number].rstrip("\r\n")].append(number)
        return {number: equal.popleft() for number in new if (equal := by_text.get(self.added[number].rstrip("\r\n")))}

    def reworded(self, kept: dict[int, int]) -> dict[int, int]:
        """Return {new number: old number} for the lines that were reworded, leaving out those in `kept`.

        A line that replaces another in place always counts as reworded. A line in another place must resemble the old
        one.
        """
        taken = set(kept.values())
        old = [[n for n in _old_numbers(e) if n not in taken and has_words(self.removed[n])] for e in self.edits]
        new = [[n for n in _new_numbers(e) if n not in kept and has_words(self.added[n])] for e in self.edits]
        pairs: dict[int, int] = {}
        for _, old_number, new_number in sorted(self._possible_rewordings(old, new)):
            if old_number not in taken and new_number not in pairs:
                pairs[new_number] = old_number
                taken.add(old_number)
        return pairs

    def _possible_rewordings(self, old: list[list[int]], new: list[list[int]]) -> list[tuple[float, int, int]]:
        """Return (negated score, old number, new number) for each possible rewording, given each edit's lines."""
        options: list[tuple[float, int, int]] = []
        for olds, news in zip(old, new, strict=True):
            if len(olds) * len(news) > _MOST_COMPARISONS:
                options += [(0, o, n) for o, n in zip(olds, news, strict=False)]
            else:
                in_place = self._wordings_of(olds, news)
                options += [(-similarity(a, b) - _BONUS_FOR_THE_SAME_PLACE, o, n) for (o, a), (n, b) in in_place]
        if sum(map(len, old)) * sum(map(len, new)) <= _MOST_COMPARISONS:
            # Pairs within one place are among the options already, with a higher score.
            places = {number: place for place, news in enumerate(new) for number in news}
            for place, olds in enumerate(old):
                elsewhere = self._wordings_of(olds, [n for n in places if places[n] != place]) if olds else ()
                options += [(-similarity(a, b), o, n) for (o, a), (n, b) in elsewhere if resemble(a, b)]
        return options

    def _wordings_of(self, olds: list[int], news: list[int]) -> Iterable[tuple[_Numbered, _Numbered]]:
        """Return each pair of an old and a new line, as their numbers and wordings."""
        if not (olds and news):
            return ()
        return product([(o, self._old(o)) for o in olds], [(n, self._new(n)) for n in news])

    def _old(self, number: int) -> Wording:
        return self._wording(self.removed[number])

    def _new(self, number: int) -> Wording:
        return self._wording(self.added[number])

    def _wording(self, line: str) -> Wording:
        if line not in self._wordings:
            self._wordings[line] = Wording.of(line)
        return self._wordings[line]

    def joined_or_split(self, pairs: dict[int, int]) -> list[tuple[int, int]]:
        """Return (new number, old number) for lines between which words moved, as when a paragraph is rewrapped.

        `pairs` maps the new number of each kept or reworded line to its old number.
        """
        successors = {old: new for new, old in pairs.items()}
        lost = {
            o: self._old(o).without(self._new(successors[o])) if o in successors else self._old(o) for o in self.removed
        }
        gained = {n: self._new(n).without(self._old(pairs[n])) if n in pairs else self._new(n) for n in self.added}
        lost, gained = ({number: part for number, part in side.items() if part.words} for side in (lost, gained))

        def moved(old: int, new: int) -> bool:
            if old in successors and new in pairs and len(gained[new].words) == 1:
                # A single word is more likely a changed value that happens to equal another line's old value.
                return False
            return gained[new].is_mostly_in(lost[old]) or (
                old not in successors and lost[old].is_mostly_in(gained[new])
            )

        moves = set()
        for edit in self.edits:
            olds, news = lost.keys() & _old_numbers(edit), gained.keys() & _new_numbers(edit)
            if len(olds) * len(news) <= _MOST_COMPARISONS:
                moves |= {(n, o) for o, n in product(olds, news) if moved(o, n)}
        if len(lost) * len(gained) <= _MOST_COMPARISONS:
            # Between distant lines, a single word is likely to be chance.
            moves |= {
                (n, o) for o, n in product(lost, gained) if len(lost[o].words & gained[n].words) > 1 and moved(o, n)
            }
        return sorted(moves)


def _old_numbers(edit: Edit) -> range:
    return range(edit.old_start, edit.old_end)


def _new_numbers(edit: Edit) -> range:
    return range(edit.new_start, edit.new_end)
