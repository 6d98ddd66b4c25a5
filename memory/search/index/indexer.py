"""Brings the keyword index, and the list of passages to embed, up to date with the ledger."""

import hashlib
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce

from memory.core import heap
from memory.core.limits import MIB
from memory.core.overlap import map_ahead
from memory.db import bulk
from memory.db.locks import LockSpace, lock_until_commit, locked, try_lock_until_commit, wait_until_free
from memory.ledger.models import OPEN, Branch, Ref, Revision, Store
from memory.ledger.progress import Progress, no_progress
from memory.ledger.read.content import intact_texts, readable_texts
from memory.ledger.read.views import head_of
from memory.ledger.refs import branches_of
from memory.ledger.write.derived_data import reread_revisions
from memory.search.index import queries
from memory.search.index.field_keys import keys_of
from memory.search.index.postings import Log, PostingChange, TermIds
from memory.search.models import Embedding, FieldKeys, IndexCursor, Occurrence, Passage, PostingBlock, Totals
from memory.text.format.fields import Document, read_document
from memory.text.passages import split_passages

_REVISIONS_AT_ONCE, _BYTES_AT_ONCE = 1000, 2 * MIB
MANY_REVISIONS, _MANY_BYTES = 500, MIB
# After this time, a transaction starts no further step, because searches may be waiting for the index lock.
_SECONDS_AT_ONCE = 2


def branches_behind(store: Store) -> list[Ref]:
    """Return the branches that have revisions which the index lacks."""
    ahead = branches_of(store).filter(head__gt=Coalesce("indexcursor__data_version", "fork_version"))
    return [store.ref(branch) for branch in ahead]


def catch_up(ref: Ref, version: int, progress: Progress = no_progress) -> None:
    """Index all revisions up to `version`, or wait while another process does."""
    reread_texts(ref.store)
    if ref.branch:
        catch_up(ref.store.main, ref.branch.fork, progress)
    _index_until(ref, version, progress)


def _index_until(ref: Ref, version: int, progress: Progress, *, has_lock: bool = False) -> None:
    left = total = queries.count_unindexed(ref, until=version)
    fruitless_waits = 0
    while left:
        left_before = left
        # One wait may be for a step that began before `version`. After two, other work keeps winning the lock.
        indexed = _take_steps(ref) if has_lock else index_some(ref, queue=fruitless_waits >= 2)
        left = max(left - indexed, 0) if indexed else queries.count_unindexed(ref, until=version)
        fruitless_waits = fruitless_waits + 1 if left >= left_before else 0
        progress(total - left, total)
    if total >= MANY_REVISIONS:
        bulk.analyze(Passage, Occurrence, PostingBlock, FieldKeys, Embedding)


def index_some(ref: Ref, *, queue: bool = False) -> int:
    """Index the next revisions in one transaction, and return their number.

    If another process is indexing, wait for its commit, which may be all that the caller needs, and return 0. With
    `queue`, take the lock after that process instead. For a branch, main must be indexed up to the fork.
    """
    with transaction.atomic(durable=True):
        if queue:
            lock_until_commit(LockSpace.WORD_INDEX, ref.store.id)
        if queue or try_lock_until_commit(LockSpace.WORD_INDEX, ref.store.id):
            queries.commit_without_waiting()
            return _take_steps(ref)
    wait_until_free(LockSpace.WORD_INDEX, ref.store.id)
    return 0


@transaction.atomic(durable=True)
def rebuild(store: Store, progress: Progress = no_progress) -> None:
    """Rebuild the index in one transaction, so that no search sees half of it. Passages keep their vectors."""
    lock_until_commit(LockSpace.WORD_INDEX, store.id)
    drop_index(store.branches.all())
    for ref in [store.main, *map(store.ref, branches_of(store))]:
        _index_until(ref, head_of(ref), progress, has_lock=True)


def reread_texts(store: Store, **signal: object) -> None:
    """Update what was derived from the store's texts, if an upgrade or its encodings changed how they are read."""
    if not store.needs_rereading:
        return
    with locked(LockSpace.WORD_INDEX, store.id):
        store.refresh_from_db(fields=["needs_rereading", "encodings"])
        if not store.needs_rereading:
            return
        encodings, has_other_encodings = store.encodings, False
        indexed_fields = Exists(FieldKeys.objects.filter(revision=OuterRef("id")))
        affected = Q(indexed_fields) | Q(record__isnull=False) | ~Q(problem="")
        for documents in reread_revisions(store, Revision.objects.filter(affected, branch__store=store)):
            _replace_field_keys(documents)
            has_other_encodings |= any(document.encoding != "utf-8" for _, document in documents)
        # Their passages may have changed, and a posting log can't be corrected in the middle.
        if has_other_encodings:
            rebuild(store)
            drop_unused_passages(store)
        Store.objects.filter(id=store.id, encodings=encodings).update(needs_rereading=False)
        store.needs_rereading = False


@transaction.atomic
def _replace_field_keys(documents: list[tuple[Revision, Document]]) -> None:
    cursors = IndexCursor.objects.in_bulk({revision.branch_id for revision, _ in documents})
    reached = {branch_id: (cursor.data_version, cursor.revision_id) for branch_id, cursor in cursors.items()}
    indexed = [(r, d) for r, d in documents if (r.data_version, r.id) <= reached.get(r.branch_id, (-1, 0))]
    FieldKeys.objects.filter(revision__in=[revision.id for revision, _ in indexed]).delete()
    rows = [(r.id, r.branch_id, keys_of(document.fields)) for r, document in indexed if document.fields]
    bulk.copy(FieldKeys, ["revision_id", "line_id", "keys"], rows)


@transaction.atomic
def drop_unused_passages(store: Store) -> None:
    """Delete the passages that no memory has at any version, with their vectors. Call it with the index lock."""
    unused = Passage.objects.filter(~Exists(Occurrence.objects.filter(passage=OuterRef("id"))), store=store)
    Embedding.objects.filter(passage__in=unused).delete()
    unused.delete()


def drop_index(branches: QuerySet[Branch]) -> None:
    for table in (Occurrence, PostingBlock, FieldKeys, Totals, IndexCursor):
        table.objects.filter(branch__in=branches).delete()


def _take_steps(ref: Ref) -> int:
    """Index the next revisions, and return their number. A step is computed while the previous one is saved."""
    indexed = sum(step.save() for step in map_ahead(_IndexStep.compute, _next_steps(ref)))
    if indexed >= MANY_REVISIONS:
        heap.malloc_trim()
    return indexed


def _next_steps(ref: Ref) -> Iterator["_IndexStep"]:
    """Yield the next step, and in a large backlog those that follow it, each once the one before is computed."""
    deadline, term_ids = time.monotonic() + _SECONDS_AT_ONCE, TermIds()
    if not (waiting := queries.next_unindexed(ref, _REVISIONS_AT_ONCE, _BYTES_AT_ONCE)):
        return
    # Read under the index lock, so that a step never uses settings that were replaced before it began.
    yield (step := _IndexStep(ref, waiting, queries.step_start(ref), term_ids))
    while step.can_be_followed and time.monotonic() < deadline:
        waiting = queries.next_unindexed(ref, _REVISIONS_AT_ONCE, _BYTES_AT_ONCE, after=step.indexed[-1])
        memories = {row.revision.memory_id for row in waiting}
        # A step loads its memories' occurrences, and those of the previous step are not saved yet.
        if not waiting or not memories.isdisjoint(revision.memory_id for revision in step.indexed):
            return
        yield (step := _IndexStep(ref, waiting, step.next_start, term_ids))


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


class _IndexStep:
    """Adds some revisions to the index, in the order of their versions."""

    def __init__(
        self, ref: Ref, waiting: list[queries.UnindexedRevision], start: queries.StepStart, term_ids: TermIds
    ) -> None:
        revisions = [row.revision for row in waiting]
        self._ref, self._branch_id, self._waiting, self._revisions = ref, ref.branch_id, waiting, revisions
        self._start = start
        self._passages, self._terms, self._next_number = start.passages, start.terms, start.next_number
        self._current: dict[int, dict[str, _OpenOccurrence]] = defaultdict(dict)
        for row in queries.open_occurrences(ref, {revision.memory_id for revision in revisions}):
            occurrence = _OpenOccurrence(*row)
            self._current[occurrence.memory_id][occurrence.text] = occurrence
        self._texts = intact_texts((row.revision, row.full_text) for row in waiting)
        self._texts |= readable_texts(revision for revision in revisions if revision.id not in self._texts)
        self._on_main = self._inherited()
        self._log = Log(term_ids)
        self._opened: list[_OpenOccurrence] = []
        self._closed: list[_OpenOccurrence] = []
        self._totals: dict[int, tuple[int, int]] = {}
        self._fields: list[tuple[int, int, list[int]]] = []
        self.indexed: list[Revision] = []

    @property
    def can_be_followed(self) -> bool:
        """Whether the step was large, so that more is likely to wait, and has left room for more terms."""
        size = sum(revision.size for revision in self.indexed)
        return (len(self.indexed) >= MANY_REVISIONS or size >= _MANY_BYTES) and not self._log.is_full

    @property
    def next_start(self) -> queries.StepStart:
        return self._start._replace(passages=self._passages, terms=self._terms, next_number=self._next_number)

    def compute(self) -> Self:
        """Work out the changes to the index, for as many revisions as the log has room for. It makes no query."""
        for revision, _, follows_a_delete in self._waiting:
            for number, text, was_live in self._on_main.pop(revision.memory_id, []):
                self._record(PostingChange(revision.data_version, number, text, -1, -was_live))
            document = read_document(self._texts.get(revision.id, b""), self._start.encodings)
            self._add_revision(revision, split_passages(document.body), was_live=not follows_a_delete)
            self._totals[revision.data_version] = (self._passages, self._terms)
            if document.fields:
                self._fields.append((revision.id, self._branch_id, keys_of(document.fields)))
            self.indexed.append(revision)
            if self._log.is_full:
                break
        return self

    def save(self) -> int:
        """Save what `compute` worked out, and return the number of revisions."""
        last = self.indexed[-1]
        # The slowest statement goes first, so that all of it runs while the next step is being computed.
        self._log.save(self._branch_id, block_id=last.id)
        self._save_occurrences()
        if self._fields:
            bulk.copy(FieldKeys, ["revision_id", "line_id", "keys"], self._fields)
        queries.finish_step(self._ref, last, self._next_number, self._totals)
        return len(self.indexed)

    def _inherited(self) -> dict[int, list[tuple[int, str, bool]]]:
        """Return {memory id: its occurrences on main} for the memories that a branch writes for the first time."""
        inherited = defaultdict(list)
        if branch := self._ref.branch:
            memories = {revision.memory_id for revision in self._revisions}
            earlier = Revision.objects.filter(branch=branch, memory__in=memories, id__lt=self._revisions[0].id)
            first_written = memories - set(earlier.values_list("memory_id", flat=True))
            for memory_id, number, text, was_live in queries.occurrences_at_fork(branch, list(first_written)):
                inherited[memory_id].append((number, text, was_live))
        return inherited

    def _add_revision(self, revision: Revision, passages: list[str], *, was_live: bool) -> None:
        """End the occurrences of the passages that the revision removes, and start those of the ones that it adds."""
        current, version, is_live = self._current[revision.memory_id], revision.data_version, not revision.deleted
        wanted = set(passages)
        for text, occurrence in list(current.items()):
            if text not in wanted:
                self._record(PostingChange(version, occurrence.number, text, -1, -was_live))
                occurrence.valid_until = version
                self._closed.append(current.pop(text))
            elif is_live != was_live:
                self._record(PostingChange(version, occurrence.number, text, 0, is_live - was_live))
        for text in passages:
            if text not in current:
                number = self._next_number
                self._next_number += 1
                length = self._record(PostingChange(version, number, text, 1, is_live))
                current[text] = _OpenOccurrence(revision.memory_id, number, text, length, version)
                self._opened.append(current[text])

    def _record(self, change: PostingChange) -> int:
        length = self._log.add(change)
        self._passages += change.live
        self._terms += change.live * length
        return length

    def _save_occurrences(self) -> None:
        """Save the opened and closed occurrences, and queue or delete their passages' vectors."""
        opened, keeps_history = self._opened, self._start.history_vectors
        stored = [occurrence for occurrence in self._closed if occurrence.passage_id]
        ids = queries.save_passages(self._ref.store, {hashlib.sha256(o.text.encode()).digest(): o.text for o in opened})
        forks = self._forks_among([occurrence for occurrence in opened if occurrence.valid_until < OPEN])
        to_embed = {ids[o.text] for o in opened if keeps_history or o.valid_until == OPEN or o.spans_any(forks)}
        queries.save_occurrences(
            self._ref,
            opened=[(o.number, o.memory_id, ids[o.text], o.length, o.valid_from, o.valid_until) for o in opened],
            closed=[(occurrence.number, occurrence.valid_until) for occurrence in stored],
            to_embed=sorted(to_embed),
        )
        if stored and not keeps_history:
            queries.delete_unused_embeddings(sorted({occurrence.passage_id for occurrence in stored}))

    def _forks_among(self, occurrences: list[_OpenOccurrence]) -> list[int]:
        """Return the versions, from the first of these occurrences on, at which a branch forks from main."""
        if self._ref.branch or not occurrences:
            return []
        earliest = min(occurrence.valid_from for occurrence in occurrences)
        forks = branches_of(self._ref.store).filter(fork_version__gte=earliest)
        return sorted({branch.fork for branch in forks.only("fork_version")})
