"""Compares two revisions of each of many memories, and describes the changed lines in a form that is safe to show."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, NamedTuple

from memory.digest.lines import ChangeKind, LineChange, TextChanges
from memory.ledger.models import Revision
from memory.ledger.read.content import readable_texts
from memory.ledger.read.views import View
from memory.tasks.models import Task
from memory.text.encoding import decode
from memory.text.format.memory_file import without_block


class Gap(StrEnum):
    """Why some or all of a memory's changed lines can't be given."""

    ERASED = "erased"
    """A text that the comparison needs was pruned or forgotten, or is damaged."""
    TOO_LARGE = "too_large"
    FIRST_SEEN = "first_seen"
    """A first scan found the memory, so its lines are older than its history. Only a list of changes has this."""


class Credit(NamedTuple):
    """Who wrote or removed a line. The actor is empty if the texts that would tell were erased or are too many."""

    actor: str = ""
    actor_kind: str = ""
    task: Task | None = None


NOBODY = Credit()


@dataclass
class Counts:
    """Numbers of lines, and of the memories that they are in."""

    files: int = 0
    added: int = 0
    changed: int = 0
    removed: int = 0

    @classmethod
    def of(cls, lines: Sequence[LineChange]) -> "Counts":
        """Count the lines of one memory."""
        added, removed = sum(not line.old for line in lines), sum(not line.new for line in lines)
        return cls(1, added, len(lines) - added - removed, removed)

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            self.files + other.files,
            self.added + other.added,
            self.changed + other.changed,
            self.removed + other.removed,
        )

    @property
    def lines(self) -> int:
        return self.added + self.changed + self.removed


@dataclass(frozen=True)
class Line:
    """A line that was added, changed or removed. Its secrets are masked, and its hidden characters revealed."""

    change: ChangeKind
    number: int
    """Its number in the newer text, or in the older text if it was removed."""
    text: str
    old_text: str | None
    """What a changed line was before."""
    credit: Credit


@dataclass(frozen=True)
class FileLines:
    """What one memory gained and lost."""

    path: str
    op: Literal["create", "update", "rename", "delete"]
    former_path: str | None
    data_version: int
    """The version of its last change."""
    old_version: int | None
    """The version of the text that it is compared with, if there is one."""
    counts: Counts
    lines: list[Line]
    gap: Gap | None

    @property
    def folder(self) -> str:
        return folder_of(self.path)

    @property
    def more_lines(self) -> int:
        return self.counts.lines - len(self.lines)


def folder_of(path: str) -> str:
    """Return the folder that contains a path, with its final slash. It is "" at the top of the store."""
    return path[: path.rfind("/") + 1]


def is_present(view: View, revision: Revision) -> bool:
    """Return whether the revision is live and visible. A memory outside the caller's folders counts as absent."""
    return not revision.deleted and view.visibility.allows(revision.path)


@dataclass
class RevisionPair:
    """Two revisions of a memory. A side is None where the memory is absent."""

    old: Revision | None
    new: Revision | None
    path: str
    data_version: int
    gap: Gap | None = None
    changes: TextChanges | None = None
    credits: dict[LineChange, Credit] = field(default_factory=dict)
    """The writer of each changed line, in the order of the text."""

    @property
    def sides(self) -> list[Revision]:
        return [side for side in (self.old, self.new) if side]

    def describe(self, lines: Sequence[LineChange], limit: int) -> FileLines:
        """Return the counts of these changed lines, with the text of up to `limit` of them."""
        moved_from = self.old.path if self.old and self.new and self.old.path != self.path else None
        shown = [
            Line(
                line.change,
                line.statement.number,
                new if line.new else old,
                old if line.old and line.new else None,
                self.credits.get(line, NOBODY),
            )
            for line, old, new in (self.changes.excerpt(lines, limit) if self.changes and limit else ())
        ]
        return FileLines(
            path=self.path,
            op="delete" if not self.new else "create" if not self.old else "rename" if moved_from else "update",
            former_path=moved_from,
            data_version=self.data_version,
            old_version=self.old.data_version if self.old else None,
            counts=Counts.of(lines),
            lines=shown,
            gap=self.gap,
        )


def compare_pairs(view: View, pairs: Sequence[RevisionPair], known: Mapping[int, bytes]) -> None:
    """Set the `changes` of each pair, or else its `gap`. One query reads the texts whose ids `known` lacks."""
    unknown = (side for pair in pairs for side in pair.sides if side.id not in known and not side.erasure)
    stored = {**known, **readable_texts(unknown)}
    texts = {key: decoded(view, text) for key, text in stored.items()}
    for pair in pairs:
        if all(side.id in texts for side in pair.sides):
            pair.changes = TextChanges.between(*(texts[side.id] if side else "" for side in (pair.old, pair.new)))
            pair.gap = pair.gap if pair.changes else Gap.TOO_LARGE
        else:
            pair.gap = Gap.ERASED


def decoded(view: View, stored: bytes) -> str:
    text, encoding = decode(stored, view.store.encodings)
    return text if encoding == "utf-8" else without_block(text)
