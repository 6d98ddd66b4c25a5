"""Describes the planned change of one memory, and commits such changes as one batch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from memory.core.errors import StaleHead
from memory.core.messages import Message
from memory.ledger.batch import commit_requested
from memory.ledger.models import Ref, Revision
from memory.ledger.read.content import text_of, texts_of
from memory.ledger.worktree.lock import lock_and_sync
from memory.ledger.worktree.path_state import PathState, base_texts, current_heads
from memory.ledger.write.commit import CommitMetadata
from memory.ledger.write.nesting import nesting_conflicts
from memory.ledger.write.staging import StagedRevision
from memory.text.encoding import sha256

CHANGED_SINCE_PLANNED = Message("{path} has changed since this was planned, so nothing was changed.")
MOVED_ACROSS_PREFIX = Message("It was moved into or out of the folders that you may read.")
READ_ONLY = Message("You may read it, but not change it.")


@dataclass(frozen=True)
class PlannedChange:
    """The path and text that a memory is to get. With neither `text` nor `then`, the memory is deleted."""

    now: Revision
    """The memory's head when the change was planned."""
    target_path: str
    text: bytes | None = None
    then: Revision | None = None
    """The past revision whose text comes back, in place of `text`. Its text is read only when applying."""
    merged: bool = False
    """Whether the new text keeps edits that were made after the undone one."""

    @property
    def deletes(self) -> bool:
        return self.text is None and self.then is None

    @property
    def op(self) -> Literal["put", "delete", "rename"]:
        if self.deletes:
            return "delete"
        return "put" if self.now.deleted or self.target_path == self.now.path else "rename"

    @property
    def path(self) -> str:
        return self.target_path if self.op == "put" else self.now.path

    @property
    def to(self) -> str | None:
        return self.target_path if self.op == "rename" else None

    @property
    def sha256(self) -> str | None:
        if self.then:
            return self.then.sha256
        return None if self.text is None else sha256(self.text)

    @property
    def alters_something(self) -> bool:
        if self.deletes:
            return not self.now.deleted
        return self.now.deleted or (self.now.path, self.now.sha256) != (self.target_path, self.sha256)


@dataclass(frozen=True)
class Skipped:
    """A memory that an operation leaves as it is, and why."""

    path: str
    detail: str


def find_nesting(ref: Ref, changes: Sequence[PlannedChange]) -> Mapping[int, str]:
    """Return {memory id: why its new path can't be used}, where that path is a folder or lies inside a file."""
    return nesting_conflicts(ref, [(change.now, None if change.deletes else change.target_path) for change in changes])


def commit_changes(
    ref: Ref, changes: Sequence[PlannedChange], metadata: CommitMetadata, expected_head: int | None
) -> int:
    """Commit the changes as one batch, and return the head after it."""
    with lock_and_sync(ref, paths_to_lock(changes)) as states:
        return commit_requested(ref, states, stage_changes(ref, changes, states), metadata, expected_head=expected_head)


def paths_to_lock(changes: Sequence[PlannedChange]) -> list[str]:
    return [path for change in changes for path in (change.now.path, change.target_path)]


def stage_changes(ref: Ref, changes: Sequence[PlannedChange], states: dict[str, PathState]) -> list[StagedRevision]:
    """Stage the changes, whose paths are locked. Raise StaleHead if a memory or a path has changed since the plan."""
    heads = current_heads(ref, [change.now.memory_id for change in changes])
    for change in changes:
        occupant = None if change.deletes else states[change.target_path].head
        in_the_way = occupant is not None and not occupant.deleted and occupant.memory_id not in heads
        if heads[change.now.memory_id] != change.now or in_the_way:
            raise StaleHead(Message(CHANGED_SINCE_PLANNED, path=change.target_path))
    earlier_texts = texts_of(change.then for change in changes if change.then)
    head_texts, staged = base_texts(list(heads.values()), states), []
    for change in changes:
        head = heads[change.now.memory_id]
        text = earlier_texts[change.then.id] if change.then else change.text
        if text is None:
            # A delete keeps the text, so that the memory can be undeleted.
            text = head_texts[head.id] if head.id in head_texts else text_of(head)
        staged.append(StagedRevision(head, head_texts.get(head.id), change.target_path, text, deleted=change.deletes))
    return staged
