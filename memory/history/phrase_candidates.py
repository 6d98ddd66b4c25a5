"""Rules out the revisions that can't contain a phrase, so that only the others have to be loaded and searched.

It reads the stored texts, and no index. Forgetting does not use it.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from django.db.models import QuerySet

from memory.history import queries
from memory.ledger.models import Revision
from memory.text.encoding import sha256
from memory.text.phrases.finder import Phrase
from memory.text.phrases.sieve import Sieve

# The first chunks are small, because a common phrase soon fills a page.
_FIRST_CHUNK, _GROWTH = 250, 4
_TEXTS_AT_ONCE = 50
_RULED_OUT_FOR_ONE_SEARCHED = 12
"""About how many revisions can be ruled out in the time that it takes to search one."""


class Candidates(NamedTuple):
    """The result for one chunk of revisions. A key is a value of the field by which the revisions are ordered."""

    keys: list[Any]
    """The key of each revision that may contain the phrase or may be unreadable, in order."""
    last: Any
    """The chunk's last key, or None if it is certain that no revision follows."""


def find_candidates(
    revisions: QuerySet[Revision], field: str, phrase: Phrase, *, after: object, budget: int
) -> Iterator[Candidates]:
    """Yield the candidates among the revisions whose `field` is above `after`, one chunk at a time.

    Revisions with the same key are in the same chunk. It stops early once ruling out revisions and searching the
    candidates has cost as much as searching `budget` revisions would.
    """
    sieve, size, work = Sieve(phrase), min(_FIRST_CHUNK, budget), 0.0
    while after is not None and work < budget:
        keys, count = [], 0
        with queries.stream_full_texts(revisions.filter(**{f"{field}__gt": after}), field, size) as rows:
            while group := list(islice(rows, _TEXTS_AT_ONCE)):
                passing = sieve.passing([text or b"" for _, _, text in group])
                keys += [
                    key
                    for index, (key, digest, text) in enumerate(group)
                    if index in passing or text is None or sha256(text) != digest
                ]
                after, count = group[-1][0], count + len(group)
        if count < size:
            after = None
        yield Candidates(keys, after)
        size, work = min(size * _GROWTH, budget), work + len(keys) + count / _RULED_OUT_FOR_ONE_SEARCHED
