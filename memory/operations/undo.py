"""Removes the edits of chosen revisions from a memory's text, for reverts and rollbacks."""

from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice

from django.db.models import prefetch_related_objects

from memory.access.audit import UNDOING_ACTIONS
from memory.ledger.models import Revision
from memory.ledger.read.content import iter_texts_oldest_first
from memory.text.encoding import is_utf8
from memory.text.merge.undo import Undone, Version, undo_edits


class _Unreadable(Exception):
    pass


@dataclass(frozen=True)
class UndoRequest:
    revisions: Sequence[Revision]
    """One memory's revisions, oldest first: from just before the first undone one to the one to be corrected."""
    undone: Collection[int]
    """The ids of the revisions to undo. The first of `revisions` can be among them only if it created the memory."""
    clean_parts: Mapping[int, str] = field(default_factory=dict)
    """Maps the id of a revision that is only partly undone to its text with just the part that stays."""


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
            # Skip the rest of this request's texts.
            deque(own_texts, maxlen=0)
    return results


def is_undelete(deleted: Revision, revision: Revision) -> bool:
    """Return whether the revision after a delete brings back an earlier text, instead of a newly written one."""
    return revision.sha256 == deleted.sha256 or revision.batch.action in UNDOING_ACTIONS


def _versions(request: UndoRequest, texts: Iterator[tuple[Revision, bytes | None]]) -> Iterator[Version]:
    """Yield the readable texts for `undo_edits`. An unreadable text's edit counts as part of the next kept edit."""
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
            restoring = revision.batch.action in UNDOING_ACTIONS
            yield Version(text.decode(), undone, anew, anew and delete_undone, restoring)
            deleted, delete_undone, skipped = None, False, False
