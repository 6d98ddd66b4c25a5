"""What becomes of one tainted memory: it goes, it loses its bad lines, or a person has to choose."""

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
    QUARANTINE = "quarantine"
    REVERT = "revert"
    CONFLICT = "conflict"
    CLEAN = "clean"
    """Nothing bad is left in it."""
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
    """The bad fact created it, and it stays for the lines that others added."""

    @property
    def head(self) -> Revision:
        return self.memory.head

    @property
    def source(self) -> Revision | None:
        """What it was first found to be derived from. None for a root."""
        return next(iter(self.memory.bad.values()))

    @property
    def change(self) -> PlannedChange | None:
        """What the rollback does to the memory, if anything. A quarantine is a delete."""
        if self.fate == Fate.QUARANTINE:
            return PlannedChange(self.head, self.head.path)
        return self.cleaned if self.fate == Fate.REVERT else None


class _Cleaning(NamedTuple):
    """A memory whose fate depends on its texts."""

    memory: TaintedMemory
    edits: list[Revision]
    """The bad revisions to undo, oldest first. The first may have created it, and some may be deletes."""
    last: Revision
    """The revision whose text is cleaned: the head, or the one before a bad delete."""

    @property
    def undeleted(self) -> Revision:
        """The revision whose text comes back after a bad delete. It has any clean edits of the deleted file."""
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
    """Return what a rollback would do to each memory, before the operator's choices."""
    found = [_without_reading(memory) for memory in memories]
    results = iter(undo_revisions([each.request for each in found if isinstance(each, _Cleaning) and each.edits]))
    restored = readable_texts(each.undeleted for each in found if isinstance(each, _Cleaning) and not each.edits)
    return [
        each
        if isinstance(each, RollbackItem)
        else _cleaned(each, next(results))
        if each.edits
        else _undeleted(each, restored)
        for each in found
    ]


def _gone(memory: TaintedMemory) -> RollbackItem:
    """Return the item for a memory of which nothing is to stay."""
    return RollbackItem(memory, Fate.CLEAN if memory.head.deleted else Fate.QUARANTINE)


def _edits_to_undo(memory: TaintedMemory, last: Revision) -> list[Revision]:
    """Return the bad revisions whose effect may be left in `last`, oldest first."""
    # Each bad delete that is still to be undone, with the revision after it.
    start, replacing = 0, set[int]()
    for delete, returned in memory.returns():
        if delete.id in memory.bad and memory.before(delete):
            # A clean undelete has undone the delete already.
            replacing |= {delete.id, returned.id} if returned.id in memory.bad or memory.is_rewrite(returned) else set()
        elif memory.is_rewrite(returned):
            # What came before is gone, unless its lines were written again.
            start, replacing = memory.position(returned), set()

    def is_left(bad: Revision) -> bool:
        if bad.deleted or bad.id in replacing:
            return bad.id in replacing
        cleaned = memory.created(bad) and memory.was_rolled_back(bad)
        return memory.holds(last, bad) or (memory.position(bad) >= start and not cleaned)

    return [revision for revision in memory.chain if revision.id in memory.bad and is_left(revision)]


def _without_reading(memory: TaintedMemory) -> RollbackItem | _Cleaning:
    """Decide a memory's fate from its revisions alone, or return what must be read to decide it."""
    head = memory.head
    # A file that is marked deleted can still be edited on disk, so the delete need not be the head.
    delete = next(reversed(list(takewhile(attrgetter("deleted"), reversed(memory.chain)))), None)
    last = memory.before(delete) if delete and delete.id in memory.bad else head
    if memory.whole or last is None or last.deleted:
        return _gone(memory)
    edits = _edits_to_undo(memory, last)
    ids = {revision.id for revision in edits}
    replacements = {returned.id for delete, returned in memory.returns() if delete.id in ids}
    creations = [index for index, r in enumerate(edits) if memory.created(r) and r.id not in replacements]
    if creations:
        edits = edits[creations[0] :]
        since = memory.chain[memory.position(edits[0]) : memory.position(last) + 1]
        rewrites = (new for old, new in pairwise(since) if new.sha256 != old.sha256)
        if all(revision.id in memory.bad and revision.id not in memory.without for revision in rewrites):
            return _gone(memory)
    elif any(revision.id in memory.without and not memory.without[revision.id] for revision in edits):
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
        return _gone(memory)
    path = head.path
    for revision in reversed(edits):
        if path == revision.path and revision.id not in memory.without:
            path = revision.former_path or path
    merges = [part for revision in edits if (part := memory.without.get(revision.id))]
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
