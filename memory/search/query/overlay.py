"""Includes a task's uncommitted texts in its searches. They are not indexed, so each search splits and embeds them."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from memory.ledger.read.overlay import Overlay, UncommittedText
from memory.search.embedding.embedder import Model, embedder
from memory.search.embedding.encoders import Floats, TextRefused
from memory.search.index.field_keys import keys_of
from memory.search.index.labels import is_label, label_of
from memory.search.query.candidates import Candidates, Filters, QueryVector, SearchStatus
from memory.search.query.ranking import BestPassage
from memory.text.format.fields import read_document
from memory.text.tokenizer import CURRENT, Tokenizer

_MOST_EMBEDDED, _TEXTS_REMEMBERED = 200, 500


class OverlayPassages:
    """The passages of those uncommitted texts that pass the search's filters."""

    def __init__(
        self, own: Overlay, filters: Filters, encodings: Sequence[str], tokenizer: Tokenizer = CURRENT
    ) -> None:
        self.hidden = list(own)
        """The paths whose committed memories the task has written over."""
        self._owners: list[UncommittedText] = []
        self._passages: list[str] = []
        self._vectors: list[Floats] = []
        labels = []
        for text in sorted(filter(None, own.values()), key=lambda text: -text.id):
            if text.path.startswith(filters.prefix) and filters.status in (SearchStatus.ANY, text.status):
                document = read_document(text.text, encodings)
                if set(filters.field_keys) <= set(keys_of(document.fields)):
                    self._passages += tokenizer.split_passages(document.body)
                    self._owners += [text] * (len(self._passages) - len(self._owners))
                    labels.append((text, label_of(text.path, document)))
        # The labels come last, because they get no vectors.
        self._in_bodies = len(self._passages)
        self._owners += [text for text, _ in labels]
        self._passages += [label for _, label in labels]

    @property
    def passages(self) -> list[tuple[int, str]]:
        """Each passage, with a negative id for its memory, which no indexed memory has."""
        memory_ids = {text.id: -place for place, text in enumerate(self._owners, 1)}
        return [(memory_ids[text.id], passage) for text, passage in zip(self._owners, self._passages, strict=True)]

    @property
    def ids(self) -> list[int]:
        return sorted({text.id for text in self._owners[: self._in_bodies]})

    @property
    def all_embedded(self) -> bool:
        return len(self._vectors) == self._in_bodies

    def embed(self, model: Model) -> None:
        """Embed the texts, newest first. Stop at a limit, since the search is waiting."""
        for count in Counter(text.id for text in self._owners[: self._in_bodies]).values():
            start = len(self._vectors)
            if start + count > _MOST_EMBEDDED:
                return
            self._vectors += _vectors_of(model, tuple(self._passages[start : start + count]))

    def joined(self, candidates: Candidates, query_vector: QueryVector | None = None) -> Candidates:
        """Append these passages to the candidates, with negative ids, which no indexed row has."""
        if not self._passages:
            return candidates
        numbers, similarities = np.arange(-len(self._passages), 0), np.full(len(self._passages), np.nan)
        if query_vector and self._vectors:
            similarities[: len(self._vectors)] = np.array(self._vectors) @ query_vector.vector
        ids = np.array([-text.id for text in self._owners])
        waiting, labels = np.zeros(len(numbers), bool), np.array(list(map(is_label, self._passages)))
        own = Candidates(numbers, ids, numbers, similarities, waiting, labels, in_path_order=False)
        return candidates.followed_by(own)

    def matched(self, match: BestPassage) -> tuple[UncommittedText, str] | None:
        """Return (uncommitted text, passage) if the match is in a task's own write, and otherwise None."""
        return (self._owners[match.passage_id], self._passages[match.passage_id]) if match.passage_id < 0 else None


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
