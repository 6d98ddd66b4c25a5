"""Tells when the memories of a view were created and last changed."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from memory.ledger.read import queries
from memory.ledger.read.listing import ListedMemory
from memory.ledger.read.overlay import Entry, UncommittedText
from memory.ledger.read.views import View
from memory.text.versions import to_time


class Times(NamedTuple):
    """The times of one memory. Each is None if it is unknown."""

    created_at: datetime | None
    updated_at: datetime | None


def times_of(view: View, entries: Collection[Entry | ListedMemory]) -> dict[str, Times]:
    """Return the entries' times by path, with at most one statement.

    A memory was created by its first revision that the caller may see, whatever renames and deletes followed.
    """
    if unknown := {entry.memory_id for entry in entries if entry.memory_id} - view.creations.keys():
        view.creations.update(queries.creations(view, unknown))
    return {entry.path: _times(view, entry) for entry in entries}


def _times(view: View, entry: Entry | ListedMemory) -> Times:
    created_at = _time(view.creations[entry.memory_id]) if entry.memory_id else None
    if isinstance(entry, UncommittedText):
        return Times(created_at if entry.memory_id else entry.first_written_at, entry.written_at)
    return Times(created_at, _time(entry.known_version))


def _time(version: int | None) -> datetime | None:
    return None if version is None else to_time(version)
