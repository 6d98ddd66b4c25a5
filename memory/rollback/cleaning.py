"""Decides what a rollback does to each tainted memory: delete it, remove its bad lines, or report a conflict."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise, takewhile
from operator import attrgetter
from typing import NamedTuple

from memory.core.messages import Message
from memory.ledger.models import Revision
from memory.ledger.read.content import readable_texts
from memory.operations.changes import PlannedChange
from memory.operations.undo import UndoRequest, undo_revisions
from memory.rollback.tainted_memory import TaintedMemory
from memory.text.merge.lines import Overlap
from memory.text.merge.undo import Undone, has_prose


class Fate(StrEnum):
    """What a rollback does to a memory. `quarantine` deletes it, and `revert` undoes its bad edits."""

    QUARANTINE = "quarantine"
    REVERT = "revert"
    CONFLICT = "conflict"
    CLEAN = "clean"
    """Nothing bad is left in the memory, so it does not change."""
    EXCLUDED = "excluded"
    CORRECTION = "correction"


@dataclass(frozen=True)
class RollbackItem:
    memory: TaintedMemory
    fate: Fate
    cleaned: PlannedChange | None = None
    """The change that takes the bad edits out: for a revert, or for a conflict that can be forced."""
    overlaps: Sequence[Overlap] = ()
    detail: str = ""
    created: bool = False
    """Whether a bad revision created the memory, which is kept only for the lines that others added."""

    @property
    def head(self) -> Revision:
        return self.memory.head

    @property
    def source(self) -> Revision | None:
        """The revision from which its first bad revision was derived, or None if that is a root."""
        return next(iter(self.memory.bad.values()))

    @property
    def change(self) -> PlannedChange | None:
        """What the rollback does to the memory, if anything. A quarantine is a delete."""
        if self.fate == Fate.QUARANTINE:
            return PlannedChange(self.head, self.head.path)
        return self.cleaned if self.fate == Fate.REVERT else None


class _Cleaning(NamedTuple):
    """A memory whose texts must be read to decide what the rollback does to it."""

    memory: TaintedMemory
    edits: list[Revision]
    """The bad revisions to undo, oldest first. The first may have created it, and some may be deletes."""
    last: Revision
    """The revision whose text is cleaned: the head, or the one before a bad delete."""

    @property
    def undeleted(self) -> Revision:
        """The revision whose text is restored after a bad delete, including clean edits to the deleted file."""
        since = self.memory.chain[self.memory.position(self.last) + 2 :]
        edited = any(revision.sha256 != self.last.sha256 for revision in since)
        return since[-1] if edited and not any(revision.id in self.memory.bad for revision in since) else self.last

    @property
    def request(self) -> UndoRequest:
        memory, first = self.memory, self.edits[0] if self.edits else self.last
        start = (memory.before(first) or first) if self.edits else first
        history = memory.chain[memory.position(start) : memory.position(self.last) + 1]
        return UndoRequest(history, {revision.id for revision in self.edits}, memory.clean_parts)


def clean(memories: Sequence[TaintedMemory]) -> list[RollbackItem]:
    """Return what a rollback would do to each memory, before the caller excludes, forces or quarantines any."""
    decided = [_decide_without_texts(memory) for memory in memories]
    cleanings = [each for each in decided if isinstance(each, _Cleaning)]
    results = iter(undo_revisions([cleaning.request for cleaning in cleanings if cleaning.edits]))
    restored = readable_texts(cleaning.undeleted for cleaning in cleanings if not cleaning.edits)

    def finish(cleaning: _Cleaning) -> RollbackItem:
        return _cleaned(cleaning, next(results)) if cleaning.edits else _undeleted(cleaning, restored)

    return [finish(each) if isinstance(each, _Cleaning) else each for each in decided]


def _removed(memory: TaintedMemory) -> RollbackItem:
    """Return the item for a memory that must be deleted, unless it already is."""
    return RollbackItem(memory, Fate.CLEAN if memory.head.deleted else Fate.QUARANTINE)


def _edits_to_undo(memory: TaintedMemory, last: Revision) -> list[Revision]:
    """Return the bad revisions whose changes may still be present in `last`, oldest first."""
    # `replacing` has each bad delete that must still be undone, and the revision that brought the memory back after it.
    start, replacing = 0, set[int]()
    for delete, returned in memory.returns():
        if delete.id in memory.bad and memory.before(delete):
            # A clean undelete has undone the delete already.
            replacing |= {delete.id, returned.id} if returned.id in memory.bad or memory.is_rewrite(returned) else set()
        elif memory.is_rewrite(returned):
            # A rewrite discards the earlier edits, unless it repeats their lines.
            start, replacing = memory.position(returned), set()

    def has_effect(bad: Revision) -> bool:
        if bad.deleted or bad.id in replacing:
            return bad.id in replacing
        cleaned = memory.created(bad) and memory.was_rolled_back(bad)
        return memory.carries(last, bad) or (memory.position(bad) >= start and not cleaned)

    return [revision for revision in memory.chain if revision.id in memory.bad and has_effect(revision)]


def _decide_without_texts(memory: TaintedMemory) -> RollbackItem | _Cleaning:
    """Decide what the rollback does to a memory from its revisions alone, or return what must be read to decide."""
    head = memory.head
    # A file that is marked deleted can still be edited on disk, so the delete need not be the head.
    delete = next(reversed(list(takewhile(attrgetter("deleted"), reversed(memory.chain)))), None)
    last = memory.before(delete) if delete and delete.id in memory.bad else head
    if memory.whole or last is None or last.deleted:
        return _removed(memory)
    edits = _edits_to_undo(memory, last)
    ids = {revision.id for revision in edits}
    replacements = {returned.id for delete, returned in memory.returns() if delete.id in ids}
    creations = [index for index, r in enumerate(edits) if memory.created(r) and r.id not in replacements]
    if creations:
        edits = edits[creations[0] :]
        since = memory.chain[memory.position(edits[0]) : memory.position(last) + 1]
        rewrites = (new for old, new in pairwise(since) if new.sha256 != old.sha256)
        if all(revision.id in memory.bad and revision.id not in memory.partial_merges for revision in rewrites):
            return _removed(memory)
    elif any(revision.id in memory.partial_merges and not memory.partial_merges[revision.id] for revision in edits):
        detail = Message("A merge joined the bad edit with others, and they can't be told apart.")
        return RollbackItem(memory, Fate.CONFLICT, detail=detail)
    return _Cleaning(memory, edits, last) if edits or head.deleted else RollbackItem(memory, Fate.CLEAN)


def _unreadable(memory: TaintedMemory) -> RollbackItem:
    detail = Message("A text that is needed to take the edit out was erased, or is not UTF-8.")
    return RollbackItem(memory, Fate.CONFLICT, detail=detail)


def _undeleted(cleaning: _Cleaning, texts: dict[int, bytes]) -> RollbackItem:
    memory, text = cleaning.memory, texts.get(cleaning.undeleted.id)
    if text is None:
        return _unreadable(memory)
    return RollbackItem(memory, Fate.REVERT, PlannedChange(memory.head, memory.head.path, text))


def _cleaned(cleaning: _Cleaning, result: Undone | None) -> RollbackItem:
    memory, edits, _ = cleaning
    head, created = memory.head, memory.created(edits[0])
    if result is None:
        return _unreadable(memory)
    if created and not has_prose(result.text):
        return _removed(memory)
    path = head.path
    for revision in reversed(edits):
        if path == revision.path and revision.id not in memory.partial_merges:
            path = revision.former_path or path
    merges = [part for revision in edits if (part := memory.partial_merges.get(revision.id))]
    cleaned = PlannedChange(head, path, result.text.encode())
    if not cleaned.alters_something:
        return RollbackItem(memory, Fate.CLEAN)
    if any(part.approximate for part in merges):
        detail = Message("A merge joined the bad edit with others, and not every line can be traced. Check the result.")
        return RollbackItem(memory, Fate.CONFLICT, cleaned, detail=detail)
    if cleaning.undeleted != cleaning.last:
        detail = Message("Its file was edited while it was deleted. Forcing leaves those edits out.")
        return RollbackItem(memory, Fate.CONFLICT, cleaned, detail=detail)
    if result.approximate:
        detail = Message("Its versions differ too much to follow every line, so clean lines may be lost.")
        return RollbackItem(memory, Fate.CONFLICT, cleaned, detail=detail)
    if created:
        detail = Message("The bad fact created it. Only the lines that were added since then stay.")
        return RollbackItem(memory, Fate.REVERT, cleaned, detail=detail, created=True)
    if overlaps := [overlap for part in (*merges, result) for overlap in part.overlaps]:
        return RollbackItem(memory, Fate.CONFLICT, cleaned, overlaps, Message("Later edits changed the same lines."))
    if any(delete in edits and returned.id not in memory.bad for delete, returned in memory.returns()):
        detail = Message("The bad fact deleted it, and it was written again since. Forcing keeps the lines of both.")
        return RollbackItem(memory, Fate.CONFLICT, cleaned, detail=detail)
    if result.keeps_copies:
        detail = Message("A bad line is also in another place, where someone else wrote it. That copy stays.")
        return RollbackItem(memory, Fate.REVERT, cleaned, detail=detail)
    return RollbackItem(memory, Fate.REVERT, cleaned)
