"""Brings the keyword index, and the list of passages to embed, up to date with the ledger."""

import time
from collections.abc import Iterator

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery
from django.db.models.functions import Coalesce

from memory.core import heap
from memory.core.limits import MIB
from memory.core.overlap import map_ahead
from memory.db import bulk
from memory.db.locks import LockSpace, lock_until_commit, locked, try_lock_until_commit, wait_until_free
from memory.ledger.models import Branch, Ref, Revision, Store
from memory.ledger.progress import Progress, no_progress
from memory.ledger.read.views import head_of
from memory.ledger.refs import branches_of
from memory.ledger.write.derived_data import reread_revisions
from memory.search.index import queries
from memory.search.index.field_keys import keys_of
from memory.search.index.postings import TermIds
from memory.search.index.step import IndexStep
from memory.search.models import Embedding, FieldKeys, IndexCursor, Occurrence, Passage, PostingBlock, Totals
from memory.text.format.fields import Document
from memory.text.tokenizer import TOKENIZERS

_REVISIONS_AT_ONCE, _BYTES_AT_ONCE = 1000, 2 * MIB
MANY_REVISIONS, _MANY_BYTES = 500, MIB
# After this time, a transaction starts no further step, because searches may be waiting for the index lock.
_SECONDS_AT_ONCE = 2


def branches_behind(store: Store) -> list[Ref]:
    """Return the branches that have revisions which the index lacks."""
    cursor = IndexCursor.objects.filter(branch=OuterRef("id"), tokenizer=queries.serving_tokenizer(store))
    ahead = branches_of(store).filter(head__gt=Coalesce(Subquery(cursor.values("data_version")), "fork_version"))
    return [store.ref(branch) for branch in ahead]


def catch_up(ref: Ref, version: int, progress: Progress = no_progress, *, tokenizer: int | None = None) -> None:
    """Index all revisions up to `version`, or wait while another process does.

    It updates the index that serves, which is the one that answers searches, and then that of `tokenizer`, if given.
    """
    reread_texts(ref.store)
    for index in dict.fromkeys([None, tokenizer]):
        if ref.branch:
            _index_until(ref.store.main, ref.branch.fork, progress, index)
        _index_until(ref, version, progress, index)


def _index_until(
    ref: Ref, version: int, progress: Progress, tokenizer: int | None = None, *, has_lock: bool = False
) -> None:
    """Take steps, or wait for those of other processes, until one index has the ref's revisions up to `version`."""
    left = total = queries.count_unindexed(ref, until=version, tokenizer=tokenizer)
    fruitless_waits = 0
    while left:
        left_before = left
        if tokenizer is not None:
            # This index can't get ahead of the one that serves, which a deleted branch can lose at any time.
            _index_until(ref, version, no_progress)
        # One wait may be for a step that began before `version`. After two, other work keeps winning the lock.
        indexed = take_steps(ref) if has_lock else index_some(ref, tokenizer=tokenizer, queue=fruitless_waits >= 2)
        left = max(left - indexed, 0) if indexed else queries.count_unindexed(ref, until=version, tokenizer=tokenizer)
        fruitless_waits = fruitless_waits + 1 if left >= left_before else 0
        progress(total - left, total)
    if total >= MANY_REVISIONS:
        analyze_tables()


def analyze_tables() -> None:
    bulk.analyze(Passage, Occurrence, PostingBlock, FieldKeys, Embedding)


def index_some(ref: Ref, *, tokenizer: int | None = None, queue: bool = False) -> int:
    """Index the next revisions in one transaction, and return their number.

    If another process is indexing, wait for its commit, which may be all that the caller needs, and return 0. With
    `queue`, take the lock after that process instead. For a branch, main must be indexed up to the fork.
    """
    with transaction.atomic(durable=True):
        if queue:
            lock_until_commit(LockSpace.WORD_INDEX, ref.store.id)
        if queue or try_lock_until_commit(LockSpace.WORD_INDEX, ref.store.id):
            queries.commit_without_waiting()
            return take_steps(ref, tokenizer)
    wait_until_free(LockSpace.WORD_INDEX, ref.store.id)
    return 0


@transaction.atomic
def rebuild(store: Store, progress: Progress = no_progress) -> None:
    """Rebuild the index that serves, and drop any other. No search sees half of it, and passages keep their vectors."""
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
    cursors = IndexCursor.objects.filter(branch__in={revision.branch_id for revision, _ in documents})
    # Of a branch's cursors, the last one counts. It is that of the index that serves.
    in_order = cursors.order_by("data_version", "revision_id")
    reached = {cursor.branch_id: (cursor.data_version, cursor.revision_id) for cursor in in_order}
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
    """Drop what these branches have in the indexes of all tokenizers. Passages and their vectors stay."""
    for table in (Occurrence, PostingBlock, FieldKeys, Totals, IndexCursor):
        table.objects.filter(branch__in=branches).delete()


def drop_index_of_tokenizer(store: Store, tokenizer: int) -> None:
    """Drop one of the store's indexes that do not serve. It is built again if it is needed."""
    for table in (Occurrence, PostingBlock, Totals, IndexCursor):
        table.objects.filter(branch__in=store.branches.all(), tokenizer=tokenizer).delete()


def take_steps(ref: Ref, tokenizer: int | None = None) -> int:
    """Index the next revisions, and return their number. Call it in a transaction that has the index lock.

    A step is computed while the previous one is saved.
    """
    indexed = sum(step.save() for step in map_ahead(IndexStep.compute, _next_steps(ref, tokenizer)))
    if indexed >= MANY_REVISIONS:
        heap.malloc_trim()
    return indexed


def _next_steps(ref: Ref, tokenizer: int | None) -> Iterator[IndexStep]:
    """Yield the next step, and in a large backlog those that follow it, each once the one before is computed."""
    deadline = time.monotonic() + _SECONDS_AT_ONCE
    if not (waiting := queries.next_unindexed(ref, _REVISIONS_AT_ONCE, _BYTES_AT_ONCE, tokenizer=tokenizer)):
        return
    # Read under the index lock, so that a step never uses settings that were replaced before it began.
    start = queries.step_start(ref, tokenizer)
    # An index that does not serve can be dropped at any time, and a branch can't be indexed before its fork.
    if (
        not start.serves
        and ref.branch
        and queries.count_unindexed(ref.store.main, until=ref.branch.fork, tokenizer=tokenizer)
    ):
        yield from _next_steps(ref.store.main, tokenizer)
        return
    term_ids = TermIds(TOKENIZERS[start.tokenizer])
    yield (step := IndexStep(ref, waiting, start, term_ids))
    # An index that does not serve takes only one step, since the searches that wait for the lock gain nothing from it.
    while start.serves and _can_be_followed(step) and time.monotonic() < deadline:
        waiting = queries.next_unindexed(ref, _REVISIONS_AT_ONCE, _BYTES_AT_ONCE, after=step.indexed[-1])
        memories = {row.revision.memory_id for row in waiting}
        # A step loads its memories' occurrences, and those of the previous step are not saved yet.
        if not waiting or not memories.isdisjoint(revision.memory_id for revision in step.indexed):
            return
        yield (step := IndexStep(ref, waiting, step.next_start, term_ids))


def _can_be_followed(step: IndexStep) -> bool:
    """Return whether the step was large, so that more is likely to wait, and has left room for more terms."""
    size = sum(revision.size for revision in step.indexed)
    return (len(step.indexed) >= MANY_REVISIONS or size >= _MANY_BYTES) and not step.postings.is_full
