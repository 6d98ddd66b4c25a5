"""Decides whether two statements repeat or contradict each other."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import NamedTuple

from rapidfuzz.distance import Postfix, Prefix

from memory.text.checks.pairs import vocabulary
from memory.text.checks.pairs.statements import Statement, Topic, size_of, topic_of
from memory.text.checks.pairs.words import Kind, Word, texts_of

DUPLICATE, CONTRADICTION = "duplicate", "contradiction"

_VERBS = texts_of(vocabulary.VERBS)
_CLAUSE_STARTS = texts_of(vocabulary.CLAUSE_STARTS)
_QUALIFIERS = texts_of(vocabulary.QUALIFIERS)
_ROLES = texts_of(vocabulary.ROLES)
_MANY_VALUED = texts_of(vocabulary.MANY_VALUED)
_SETTINGS = texts_of(vocabulary.SETTINGS)
_UNITS = texts_of(vocabulary.UNITS)
_GENERAL_TITLES = topic_of(texts_of(vocabulary.GENERAL_TITLES))
_QUALIFYING_TITLES = topic_of(_QUALIFIERS)
_NEGATING_TITLES = topic_of(texts_of("not anti wrong bad incorrect mistake"))
_COPULAS = texts_of("is : = 是 为 设为")
_ORDERING = texts_of("over than not before after 比")
_BEFORE_A_NAME = _COPULAS | texts_of("use 由 找 给 在 于 向 叫")
# These roles are verbs only in a complete sentence, and not in a phrase such as "Code review".
_ALSO_NOUNS = texts_of("review handle run")
_BOUNDS = texts_of("most least only up maximum minimum than above below over under every 每 最多 最少")
_QUANTITIES = {Kind.NUMBER, Kind.DATE}
_VALUES = {*_QUANTITIES, Kind.NAME, Kind.CODE, Kind.CHOICE, Kind.REFERENCE}
# The fewest words of a duplicate: of a sentence, of a phrase without a verb, and of one sentence among several.
_SHORTEST_DUPLICATE = 2
_SHORTEST_DUPLICATE_PHRASE = 5
_SHORTEST_DUPLICATE_PART = 8
_LEAST_SHARED = 0.78
"""The share of their words that two duplicates must have in common."""


class Verdict(NamedTuple):
    """The kind of finding that two statements make, and the rule that says how they differ."""

    kind: str
    rule: str


@dataclass(frozen=True)
class _Difference:
    """The words of one statement that the other lacks, and the words on either side of them.

    Of "Deploys happen on Tuesdays" and "Deploys happen on Fridays", the first has the difference "Tuesdays".
    """

    words: list[Word]
    before: Sequence[Word]
    after: Sequence[Word]
    is_in_one_place: bool
    """Whether the words stand together, apart from units and one other word."""

    @property
    def kinds(self) -> set[Kind]:
        return {word.kind for word in self.words}

    @property
    def is_first(self) -> bool:
        return all(word.kind == Kind.FILLER for word in self.before)

    @property
    def is_in_subject(self) -> bool:
        """Whether the words come before the statement's verb, and so say what it is about."""
        clause = takewhile(lambda word: word.text not in _CLAUSE_STARTS, self.after)
        return not _has(self.before, _VERBS) and _has(list(clause), _VERBS)


def compare(first: Statement, second: Statement, *, same_file: bool = False) -> Verdict | None:
    """Return how two statements are related, or None if they are neither duplicates nor contradictions."""
    shared = len(first.texts & second.texts)
    if shared * 2 < max(len(first.texts), len(second.texts)) - 1 or not shared:
        return None
    if have_different_subjects(first, second, same_file):
        return None
    ours, theirs = _difference(first, second), _difference(second, first)
    if first.is_negated != second.is_negated:
        if ours.words or theirs.words or _is_counterexample(first, second):
            return None
        if not all(_is_sentence(each) or each.size >= 3 for each in (first, second)):
            return None
        return Verdict(CONTRADICTION, "opposite")
    if not ours.words and not theirs.words and _is_reversed(first, second):
        return Verdict(CONTRADICTION, "opposite")
    if (
        ours.words
        and theirs.words
        and _are_in_same_place(ours, theirs)
        and (rule := _changed_value(first, ours, theirs))
    ):
        # "Never on Monday" and "never on Friday" can both be true.
        is_denied = rule != "number" and any(word.kind == Kind.NEGATION for word in ours.before)
        if is_denied or _are_parallel(first, second, ours, same_file):
            return None
        return Verdict(CONTRADICTION, rule)
    if _is_duplicate(first, second, ours, theirs):
        return Verdict(DUPLICATE, "similar" if ours.words or theirs.words else "same")
    return None


def _is_counterexample(*statements: Statement) -> bool:
    """Return whether a statement stands under a heading such as "Don't", which reverses its meaning."""
    return any(_NEGATING_TITLES & statement.heading for statement in statements)


def _content(words: Sequence[Word]) -> list[Word]:
    """Return the words without the fillers."""
    return [word for word in words if word.kind != Kind.FILLER]


def _has(words: Sequence[Word], texts: frozenset[str]) -> bool:
    return any(word.text in texts for word in words)


def _difference(statement: Statement, other: Statement) -> _Difference:
    """Return the words of `statement` that `other` lacks. Fillers, negations and the order of words don't count."""
    ours, theirs = [word.text for word in statement.content], [word.text for word in other.content]
    start = Prefix.similarity(ours, theirs)
    end = Postfix.similarity(ours[start:], theirs[start:])
    unmatched = Counter(theirs[start : len(theirs) - end])
    extra = []
    for index in range(start, len(ours) - end):
        unmatched[ours[index]] -= 1
        if unmatched[ours[index]] < 0:
            extra.append(index)
    if not extra:
        return _Difference([], statement.words, (), True)
    positions = [i for i, word in enumerate(statement.words) if word.kind not in (Kind.FILLER, Kind.NEGATION)]
    span = statement.content[extra[0] : extra[-1] + 1]
    return _Difference(
        words=[statement.content[index] for index in extra],
        before=statement.words[: positions[extra[0]]],
        after=statement.words[positions[extra[-1]] + 1 :],
        is_in_one_place=sum(word.text not in _UNITS for word in span) <= len(extra) + 1,
    )


def have_different_subjects(first: Statement, second: Statement, same_file: bool) -> bool:
    """Return whether the titles and headings show that two statements are about different things."""
    ours, theirs = first.title | first.heading, second.title | second.heading
    if ours == theirs:
        return False
    if _differ(ours & _QUALIFYING_TITLES, theirs & _QUALIFYING_TITLES) and not first.texts & _QUALIFIERS:
        return True
    if not (_needs_context(first) and _needs_context(second)):
        return False
    if same_file:
        return _are_distinct_topics(first.heading, second.heading)
    return _are_distinct_topics(first.title, second.title)


def _are_distinct_topics(first: Topic, second: Topic) -> bool:
    return _differ(first - _GENERAL_TITLES, second - _GENERAL_TITLES)


def _differ(first: Topic, second: Topic) -> bool:
    """Return whether each topic has a word that the other lacks."""
    return bool(first - second and second - first)


def _needs_context(statement: Statement) -> bool:
    """Return whether a statement leaves its subject to its heading, as "It listens on port 80" and "Owner: Ada" do."""
    return statement.needs_context or (statement.size < 4 and 0 < _label_size(statement) < 2)


def _label_size(statement: Statement) -> float:
    """Return the number of words before the colon of a statement such as "Deploy day: Tuesday", or 0."""
    texts = [word.text for word in statement.words[:8]]
    return size_of(statement.words[: texts.index(":")]) if ":" in texts else 0


def _is_sentence(statement: Statement) -> bool:
    """Return whether a statement says something, rather than naming a thing as an item of a list does."""
    return statement.is_complete or statement.is_negated or _has(statement.words[1:], _VERBS - {":", "="})


def _are_parallel(first: Statement, second: Statement, ours: _Difference, same_file: bool) -> bool:
    """Return whether statements that differ in a value are items of one list, or the same field of two forms."""
    if _label_size(first):
        is_about_file = _label_size(first) < 2 or ours.kinds == {Kind.CODE}
        topics = (first.heading, second.heading) if same_file else (first.title, second.title)
        is_form = same_file or (first.heading and first.heading == second.heading)
        if (is_about_file or is_form) and _are_distinct_topics(*topics):
            return True
    if same_file and first.block == second.block and abs(first.line - second.line) <= 1:
        return not _has(ours.before[-3:], _COPULAS - {":"}) and not (_is_sentence(first) and ours.kinds <= _QUANTITIES)
    return False


def _is_reversed(first: Statement, second: Statement) -> bool:
    """Return whether two things have changed places, as in "tabs over spaces" and "spaces over tabs"."""
    ours, theirs = ([word.text for word in each.words if word.kind != Kind.FILLER] for each in (first, second))
    start, end = Prefix.similarity(ours, theirs), Postfix.similarity(ours, theirs)
    ours, theirs = ours[start : len(ours) - end], theirs[start : len(theirs) - end]
    return any(
        text in _ORDERING and theirs == [*ours[index + 1 :], text, *ours[:index]]
        for index, text in enumerate(ours[1:-1], 1)
    )


def _are_in_same_place(ours: _Difference, theirs: _Difference) -> bool:
    """Return whether the differing words stand in the same place, unless they are quantities, which can move."""
    if ours.kinds & _QUANTITIES:
        return True
    last = [[word.text for word in side.before if word.kind != Kind.FILLER][-1:] for side in (ours, theirs)]
    labelled = [_has(side.before[-1:], frozenset(":=")) for side in (ours, theirs)]
    return last[0] == last[1] and (labelled[0] == labelled[1] or Kind.CODE not in ours.kinds | theirs.kinds)


def _changed_value(statement: Statement, ours: _Difference, theirs: _Difference) -> str | None:
    """Return the kind of value in which two statements disagree, or None if they may both be true."""
    both = (ours, theirs)
    kinds = ours.kinds | theirs.kinds
    if Kind.REFERENCE in kinds or statement.size - size_of(ours.words) < 1:
        return None
    if not all(side.is_in_one_place and size_of(side.words) <= 5 for side in both):
        return None
    if all(side.kinds & _QUANTITIES for side in both):
        if not all(word.kind in _QUANTITIES or word.text in _UNITS for side in both for word in side.words):
            return None
        is_value = (ours.is_first and _has(ours.after[:1], _VERBS)) or _has(ours.before[-2:], _BOUNDS)
        # A number in the subject says which thing is meant, as in "Port 80 is open" and "Port 443 is open".
        if ours.is_in_subject and _has(ours.after[:3], _VERBS) and not is_value:
            return None
        return "date" if Kind.DATE in kinds else "number"
    if kinds & _QUANTITIES or all(_has(side.words, _QUALIFIERS) for side in both):
        return None
    if all(_is_first_name(side) and _fills_a_role(side.after, statement.is_complete) for side in both):
        return "name"
    if any(side.is_first or side.is_in_subject for side in both):
        return None
    # "Ada likes tea" and "Ada likes coffee" can both be true.
    if _has(ours.before[-4:], _MANY_VALUED) and not _has(ours.before, _SETTINGS):
        return None
    if kinds == {Kind.CHOICE} and len({word.text.partition(":")[0] for side in both for word in side.words}) == 1:
        return "choice"
    if not (_is_sentence(statement) or ours.before[-1].kind == theirs.before[-1].kind == Kind.FILLER):
        return None
    if all(_is_name(side) for side in both):
        return "name"
    if all(_is_setting(side) for side in both):
        return "choice"
    return None


def _is_first_name(difference: _Difference) -> bool:
    """Return whether the words may be a name that starts its sentence, where a capital letter proves nothing."""
    is_short = size_of(difference.words) <= 2 and all(word.kind != Kind.PLAIN for word in difference.words[1:])
    return is_short and Kind.CODE not in difference.kinds and size_of(_content(difference.before)) <= 0.5


def _fills_a_role(after: Sequence[Word], is_complete: bool) -> bool:
    """Return whether the words after a name give it a role that only one can have, as "owns billing" does."""
    texts = [word.text for word in after if word.kind != Kind.NAME and (is_complete or word.text not in _ALSO_NOUNS)]
    return bool(_ROLES.intersection(texts[:3])) or texts[:2] in (["is", "the"], ["is", "our"]) or "负责人" in texts


def _is_name(difference: _Difference) -> bool:
    """Return whether the differing words name a person, a place or a thing."""
    if difference.kinds <= {Kind.NAME, Kind.CHOICE}:
        return True
    if difference.kinds <= {Kind.NAME, Kind.CODE}:
        return _has(difference.before[1:], _VERBS) or difference.before[-1].kind == Kind.FILLER
    if not difference.kinds & {Kind.CHARACTER, Kind.CHOICE} or len(difference.words) > 5:
        return False
    # Chinese has no capitals, but a place follows 在, and the value of "X 的 Y" follows 是.
    before, after = ("".join(word.text for word in side) for side in (difference.before, difference.after))
    if after in ("", "工作", "上班") and (before.endswith("在") or (before.endswith("是") and "的" in before)):
        return True
    # Two Chinese names can share their first characters, which then are not part of the difference.
    return any(
        word.text[0] in vocabulary.SURNAMES and _has(difference.before, _BEFORE_A_NAME)
        for word in [*difference.before[-1:], difference.words[0]]
    )


def _is_setting(difference: _Difference) -> bool:
    """Return whether the words are the value of a preference or a default."""
    return (
        size_of(difference.words) <= 2
        and _has(difference.before, _SETTINGS)
        and (_has(difference.before[-2:], _SETTINGS | _COPULAS) or not difference.after)
    )


def _is_duplicate(first: Statement, second: Statement, ours: _Difference, theirs: _Difference) -> bool:
    """Return whether two statements are long and alike enough, and differ in neither a value nor their subject."""
    shortest = _SHORTEST_DUPLICATE if _is_sentence(first) or _is_sentence(second) else _SHORTEST_DUPLICATE_PHRASE
    if first.is_part and second.is_part:
        shortest = _SHORTEST_DUPLICATE_PART
    if min(first.size, second.size) < shortest or (ours.words + theirs.words and first.size + second.size < 6):
        return False
    # "All tests in any folder" is not "any test in all folders".
    extents = [[word.text for word in each.words if word.text in ("all", "any")] for each in (first, second)]
    if len(extents[0]) == len(extents[1]) > 1 and extents[0] != extents[1]:
        return False
    if ours.words and theirs.words:
        both = (ours, theirs)
        if all(side.kinds & _VALUES or _has(side.words, _QUALIFIERS) for side in both):
            return False
        if all(side.is_in_subject or side.is_first for side in both):
            return False
        # What follows "for" is a subject too, as in "the timeout for uploads".
        if all(_has(side.before[-1:], frozenset({"for"})) and side.is_in_one_place for side in both):
            return False
    # "The database" and "the test database" are two things.
    elif _has(ours.words + theirs.words, _QUALIFIERS) and (ours if ours.words else theirs).is_in_subject:
        return False
    differing = size_of(ours.words) + size_of(theirs.words)
    return 1 - differing / (first.size + second.size) >= _LEAST_SHARED
