"""The versions of the rules that turn a memory into passages and terms. An index records which version built it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from memory.text import terms, terms_version_1
from memory.text.passages import split_passages


class QueryTerm(NamedTuple):
    """One word of a query, with the terms of the index that match it."""

    exact: str
    variants: tuple[str, ...] = ()
    """The terms that match it only after folding, such as without accents. They count for less."""


@dataclass(frozen=True)
class Tokenizer:
    version: int
    split_passages: Callable[[str], list[str]]
    index_terms: Callable[[str], list[str]]
    """Returns a text's terms, with repeats. No term spans white space or depends on the words around it."""
    query_terms: Callable[[str], list[QueryTerm]]


VERSION_1 = Tokenizer(
    1, split_passages, terms_version_1.text_terms, lambda query: [*map(QueryTerm, terms_version_1.query_terms(query))]
)
CURRENT = Tokenizer(2, split_passages, terms.text_terms, lambda query: [*map(QueryTerm, terms.query_terms(query))])
TOKENIZERS = {tokenizer.version: tokenizer for tokenizer in (VERSION_1, CURRENT)}
