"""Searches the present of many stores at once."""

from collections.abc import Sequence
from dataclasses import dataclass

from memory.access.roles import Caller
from memory.core.errors import Damaged, NotFound, Unavailable
from memory.ledger.models import Ref
from memory.search.index.queries import count_unindexed
from memory.search.query.modes import SearchMode
from memory.search.query.search import Results, check_query, search

_MOST_UNINDEXED = 5000


@dataclass(frozen=True)
class ResultsByStore:
    stores: list[Results]
    """The stores that have a match, best first."""
    skipped: list[str]
    """The names of the stores that could not be searched."""


def search_stores(readable: Sequence[tuple[Ref, Caller]], query: str, *, hits_a_store: int) -> ResultsByStore:
    """Return each store's best memories for the query's words.

    A store's scores depend on its other memories. So the stores are ordered by how many of the words their best
    hit has in its path and its snippet, and only then by score.
    """
    check_query(query)
    matched, skipped = [], []
    for ref, caller in readable:
        # A search first indexes what is missing, and one new store must not hold up all the others.
        if count_unindexed(ref, most=_MOST_UNINDEXED + 1) > _MOST_UNINDEXED:
            skipped.append(ref.store.name)
            continue
        try:
            results = search(ref, query, by=caller, mode=SearchMode.WORDS, limit=hits_a_store)
        except (Damaged, NotFound, Unavailable):
            skipped.append(ref.store.name)
        else:
            matched += [results] if results.hits else []

    def rank(results: Results) -> tuple[int, float]:
        return max((len(hit.words.found_in(f"{hit.revision.path}\n{hit.snippet}")), hit.score) for hit in results.hits)

    return ResultsByStore(sorted(matched, key=rank, reverse=True), skipped)
