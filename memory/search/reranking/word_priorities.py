"""Chooses the words of a query and of a hit that the reranker should read first, since it seldom has time for all."""

import re
from itertools import islice
from pathlib import PurePosixPath
from typing import NamedTuple

from memory.text.snippets.matching import QueryWords
from memory.text.tokenizer import CURRENT, QueryTerm
from memory.text.words.search_terms import STOP_WORDS

# Markup is left out, because each mark costs a token. In a script without spaces, a "word" is up to a short clause.
_WORD = re.compile(r"""[^\s*`|_\[\](){}<>"=，。！？；：、（）“”《》]{1,20}""")
_MOST_WORDS = 120
_FILLERS = STOP_WORDS | {"what", "which", "how", "do", "does", "did", "we", "our", "has", "have", "had", "been", "its"}
# The priorities of a word that matches the query, and of one that is a filler or a repeat.
_MATCH, _FILLER = 10, -1
# Any other word gets a priority from each match, which shrinks by this factor with each word of distance.
_NEARNESS = 0.6


class Word(NamedTuple):
    text: str
    priority: float
    """If not all words fit, those with the lowest priority are left out."""


def words_of_query(query: str) -> list[Word]:
    """Return the query's words. Short words say the least, so they are the first to be left out."""
    return [Word(word, _FILLER if word.lower() in _FILLERS else len(word)) for word in _split(query)]


def words_of_hit(query: QueryWords, path: str, passage: str) -> list[Word]:
    """Return the words of the file's name and of the passage. Matches rank first, then the words nearest to them."""
    words = _split(PurePosixPath(path).stem.replace("-", " ")) + _split(passage)
    priorities, matches = dict[int, float](), list[int]()
    seen_words, seen_terms = set(_FILLERS), set[QueryTerm]()
    terms = {spelling: term for term in query.terms for spelling in term.spellings}
    for index, word in enumerate(words):
        matched = {terms[spelling] for spelling in CURRENT.index_terms(word) if spelling in terms}
        if word.lower() in seen_words:
            priorities[index] = _FILLER
        elif matched - seen_terms:
            priorities[index] = _MATCH + len(matched)
            matches.append(index)
        seen_words.add(word.lower())
        seen_terms |= matched
    return [
        Word(word, priorities.get(index) or sum(_NEARNESS ** abs(index - match) for match in matches))
        for index, word in enumerate(words)
    ]


def _split(text: str) -> list[str]:
    words = (match[0].strip(".,:;?!'/\\-").lstrip("#+") for match in _WORD.finditer(text))
    return list(islice(filter(None, words), _MOST_WORDS))
