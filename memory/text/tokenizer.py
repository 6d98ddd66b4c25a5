"""The versions of the rules that turn a memory into passages and terms. An index records which version built it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from memory.text.passages import split_passages
from memory.text.words import version_1
from memory.text.words.search_terms import QueryTerm, index_terms, search_terms

__all__ = ["CURRENT", "TOKENIZERS", "VERSION_1", "QueryTerm", "Tokenizer"]


@dataclass(frozen=True)
class Tokenizer:
    version: int
    split_passages: Callable[[str], list[str]]
    index_terms: Callable[[str], list[str]]
    """Returns a text's terms, with repeats. No term spans white space or depends on the words around it."""
    query_terms: Callable[[str], list[QueryTerm]]

    @property
    def has_labels(self) -> bool:
        """Whether its index has paths and field values, and knows the memory of each passage that has a term."""
        return self.version > 1


VERSION_1 = Tokenizer(
    1,
    partial(split_passages, headings_in_code=True),
    version_1.text_terms,
    lambda query: [*map(QueryTerm, version_1.query_terms(query))],
)
CURRENT = Tokenizer(2, split_passages, index_terms, search_terms)
TOKENIZERS = {tokenizer.version: tokenizer for tokenizer in (VERSION_1, CURRENT)}
