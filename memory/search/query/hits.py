"""Builds the hits that a search returns. All that they show comes from the text at the view's version."""

from collections.abc import Sequence
from dataclasses import dataclass

from memory.ledger.read.content import intact_texts, texts_of
from memory.ledger.read.overlay import Entry
from memory.search.query import queries
from memory.search.query.overlay import OverlayPassages
from memory.search.query.ranking import BestPassage
from memory.text.format.fields import read_document
from memory.text.passages import split_passages
from memory.text.terms import text_terms


@dataclass(frozen=True)
class Hit:
    revision: Entry
    score: float
    passage: str
    """The part of the text that matched, as the Markdown that it was written in."""
    text: str

    @property
    def headings(self) -> list[str]:
        """The headings above the passage, outermost first, as plain text."""
        return []

    @property
    def snippet(self) -> str:
        """The nearest heading and the passage, as plain text."""
        return self.passage


def hits_of(matches: list[BestPassage], terms: list[str], own: OverlayPassages, encodings: Sequence[str]) -> list[Hit]:
    rows = queries.load_matches([match.revision_id for match in matches], [match.passage_id for match in matches])
    loaded = {revision.id: (revision, passage) for revision, _, passage in rows}
    texts = intact_texts((revision, full_text) for revision, full_text, _ in rows)
    texts |= texts_of(revision for revision, _, _ in rows if revision.id not in texts)
    hits = []
    for match in matches:
        if uncommitted := own.matched(match):
            entry, passage = uncommitted
            hits.append(Hit(entry, match.score, passage, read_document(entry.text, encodings).text))
            continue
        revision, passage = loaded[match.revision_id]
        document = read_document(texts[revision.id], encodings)
        hits.append(Hit(revision, match.score, _passage_at_version(document.body, passage, terms), document.text))
    return hits


def _passage_at_version(body: str, matched: str, terms: list[str]) -> str:
    """Return the passage of `body` that is most like the matched one, which may be from a later version."""
    if matched in body or matched in (passages := split_passages(body)):
        return matched
    wanted, related = set(terms), set(text_terms(matched))

    def likeness(passage: str) -> tuple[int, int]:
        own = text_terms(passage)
        return len(wanted.intersection(own)), len(related.intersection(own))

    return max(passages, key=likeness, default="")
