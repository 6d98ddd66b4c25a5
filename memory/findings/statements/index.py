"""Keeps the statements of main's current texts in buckets of bounded size, so that similar ones can be looked up.

Each blocking key names one bucket for the whole store. When that is full, a statement goes into a second bucket of its
own person or project, and when that is full too, it is left out for this key. So a statement is compared with a bounded
number of others, however large or repetitive the store is.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import Any

from memory.findings.statements import queries
from memory.ledger.models import Store
from memory.text.checks.pairs.matching import Located, Match, find_matches
from memory.text.checks.pairs.statements import Statement, blocking_keys
from memory.text.checks.pairs.words import Kind, Word

BUCKET_SIZE = 6
_KINDS = {kind.value: kind for kind in Kind}


class Buckets:
    """The buckets in which some statements belong, loaded from the index."""

    def __init__(self, store: Store, statements: Iterable[Located]) -> None:
        self._store = store
        self._keys = {located: self._keys_of(located) for located in statements}
        wanted = {key for choices in self._keys.values() for keys in choices for key in keys}
        self._members: dict[int, list[Located]] = defaultdict(list)
        for row in queries.in_buckets(store.id, wanted):
            located = _from_row(row)
            for key in wanted.intersection(row[-1]):
                self._members[key].append(located)

    def _keys_of(self, located: Located) -> list[list[int]]:
        """Return the buckets for each blocking key: the whole store's, the shared memories', and one for each owner.

        The last is the statement's own second bucket.
        """
        salts = [0, -1, *located.owners]
        return [[key ^ self._store.id ^ salt for salt in salts] for key in blocking_keys(located.statement)]

    def add(self, statements: Iterable[Located]) -> None:
        """Store some of the statements for which the buckets were loaded."""
        rows = []
        for located in statements:
            joined = []
            for common, *_, own in self._keys[located]:
                key = common if len(self._members[common]) < BUCKET_SIZE else own
                if len(self._members[key]) < BUCKET_SIZE:
                    self._members[key].append(located)
                    joined.append(key)
            rows.append(_to_row(located, joined))
        queries.insert(self._store.id, rows)

    def candidates_for(self, located: Located) -> set[Located]:
        return {other for keys in self._keys[located] for key in keys for other in self._members.get(key, ())}

    def matches_of(self, located: Located) -> list[Match]:
        return find_matches(located, self.candidates_for(located))


def statements_of(memory_ids: Collection[int]) -> list[Located]:
    return [_from_row(row) for row in queries.of_memories(memory_ids)]


def statements_after(store: Store, statement_id: int, most: int) -> dict[int, Located]:
    """Return by id the statements that were indexed next. An edit indexes all statements of its memory again."""
    return {row[0]: _from_row(row[1:]) for row in queries.after(store.id, statement_id, most)}


def remove_statements(memory_ids: Collection[int]) -> list[Located]:
    """Remove the statements of these memories from the index, and return them."""
    return [_from_row(row) for row in queries.delete_of_memories(memory_ids)]


def _to_row(located: Located, keys: list[int]) -> Sequence[Any]:
    statement = located.statement
    return (
        *(located.memory, located.revision, located.version, located.owners),
        statement.line,
        " ".join(word.kind + word.text for word in statement.words),
        sorted(statement.title),
        sorted(statement.heading),
        *(statement.block, statement.is_complete, statement.is_part, statement.needs_context),
        keys,
    )


def _from_row(row: Sequence[Any]) -> Located:
    memory, revision, version, owners, line, words, title, heading, *layout, _ = row
    parsed = tuple(map(_word, words.split(" ")))
    statement = Statement(line, parsed, frozenset(title), frozenset(heading), *layout)
    return Located(memory, revision, version, owners, statement)


@lru_cache(maxsize=65_536)
def _word(stored: str) -> Word:
    return Word(_KINDS[stored[0]], stored[1:])
