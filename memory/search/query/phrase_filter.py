"""Keeps the ranked memories that have a query's quoted phrases. The index has no positions, so it reads the texts."""

from collections.abc import Sequence

from memory.core.limits import MIB
from memory.ledger.progress import in_chunks
from memory.search.index.labels import label_of
from memory.search.query.hits import hits_of
from memory.search.query.keywords.keyword_query import KeywordQuery
from memory.search.query.overlay import OverlayPassages
from memory.search.query.ranking import BestPassage
from memory.text.snippets.matching import QueryWords
from memory.text.words.quoted_phrases import has_phrase

MOST_SKIPPED = 2000
"""A search gives up after this many memories that have a phrase's words but not the phrase."""
_MOST_SKIPPED_CHARACTERS = 32 * MIB
_TEXTS_AT_ONCE = 20


def with_phrases(
    matches: list[BestPassage], query: KeywordQuery, own: OverlayPassages, encodings: Sequence[str], *, wanted: int
) -> tuple[list[BestPassage], bool]:
    """Return the first `wanted` matches that have all the phrases, and whether it gave up before it had that many."""
    kept, skipped, skipped_characters = list[BestPassage](), 0, 0
    words = QueryWords(query.text, with_phrases=False)
    for chunk in in_chunks(matches, _TEXTS_AT_ONCE):
        for match, hit in zip(chunk, hits_of(chunk, words, own, encodings), strict=True):
            places = (hit.document.body, label_of(hit.revision.path, hit.document))
            if all(any(has_phrase(text, phrase) for text in places) for phrase in query.phrases):
                kept.append(match)
            else:
                skipped, skipped_characters = skipped + 1, skipped_characters + len(hit.text)
            if len(kept) == wanted:
                return kept, False
            if skipped >= MOST_SKIPPED or skipped_characters >= _MOST_SKIPPED_CHARACTERS:
                return kept, True
    return kept, False
