"""A task's own texts in its searches. They are in no index, so they are cut and embedded when it searches."""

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
    def __init__(self, own: Overlay, filters: Filters, encodings: Sequence[str]) -> None:
        self.hidden = list(own)
        """The paths at which the view's own memories don't count."""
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
        """The newest first, and only so many, since the search waits for it."""
        for text in dict.fromkeys(self._owners):
            start = len(self._vectors)
            if start + self._owners.count(text) > _MOST_EMBEDDED:
                return
            self._vectors += _vectors_of(model, tuple(self.passages[start : start + self._owners.count(text)]))

    def joined(self, found: Candidates, meaning: QueryVector | None = None) -> Candidates:
        """Each goes by a negative number, as its passage's id too, and by the negative of its text's id."""
        if not self.passages:
            return found
        numbers, similarities = np.arange(-len(self.passages), 0), np.full(len(self.passages), np.nan)
        if meaning and self._vectors:
            similarities[: len(self._vectors)] = np.array(self._vectors) @ meaning.vector
        ids = np.array([-text.id for text in self._owners])
        own = Candidates(numbers, ids, numbers, similarities, np.zeros(len(numbers), bool))
        return Candidates(*(np.concatenate([column, vars(own)[name]]) for name, column in vars(found).items()))

    def matched(self, match: BestPassage) -> tuple[UncommittedText, str] | None:
        return (self._owners[match.passage_id], self.passages[match.passage_id]) if match.passage_id < 0 else None


@lru_cache(maxsize=_TEXTS_REMEMBERED)
def _vectors_of(model: Model, passages: tuple[str, ...]) -> list[Floats]:
    vectors: list[Floats] = []
    while batch := passages[len(vectors) : len(vectors) + model.batch_size.current]:
        try:
            vectors += embedder.embed(model, batch, urgent=True)
            model.batch_size.note_accepted(len(batch))
        except TextRefused:
            model.batch_size.note_refused(len(batch))
            if len(batch) == 1:
                raise
    return vectors
