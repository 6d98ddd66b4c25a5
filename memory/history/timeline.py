"""Lists a memory's revisions, together with the entries of any history block that was not imported."""

from collections.abc import Iterator
from dataclasses import dataclass

from memory.core.errors import InvalidInput, NotFound
from memory.db.pagination import Page, page_of
from memory.history import queries
from memory.ledger.models import CarriedHistory, Revision
from memory.ledger.read.views import View
from memory.text.format.file_history import entries_of, file_versions
from memory.text.format.history_block import HistoryEntry
from memory.text.format.memory_file import parse_file


@dataclass(frozen=True)
class TimelineEntry:
    revision: Revision
    carried: HistoryEntry | None = None
    """If set, this is not a revision but an entry of the history block that `revision` arrived with."""
    position: int = 0


def timeline(view: View, subject: Revision, *, after: str = "", limit: int) -> Page[TimelineEntry]:
    """Return a page of the memory's timeline, newest first, from the view's version back and across renames."""
    try:
        version, position = map(int, after.split(":")) if after else (view.version, -1)
    except ValueError:
        raise InvalidInput("The cursor is not one of a timeline.") from None
    rows = queries.newest_revisions(view, subject.memory_id, max(0, min(version, view.version)), limit + 2)

    def entries() -> Iterator[TimelineEntry]:
        for revision, carried_count in rows:
            # A single carried entry only repeats the revision, under another program's version number.
            carried = _carried_entries(revision) if (carried_count or 0) > 1 else []
            for index, entry in enumerate([None, *carried]):
                if revision.data_version < version or index > position:
                    yield TimelineEntry(revision, entry, index)

    return page_of(entries(), limit, lambda entry: f"{entry.revision.data_version}:{entry.position}")


def _carried_entries(revision: Revision) -> list[HistoryEntry]:
    history = CarriedHistory.objects.get(revision=revision)
    block = parse_file(bytes(history.file)).block
    return [entry for entry in entries_of(block) if entry.data_version in history.versions] if block else []


def carried_text(view: View, subject: Revision, version: int) -> bytes:
    """Return the text of a version that exists only in a history block which was not imported."""
    revisions = view.revisions().filter(memory_id=subject.memory_id)
    if history := CarriedHistory.objects.filter(revision__in=revisions, versions__contains=[version]).first():
        for past in file_versions(parse_file(bytes(history.file))):
            if past.data_version == version:
                return past.text
    raise NotFound("No history that arrived in {path} has the version {version}.", path=subject.path, version=version)
