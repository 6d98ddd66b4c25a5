"""Includes a task's uncommitted texts in its searches. They are not indexed, so each search splits and embeds them."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from memory.ledger.read.overlay import Overlay, UncommittedText
from memory.search.embedding.embedder import Model, embedder
from memory.search.embedding.encoders import Floats, TextRefused
from memory.search.index.field_keys import keys_of
from memory.search.query.candidates import Candidates, Filters, QueryVector, SearchStatus
from memory.search.query.ranking import BestPassage
from memory.text.format.fields import read_document
from memory.text.passages import split_passages

_MOST_EMBEDDED, _TEXTS_REMEMBERED = 200, 500


class OverlayPassages:
    """The passages of those uncommitted texts that pass the search's filters."""

    def __init__(self, own: Overlay, filters: Filters, encodings: Sequence[str]) -> None:
        self.hidden = list(own)
        """The paths whose committed memories the task has written over."""
        self._owners: list[UncommittedText] = []
        self.passages: list[str] = []
        self._vectors: list[Floats] = []
        for text in sorted(filter(None, own.values()), key=lambda text: -text.id):
            if text.path.startswith(filters.prefix) and filters.status in (SearchStatus.ANY, text.status):
                document = read_document(text.text, encodings)
                if set(filters.field_keys) <= set(keys_of(document.fields)):
                    self.passages += split_passages(document.body)
                    self._owners += [text] * (len(self.passages) - len(self._owners))

    @property
    def ids(self) -> list[int]:
        return sorted({text.id for text in self._owners})

    @property
    def all_embedded(self) -> bool:
        return len(self._vectors) == len(self.passages)

    def embed(self, model: Model) -> None:
        """Embed the texts, newest first. Stop at a limit, since the search is waiting."""
        for text in dict.fromkeys(self._owners):
            start = len(self._vectors)
            if start + self._owners.count(text) > _MOST_EMBEDDED:
                return
            self._vectors += _vectors_of(model, tuple(self.passages[start : start + self._owners.count(text)]))

    def joined(self, candidates: Candidates, query_vector: QueryVector | None = None) -> Candidates:
        """Append these passages to the candidates, with negative ids, which no indexed row has."""
        if not self.passages:
            return candidates
        numbers, similarities = np.arange(-len(self.passages), 0), np.full(len(self.passages), np.nan)
        if query_vector and self._vectors:
            similarities[: len(self._vectors)] = np.array(self._vectors) @ query_vector.vector
        ids = np.array([-text.id for text in self._owners])
        waiting = np.zeros(len(numbers), bool)
        return candidates.followed_by(Candidates(numbers, ids, numbers, similarities, waiting, in_path_order=False))

    def matched(self, match: BestPassage) -> tuple[UncommittedText, str] | None:
        """Return (uncommitted text, passage) if the match is in a task's own write, and otherwise None."""
        return (self._owners[match.passage_id], self.passages[match.passage_id]) if match.passage_id < 0 else None


@lru_cache(maxsize=_TEXTS_REMEMBERED)
def _vectors_of(model: Model, passages: tuple[str, ...]) -> list[Floats]:
    vectors: list[Floats] = []
    while batch := passages[len(vectors) : len(vectors) + model.batch_size.current]:
        try:
            vectors += embedder.embed(model, batch, urgent=True)
            model.batch_size.record_accepted(len(batch))
        except TextRefused:
            model.batch_size.record_refused(len(batch))
            if len(batch) == 1:
                raise
    return vectors
