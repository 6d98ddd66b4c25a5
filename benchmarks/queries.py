"""The quality benchmark's queries. They follow from the histories and the seed alone."""

import random
import re
from itertools import pairwise
from typing import NamedTuple

SEED = 20261225
PAST_VERSIONS, QUERIES_A_VERSION, FRAGMENTS = 10, 30, 300
# Not imported from the tokenizer, so that a change to it leaves the queries as they are.
_CJK = "\u3005\u3007\u3040-\u30fa\u30fc-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U000323af"
_WORD = re.compile(f"[{_CJK}]{{1,2}}|[^\\W_{_CJK}]{{2,}}")
_FRAGMENT_WORDS = 8


class Query(NamedTuple):
    text: str
    batch: int
    """The index of the batch after which it is asked."""
    path: str
    """Where it was taken from."""


def past_batches(states):
    return [len(states) * step // (PAST_VERSIONS + 1) for step in range(1, PAST_VERSIONS + 1)]


def general_queries(states, seed=SEED):
    """At each past version: headings, stretches of a line and loose keywords, from the files of that time."""
    chance, queries = random.Random(seed), []
    for batch in past_batches(states):
        found = {}
        while len(found) < QUERIES_A_VERSION:
            path = chance.choice(sorted(states[batch]))
            kind = (_heading, _fragment, _keywords)[len(found) % 3]
            if text := kind(states[batch][path].splitlines(), chance):
                found[text] = Query(text, batch, path)
        queries += found.values()
    return queries


def overwritten_fragments(states, seed=SEED):
    """Stretches of lines that the next batch overwrote. One file held each, and none holds it at the end."""
    chance, found = random.Random(seed), {}
    final = "\n".join(states[-1].values())
    edits = [
        (batch, path, lost)
        for batch, (before, after) in enumerate(pairwise(states))
        for path, text in sorted(before.items())
        if after.get(path, text) != text and (lost := sorted(set(text.splitlines()) - set(after[path].splitlines())))
    ]
    for _ in range(50 * FRAGMENTS):
        batch, path, lost = chance.choice(edits)
        text = _fragment(lost, chance)
        if text and text not in final and sum(text in other for other in states[batch].values()) == 1:
            found.setdefault(text, Query(text, batch, path))
        if len(found) == FRAGMENTS:
            break
    return list(found.values())


def _heading(lines, chance):
    headings = [line.lstrip("# ").strip() for line in lines if re.match("#{1,6} ", line) and _WORD.search(line)]
    return chance.choice(headings) if headings else None


def _fragment(lines, chance):
    words = _words_of_a_long_line(lines, chance)
    if not words:
        return None
    first = chance.randrange(len(words) - _FRAGMENT_WORDS + 1)
    return words[0].string[words[first].start() : words[first + _FRAGMENT_WORDS - 1].end()]


def _keywords(lines, chance):
    words = _words_of_a_long_line(lines, chance)
    return " ".join(word.group() for word in chance.sample(words, 3)) if words else None


def _words_of_a_long_line(lines, chance):
    long = [words for line in lines if "\0" not in line and len(words := list(_WORD.finditer(line))) >= _FRAGMENT_WORDS]
    return chance.choice(long) if long else None
