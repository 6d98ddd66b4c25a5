"""Finds the author of a change. It is the batch's actor, unless a merge or a sync brought in another's work."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

from django.db.models import Q
from django.dispatch import Signal

from memory.access.audit import Action
from memory.ledger.models import Batch, Derivation, Revision

CARRYING_ACTIONS = (Action.MERGE, Action.SYNC, Action.MIGRATE)
"""The actions whose batches bring in work that was written on another branch, or that waited for review."""
proposed_texts_wanted = Signal()
"""Sent by `proposed_texts`. The merging app answers it, because the ledger may not import that app."""


class Author(NamedTuple):
    name: str
    kind: str
    approved_by: str = ""
    """The reviewers, if the change needed any."""


def author_of(change: Batch | Revision) -> Author:
    """Return who wrote a batch or a revision. For a merge of several writers' edits, return the last writer."""
    batch = change if isinstance(change, Batch) else change.batch
    for written in (change, batch):
        if written.author:
            return Author(written.author, written.author_kind, batch.approved_by)
    return Author(batch.actor, batch.actor_kind, batch.approved_by)


def written_by(name: str, kind: str = "") -> Q:
    """Return a filter for the revisions for which `author_of` gives this name and, if one is given, this kind."""

    def is_in(column: str) -> Q:
        return Q((column, name)) & (Q((f"{column}_kind", kind)) if kind else Q())

    return (
        is_in("author") | Q(is_in("batch__author"), author="") | Q(is_in("batch__actor"), author="", batch__author="")
    )


def credit_carried(written: Iterable[tuple[Revision, Collection[int]]]) -> None:
    """Set the author of each unsaved revision to that of the newest revision which it merges from another branch."""
    last_parts = [(revision, max(carried)) for revision, carried in written if carried]
    if not last_parts:
        return
    parts = Revision.objects.select_related("batch").in_bulk([part for _, part in last_parts])
    for revision, part in last_parts:
        if part in parts:
            revision.author, revision.author_kind, _ = author_of(parts[part])


def parts_of(revisions: Collection[int]) -> dict[int, list[Revision]]:
    """Return a dict from each merged revision's id to the other branch's revisions that went into it, oldest first."""
    carried = Derivation.objects.filter(kind=Derivation.Kind.CARRIED, revision__in=revisions)
    parts = defaultdict(list)
    for edge in carried.select_related("source__batch").order_by("source_version"):
        parts[edge.revision_id].append(edge.source)
    return dict(parts)


def proposed_texts(revisions: Collection[int]) -> dict[int, bytes]:
    """Return a dict from revision id to its text as proposed, for those that a reviewer may have edited."""
    answers: list[Any] = proposed_texts_wanted.send(Revision, revisions=revisions) if revisions else []
    return {key: text for _, texts in answers for key, text in texts.items()}
