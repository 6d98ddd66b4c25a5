"""Turns a query into the terms and phrases that one tokenizer's index is asked for."""

from dataclasses import dataclass

from memory.text.tokenizer import QueryTerm, Tokenizer
from memory.text.words.quoted_phrases import quoted_phrases, required_terms


@dataclass(frozen=True)
class KeywordQuery:
    text: str
    tokenizer: Tokenizer
    terms: list[QueryTerm]
    phrases: list[str]
    """The parts in quotation marks. A hit must have them all."""
    required: list[QueryTerm]
    """The terms without which a memory can't have the phrases."""

    @classmethod
    def of(cls, query: str, tokenizer: Tokenizer, *, with_phrases: bool) -> "KeywordQuery":
        # Required terms are combined by memory, which only an index with labels records.
        phrases = quoted_phrases(query) if with_phrases and tokenizer.has_labels else []
        # A phrase of stop words has terms only when it stands alone.
        terms = dict.fromkeys(term for text in (query, *phrases) for term in tokenizer.query_terms(text))
        required = dict.fromkeys(term for phrase in phrases for term in required_terms(phrase))
        return cls(query, tokenizer, list(terms), phrases, list(required))

    @property
    def spellings(self) -> list[str]:
        """Every term of the index that matches a term of the query."""
        terms = [*self.terms, *self.required]
        return list(dict.fromkeys(spelling for term in terms for spelling in term.spellings))
