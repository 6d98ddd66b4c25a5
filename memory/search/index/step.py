"""One step of indexing, which turns some revisions into occurrences and entries of the posting logs."""

import hashlib
from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass
from typing import Self

from memory.db import bulk
from memory.ledger.models import OPEN, Ref, Revision
from memory.ledger.read.content import intact_texts, readable_texts
from memory.ledger.refs import branches_of
from memory.search.index import queries
from memory.search.index.field_keys import keys_of
from memory.search.index.labels import is_label, label_of
from memory.search.index.postings import NewPostings, PostingChange, TermIds
from memory.search.models import FieldKeys
from memory.text.format.fields import Document, read_document


@dataclass(slots=True)
class _OpenOccurrence:
    memory_id: int
    number: int
    text: str
    length: int
    valid_from: int
    passage_id: int = 0
    valid_until: int = OPEN

    def spans_any(self, ordered_versions: list[int]) -> bool:
        return bisect_left(ordered_versions, self.valid_from) < bisect_left(ordered_versions, self.valid_until)


class IndexStep:
    """Adds some revisions to the index of one tokenizer, in the order of their versions."""

    def __init__(
        self, ref: Ref, waiting: list[queries.UnindexedRevision], start: queries.StepStart, term_ids: TermIds
    ) -> None:
        revisions = [row.revision for row in waiting]
        self._ref, self._branch_id, self._waiting, self._revisions = ref, ref.branch_id, waiting, revisions
        self._start, self._tokenizer = start, term_ids.tokenizer
        self._passages, self._terms, self._next_number = start.passages, start.terms, start.next_number
        self._current: dict[int, dict[str, _OpenOccurrence]] = defaultdict(dict)
        for row in queries.open_occurrences(ref, start.tokenizer, {revision.memory_id for revision in revisions}):
            occurrence = _OpenOccurrence(*row)
            self._current[occurrence.memory_id][occurrence.text] = occurrence
        self._texts = intact_texts((row.revision, row.full_text) for row in waiting)
        self._texts |= readable_texts(revision for revision in revisions if revision.id not in self._texts)
        self._on_main = self._inherited()
        self.postings = NewPostings(term_ids)
        self._opened: list[_OpenOccurrence] = []
        self._closed: list[_OpenOccurrence] = []
        self._totals: dict[int, tuple[int, int]] = {}
        self._fields: list[tuple[int, int, list[int]]] = []
        self.indexed: list[Revision] = []

    @property
    def next_start(self) -> queries.StepStart:
        return self._start._replace(passages=self._passages, terms=self._terms, next_number=self._next_number)

    def compute(self) -> Self:
        """Work out the changes to the index, for as many revisions as fit in memory. It makes no query."""
        for revision, _, follows_a_delete in self._waiting:
            for number, text, was_live in self._on_main.pop(revision.memory_id, []):
                self._record(PostingChange(revision.data_version, number, revision.memory_id, text, -1, -was_live))
            document = read_document(self._texts.get(revision.id, b""), self._start.encodings)
            self._add_revision(revision, self._passages_of(revision, document), was_live=not follows_a_delete)
            self._totals[revision.data_version] = (self._passages, self._terms)
            if document.fields and self._start.serves:
                self._fields.append((revision.id, self._branch_id, keys_of(document.fields)))
            self.indexed.append(revision)
            if self.postings.is_full:
                break
        return self

    def save(self) -> int:
        """Save what `compute` worked out, and return the number of revisions."""
        last = self.indexed[-1]
        # The slowest statement goes first, so that all of it runs while the next step is being computed.
        self.postings.save(self._branch_id, block_id=last.id)
        self._save_occurrences()
        if self._fields:
            bulk.copy(FieldKeys, ["revision_id", "line_id", "keys"], self._fields)
        queries.finish_step(self._ref, self._start.tokenizer, last, self._next_number, self._totals)
        return len(self.indexed)

    def _inherited(self) -> dict[int, list[tuple[int, str, bool]]]:
        """Return {memory id: its occurrences on main} for the memories that a branch writes for the first time."""
        inherited = defaultdict(list)
        if branch := self._ref.branch:
            memories = {revision.memory_id for revision in self._revisions}
            earlier = Revision.objects.filter(branch=branch, memory__in=memories, id__lt=self._revisions[0].id)
            first_written = list(memories - set(earlier.values_list("memory_id", flat=True)))
            at_fork = queries.occurrences_at_fork(branch, self._start.tokenizer, first_written)
            for memory_id, number, text, was_live in at_fork:
                inherited[memory_id].append((number, text, was_live))
        return inherited

    def _passages_of(self, revision: Revision, document: Document) -> list[str]:
        passages = self._tokenizer.split_passages(document.body)
        return [*passages, label_of(revision.path, document)] if self._tokenizer.has_labels else passages

    def _add_revision(self, revision: Revision, passages: list[str], *, was_live: bool) -> None:
        """End the occurrences of the passages that the revision removes, and start those of the ones that it adds."""
        memory_id, version, is_live = revision.memory_id, revision.data_version, not revision.deleted
        current, wanted = self._current[memory_id], set(passages)
        for text, occurrence in list(current.items()):
            if text not in wanted:
                self._record(PostingChange(version, occurrence.number, memory_id, text, -1, -was_live))
                occurrence.valid_until = version
                self._closed.append(current.pop(text))
            elif is_live != was_live:
                self._record(PostingChange(version, occurrence.number, memory_id, text, 0, is_live - was_live))
        for text in passages:
            if text not in current:
                number = self._next_number
                self._next_number += 1
                length = self._record(PostingChange(version, number, memory_id, text, 1, is_live))
                current[text] = _OpenOccurrence(memory_id, number, text, length, version)
                self._opened.append(current[text])

    def _record(self, change: PostingChange) -> int:
        """Add a change to the posting logs and the totals. Return what its passage adds to the total of terms."""
        if is_label(change.text):
            self.postings.add_label(change)
            return 0
        length = self.postings.add(change)
        self._passages += change.live
        self._terms += change.live * length
        return length

    def _save_occurrences(self) -> None:
        """Save the opened and closed occurrences. In the index that serves, also queue or delete their vectors."""
        opened, start = self._opened, self._start
        stored = [occurrence for occurrence in self._closed if occurrence.passage_id]
        ids = queries.save_passages(self._ref.store, {hashlib.sha256(o.text.encode()).digest(): o.text for o in opened})
        queries.save_occurrences(
            self._ref,
            start.tokenizer,
            opened=[
                (o.number, o.memory_id, ids[o.text], o.length, o.valid_from, o.valid_until, is_label(o.text))
                for o in opened
            ],
            closed=[(occurrence.number, occurrence.valid_until) for occurrence in stored],
            to_embed=sorted({ids[occurrence.text] for occurrence in self._to_embed()}) if start.serves else [],
        )
        if stored and start.serves and not start.history_vectors:
            queries.delete_unused_embeddings(start.tokenizer, sorted({occurrence.passage_id for occurrence in stored}))

    def _to_embed(self) -> list[_OpenOccurrence]:
        in_bodies = [occurrence for occurrence in self._opened if not is_label(occurrence.text)]
        if self._start.history_vectors:
            return in_bodies
        forks = self._forks_among([occurrence for occurrence in in_bodies if occurrence.valid_until < OPEN])
        return [occurrence for occurrence in in_bodies if occurrence.valid_until == OPEN or occurrence.spans_any(forks)]

    def _forks_among(self, occurrences: list[_OpenOccurrence]) -> list[int]:
        """Return the versions, from the first of these occurrences on, at which a branch forks from main."""
        if self._ref.branch or not occurrences:
            return []
        earliest = min(occurrence.valid_from for occurrence in occurrences)
        forks = branches_of(self._ref.store).filter(fork_version__gte=earliest)
        return sorted({branch.fork for branch in forks.only("fork_version")})
