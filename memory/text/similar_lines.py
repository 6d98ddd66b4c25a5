"""Finds the lines of a passage that say nearly the same as a statement, by the words that they share."""

import re

from memory.text.terms import query_terms

_SENTENCE_END = re.compile(r"(?<=[.!?;])\s|[。！？；\n]")
_COMMON_WORDS = frozenset(
    query_terms(
        "about after all also always any been before but can could do does each every had has have he her his how i if "
        "into its may me more must my never no not note now only other our s she should so some t than their them then "
        "there these they up use we what when which who will would you your http https www com md"
    )
)
_LEAST_SHARE, _ENOUGH_TERMS = 0.5, 3


def statements_of(text: str) -> list[frozenset[str]]:
    """Return each sentence's terms, without common words. Headings and short sentences count only as a last resort."""
    lines = text.splitlines()
    sentences = _sentences("\n".join(line for line in lines if not line.startswith("#"))) or _sentences(text)
    return [terms for terms in sentences if len(terms) >= _ENOUGH_TERMS] or sentences


def similar_lines(statements: list[frozenset[str]], passage: str) -> list[str]:
    """Return the passage's lines in which one sentence has at least half of the terms of one of the statements.

    That must be three terms or more, or else all that the statement has.
    """
    needed = [(terms, max(_LEAST_SHARE * len(terms), min(_ENOUGH_TERMS, len(terms)))) for terms in statements]
    return [
        line
        for line in passage.splitlines()
        if any(len(terms & sentence) >= least for sentence in _sentences(line) for terms, least in needed)
    ]


def _sentences(text: str) -> list[frozenset[str]]:
    return [terms for part in _SENTENCE_END.split(text) if (terms := frozenset(query_terms(part)) - _COMMON_WORDS)]
