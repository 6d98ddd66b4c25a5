"""Tells which words of a query a text has."""

from collections import defaultdict
from collections.abc import Iterable

from memory.text.tokenizer import CURRENT, QueryTerm
from memory.text.words.quoted_phrases import has_phrase, quoted_phrases


class QueryWords:
    """The words of a query, as the index looks them up."""

    def __init__(self, query: str, *, with_phrases: bool = True) -> None:
        self.query = query
        self.terms = frozenset(CURRENT.query_terms(query))
        self._by_spelling = defaultdict[str, list[QueryTerm]](list)
        for term in self.terms:
            for spelling in term.spellings:
                self._by_spelling[spelling].append(term)
        self.phrases = quoted_phrases(query) if with_phrases else []

    def found_in(self, text: str) -> set[QueryTerm]:
        # No term spans white space, so each distinct word of a long text needs reading only once.
        spellings = self._by_spelling.keys() & CURRENT.index_terms(" ".join(set(text.split())))
        return {term for spelling in spellings for term in self._by_spelling[spelling]}

    def count_phrases(self, text: str) -> int:
        return sum(has_phrase(text, phrase) for phrase in self.phrases)

    def best_of(self, texts: Iterable[str]) -> str:
        """Return the first text with most of the quoted phrases, and then of the words, or "" if there is no text."""
        return max(texts, key=lambda text: (self.count_phrases(text), len(self.found_in(text))), default="")
