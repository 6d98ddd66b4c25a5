"""Turns text into plain terms for comparing one text with another, and highlights what a search matches.

Plain terms are whole words, folded and stemmed. The keyword index has more: see `memory/text/words/search_terms.py`.
"""

from itertools import groupby

from memory.text.words.characters import fold, normalize
from memory.text.words.graphemes import split_graphemes
from memory.text.words.search_terms import STOP_WORDS, exact_and_folded, matching_spans, pairs_of, search_terms, stem
from memory.text.words.splitting import ASCII_WORD, WORD_OR_RUN, clusters_of

# Han, kana and Hangul, for the patterns of `re` that compare these scripts by character.
CJK = "\u3005\u3007\u3040-\u30fa\u30fc-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U000323af"


def text_terms(text: str) -> list[str]:
    """Return a text's terms, with repeats: word stems, and for scripts without spaces each cluster and each pair."""
    if text.isascii():
        return list(map(stem, ASCII_WORD.findall(text.lower())))
    terms = []
    for word, run in WORD_OR_RUN.findall(normalize(text)):
        if word:
            terms.append(exact_and_folded(word)[1])
        else:
            clusters = clusters_of(fold(run))
            terms += clusters + pairs_of(clusters)
    return terms


def query_terms(query: str) -> list[str]:
    """Return the distinct terms to look for among the `text_terms` of another text.

    Lone clusters and stop words such as "the" say little, so they are used only where there is nothing else.
    """
    if query.isascii():
        terms = text_terms(query)
    else:
        terms = []
        for word, run in WORD_OR_RUN.findall(normalize(query)):
            terms += [exact_and_folded(word)[1]] if word else pairs_of(clusters_of(fold(run))) or [fold(run)]
    return list(dict.fromkeys([term for term in terms if term not in STOP_WORDS] or terms))


def mark_matches(text: str, query: str) -> list[tuple[str, bool]]:
    """Split `text` into (piece, whether a search for the query matches it), never within a grapheme cluster."""
    graphemes = split_graphemes(text)
    normalized = list(map(normalize, graphemes))
    # For each character of the normalized text, the number of the grapheme cluster that it came from.
    origins = [number for number, characters in enumerate(normalized) for _ in characters]
    hits: set[int] = set()
    for start, end in matching_spans("".join(normalized), search_terms(query)):
        hits.update(range(origins[start], origins[end - 1] + 1))
    runs = groupby(enumerate(graphemes), key=lambda item: item[0] in hits)
    return [("".join(grapheme for _, grapheme in run), hit) for hit, run in runs]
