"""Lays a task's uncommitted writes over a view, so that the task reads what it wrote."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property

from memory.core.errors import Deleted, NotFound
from memory.ledger.models import Revision
from memory.ledger.read import queries, revisions
from memory.ledger.read.content import text_of, texts_of
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import View
from memory.text.encoding import sha256
from memory.text.paths import check_path


@dataclass(frozen=True)
class UncommittedText:
    """An uncommitted task write. It has the same attributes as `Revision`, so readers can use either."""

    id: int
    path: str
    text: bytes
    deleted: bool
    memory_id: int | None
    """The id of the memory that the task changed, or None if the task created it."""
    written_at: datetime | None = None
    first_written_at: datetime | None = None
    """When the task first wrote to this path."""
    known_version = None

    @cached_property
    def sha256(self) -> str:
        return sha256(self.text)

    @property
    def size(self) -> int:
        return len(self.text)

    @property
    def status(self) -> str:
        return "deleted" if self.deleted else "active"


Entry = Revision | UncommittedText
Overlay = Mapping[str, UncommittedText | None]
"""A task's uncommitted writes by path. The value is None for a path that the task renamed away."""


def text_of_entry(entry: Entry) -> bytes:
    return entry.text if isinstance(entry, UncommittedText) else text_of(entry)


@dataclass(frozen=True)
class OverlayView:
    """A view in which a task's `own` writes replace the recorded memories at the same paths."""

    view: View
    own: Overlay = field(default_factory=dict)

    def find(self, path: str, *, deleted: bool = False) -> Entry:
        """Return the task's text or the revision at `path`, or raise an error that says why there is none."""
        if self.own:
            path = Speller.of(self.view, self.own).path(path, deleted=deleted)
        if path not in self.own:
            return (revisions.find_subject if deleted else revisions.find_memory)(self.view, path)
        self.view.visibility.require(check_path(path))
        if (own := self.own[path]) is None:
            raise NotFound("This task has renamed {path}.", path=path)
        if own.deleted and not deleted:
            raise Deleted("This task has deleted {path}.", path=path)
        return own

    def at_paths(self, paths: Collection[str]) -> dict[str, Entry]:
        """Return the entry at each of the paths that has one, including deleted entries."""
        recorded = self._recorded_at([path for path in paths if path not in self.own])
        return {r.path: r for r in recorded} | {path: own for path in paths if (own := self.own.get(path))}

    def _recorded_at(self, paths: list[str]) -> Iterable[Revision]:
        view = self.view
        if len(paths) > 1:
            return view.memories(deleted=True).filter(path__in=paths)
        # Most writes name one path, and building the query above takes five times as long as this one.
        at_paths = (queries.revision_at_path(view, path) for path in paths if view.visibility.allows(path))
        return [revision for revision in at_paths if revision and (view.include_legacy or not revision.legacy)]

    def live_texts(self, paths: Collection[str]) -> dict[str, tuple[Entry, bytes]]:
        """Return the entry and the text of each of the paths that has a live memory."""
        live = {path: entry for path, entry in self.at_paths(paths).items() if not entry.deleted}
        texts = texts_of(entry for entry in live.values() if isinstance(entry, Revision))
        return {
            path: (entry, entry.text if isinstance(entry, UncommittedText) else texts[entry.id])
            for path, entry in live.items()
        }
