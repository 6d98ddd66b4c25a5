"""Builds the hits that a search returns. All that they show comes from the text at the view's version."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from memory.ledger.read.content import intact_texts, texts_of
from memory.ledger.read.overlay import Entry
from memory.search.index.labels import is_label
from memory.search.query import queries
from memory.search.query.overlay import OverlayPassages
from memory.search.query.ranking import BestPassage
from memory.text.format.fields import Document, read_document
from memory.text.snippets.excerpt import Excerpt, excerpt_of
from memory.text.snippets.matching import QueryWords
from memory.text.snippets.outline import as_in_passages
from memory.text.terms import text_terms
from memory.text.tokenizer import CURRENT

# This much of a text is enough to find its first passage, since a boundary depends only on the text near it.
_CHARACTERS_FOR_FIRST_PASSAGE = 5000


@dataclass(frozen=True)
class Hit:
    """A memory that a search found. Its readable forms are computed when they are first used."""

    revision: Entry
    score: float
    passage: str
    """The part of the text that matched, as the Markdown that it was written in."""
    document: Document = field(repr=False)
    words: QueryWords = field(repr=False, compare=False)

    @property
    def text(self) -> str:
        return self.document.text

    @property
    def headings(self) -> list[str]:
        """The headings above the passage, outermost first, as plain text."""
        return self.excerpt.headings

    @property
    def snippet(self) -> str:
        """The nearest heading on a line of its own, and then the passage, as plain text."""
        return self.excerpt.snippet

    @cached_property
    def excerpt(self) -> Excerpt:
        return excerpt_of(self.document, self.passage, self.words)

    @cached_property
    def masked_excerpt(self) -> Excerpt:
        return excerpt_of(self.document, self.passage, self.words, masked=True)


def hits_of(matches: list[BestPassage], words: QueryWords, own: OverlayPassages, encodings: Sequence[str]) -> list[Hit]:
    rows = queries.load_matches([match.revision_id for match in matches], [match.passage_id for match in matches])
    loaded = {revision.id: (revision, passage) for revision, _, passage in rows}
    texts = intact_texts((revision, full_text) for revision, full_text, _ in rows)
    texts |= texts_of(revision for revision, _, _ in rows if revision.id not in texts)
    hits = []
    for match in matches:
        entry: Entry
        if uncommitted := own.matched(match):
            entry, matched = uncommitted
            document = read_document(uncommitted[0].text, encodings)
        else:
            entry, matched = loaded[match.revision_id]
            document = read_document(texts[entry.id], encodings)
        passage = _with_phrases(document.body, _passage_to_show(document.body, matched, words), words)
        hits.append(Hit(entry, match.score, passage, document, words))
    return hits


def _passage_to_show(body: str, matched: str, words: QueryWords) -> str:
    """Return the passage of `body` that stands for the matched one, which may be a label or from a later version."""
    if is_label(matched):
        if words.found_in(body):
            return words.best_of(CURRENT.split_passages(body))
        return next(iter(CURRENT.split_passages(body.lstrip()[:_CHARACTERS_FOR_FIRST_PASSAGE])), "")
    if matched in body or matched in as_in_passages(body):
        return matched
    related = set(text_terms(matched))

    def likeness(passage: str) -> tuple[int, int]:
        return len(words.found_in(passage)), len(related.intersection(text_terms(passage)))

    return max(CURRENT.split_passages(body), key=likeness, default="")


def _with_phrases(body: str, passage: str, words: QueryWords) -> str:
    """Return the passage, unless another one of `body` has more of the query's quoted phrases."""
    if (count := words.count_phrases(passage)) == len(words.phrases) or count >= words.count_phrases(body):
        return passage
    better = (other for other in CURRENT.split_passages(body) if words.count_phrases(other) > count)
    return words.best_of(better) or passage
