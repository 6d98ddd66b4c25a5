"""A view with a task's own writes laid over it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from memory.core.errors import Deleted, NotFound
from memory.ledger.models import Revision
from memory.ledger.read import revisions
from memory.ledger.read.content import text_of, texts_of
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import View
from memory.text.encoding import sha256
from memory.text.paths import check_path


@dataclass(frozen=True)
class UncommittedText:
    """A text as a task submitted it. It answers to the names of a revision, and has no version."""

    id: int
    path: str
    text: bytes
    deleted: bool
    memory_id: int | None
    """None for a memory that the task created."""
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
"""By path. None where a rename left it empty."""


def text_of_entry(seen: Entry) -> bytes:
    return seen.text if isinstance(seen, UncommittedText) else text_of(seen)


@dataclass(frozen=True)
class OverlayView:
    view: View
    own: Overlay = field(default_factory=dict)

    def find(self, path: str, *, deleted: bool = False) -> Entry:
        """What a read of `path` gives, or the reason why there is nothing."""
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
        """Deleted ones too."""
        recorded = self.view.memories(deleted=True).filter(path__in=[path for path in paths if path not in self.own])
        return {r.path: r for r in recorded} | {path: own for path in paths if (own := self.own.get(path))}

    def live_texts(self, paths: Collection[str]) -> dict[str, tuple[Entry, bytes]]:
        live = {path: seen for path, seen in self.at_paths(paths).items() if not seen.deleted}
        texts = texts_of(seen for seen in live.values() if isinstance(seen, Revision))
        return {
            path: (seen, seen.text if isinstance(seen, UncommittedText) else texts[seen.id])
            for path, seen in live.items()
        }
