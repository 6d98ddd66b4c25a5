"""Taking the edits of chosen revisions out of a memory's text, for reverts and rollbacks."""

from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from django.db.models import prefetch_related_objects

from memory.access.audit import Action
from memory.ledger.models import Revision
from memory.ledger.read.content import iter_texts_oldest_first
from memory.text.encoding import is_utf8
from memory.text.merge.undo import Undone, Version, undo_edits

_UNDOING_ACTIONS = (Action.RESTORE, Action.REVERT, Action.ROLLBACK)


class _Unreadable(Exception):
    pass


@dataclass(frozen=True)
class UndoRequest:
    revisions: Sequence[Revision]
    """One memory's, oldest first: from the last one before those to undo, up to the one whose text is wanted."""
    undone: Collection[int]
    """The ids of those to undo. The first of `revisions` may be one only if it created the memory."""
    clean_parts: Mapping[int, str] = field(default_factory=dict)
    """For an undone revision of which a part stays: its text with that part alone."""


def undo_revisions(requests: Sequence[UndoRequest]) -> list[Undone | None]:
    """Return the result of each request, or None where a text that it needs is erased or is not UTF-8."""
    revisions = list(chain.from_iterable(request.revisions for request in requests))
    prefetch_related_objects(revisions, "batch")
    texts = iter_texts_oldest_first(revisions)
    results: list[Undone | None] = []
    for request in requests:
        own_texts = islice(texts, len(request.revisions))
        try:
            results.append(undo_edits(_versions(request, own_texts)))
        except _Unreadable:
            results.append(None)
            deque(own_texts, maxlen=0)
    return results


def is_undelete(deleted: Revision, revision: Revision) -> bool:
    """Whether the revision after a delete brings back an earlier text, and was not written from scratch."""
    return revision.sha256 == deleted.sha256 or revision.batch.action in _UNDOING_ACTIONS


def _versions(request: UndoRequest, texts: Iterator[tuple[Revision, bytes | None]]) -> Iterator[Version]:
    """Yield the texts that can be read. The edits of the others count as part of the next edit that stays."""
    deleted: Revision | None = None
    delete_undone = skipped = False
    for revision, text in texts:
        undone = revision.id in request.undone
        if revision.deleted:
            deleted, delete_undone = revision, delete_undone if deleted else undone
        elif text is None or not is_utf8(text):
            if undone or revision == request.revisions[-1]:
                raise _Unreadable
            skipped = True
        elif skipped and (delete_undone or (undone and not deleted)):
            raise _Unreadable
        else:
            if undone and deleted and not delete_undone:
                yield Version("", anew=True)
            # An undone delete and an undone write after it are one edit of the text from before the delete.
            anew = deleted is not None and not is_undelete(deleted, revision) and not (undone and delete_undone)
            if (clean_part := request.clean_parts.get(revision.id)) is not None:
                yield Version(clean_part, anew=anew)
            restoring = revision.batch.action in _UNDOING_ACTIONS
            yield Version(text.decode(), undone, anew, anew and delete_undone, restoring)
            deleted, delete_undone, skipped = None, False, False
