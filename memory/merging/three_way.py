"""Merges proposed changes with the head, memory by memory, and names the conflicts. Nothing here writes."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import StrEnum

from memory.access.visibility import Visibility
from memory.core.limits import LIMITS
from memory.core.messages import Message
from memory.ledger.models import Ref, Revision
from memory.ledger.read.content import readable_texts, text_of
from memory.ledger.read.views import View
from memory.ledger.worktree.lock import lock_and_sync
from memory.ledger.worktree.path_state import PathState, base_texts, current_heads
from memory.ledger.write.staging import StagedRevision
from memory.merging.inputs import MergeInput, paths_in
from memory.text.encoding import decode, is_utf8
from memory.text.merge.document import merge_documents
from memory.text.merge.lines import Merge


class MergeConflict(StrEnum):
    """The kinds of merge conflict. Each value is the message that explains it."""

    OVERLAP = Message("Both changed the same lines or fields.")
    TOO_DIFFERENT = Message("Both changed it, and one changed too many lines to tell whether they overlap.")
    BOTH_CREATED = Message("Another memory was created at this path meanwhile.")
    DELETED = Message("The memory was deleted meanwhile.")
    EDITED = Message("The write deletes a memory that was edited meanwhile.")
    MOVED = Message("The memory was moved or replaced meanwhile.")
    TAKEN = Message("Another memory has taken the new path meanwhile.")
    BASE_LOST = Message("The text that both sides started from was erased, so they can't be merged.")
    UNMERGEABLE = Message("Both changed it, and it is not UTF-8 or would grow too large.")

    @property
    def message(self) -> Message:
        return Message(self.value)


@dataclass(frozen=True)
class MergeResult:
    """The result of merging one proposed change with the head."""

    proposed: MergeInput
    head: Revision | None
    """The revision that the change would replace. It may be a delete."""
    head_text: bytes
    path: str
    """The path of the result. It follows the memory, if that was renamed meanwhile."""
    diverged: bool = False
    """Whether the memory was changed or moved after the writer saw it."""
    conflict: MergeConflict | None = None
    text: bytes | None = None
    """If there is no conflict, the resulting text, or None for a delete."""
    merge: Merge | None = None
    """The line-by-line merge, if both sides changed the text."""
    is_noop: bool = False
    """Whether applying the change would leave the memory as it is."""
    vacated: StagedRevision | None = None
    """If a rename overwrites another memory: the revision that deletes the renamed one at its old path."""
    new_memory_id: int | None = None
    """The memory's id on another branch, if the target has never had this memory."""

    @property
    def current(self) -> bytes | None:
        """The head's text, or None if no live memory is there."""
        return self.head_text if self.head and not self.head.deleted else None

    def editable(self, encodings: Sequence[str]) -> str:
        """Return the text from which a reviewer starts to write the result, with conflict markers if there are any."""
        if self.merge:
            return self.merge.marked
        return decode(self.text or self.proposed.text or self.current or b"", encodings).text

    def stage(self, text: bytes | None) -> list[StagedRevision]:
        """Stage the revisions that give the memory this text, or that delete it if `text` is None."""
        head, old = self.head, self.head_text
        if text is None:
            delete = StagedRevision(head, old, self.path, old, deleted=True, origin=self.proposed.origin)
            return [] if self.current is None else [delete]
        write = StagedRevision(head, old, self.path, text, origin=self.proposed.origin, memory_id=self.new_memory_id)
        return [revision for revision in (write, self.vacated) if revision and revision.alters_something]

    @property
    def staged(self) -> list[StagedRevision]:
        """The revisions that write the result. If there is a conflict, they write the proposed text."""
        return [] if self.is_noop else self.stage(self.proposed.text if self.conflict else self.text)


@dataclass(frozen=True)
class Heads:
    """The newest revisions on the target ref that a merge needs, with their texts."""

    at_path: Mapping[str, Revision | None]
    of_memory: Mapping[int, Revision]
    texts: Mapping[int, bytes]

    def text(self, head: Revision | None) -> bytes:
        return b"" if head is None else self.texts[head.id] if head.id in self.texts else text_of(head)


def _heads_by_memory(ref: Ref, inputs: Collection[MergeInput]) -> dict[int, Revision]:
    return current_heads(ref, [change.memory_id for change in inputs if change.memory_id])


def heads_in(view: View, inputs: Collection[MergeInput]) -> Heads:
    """Load the heads for a preview of the merge, without locks. The view must be the present."""
    at_path = {head.path: head for head in view.at_paths().filter(path__in=paths_in(inputs))}
    of_memory = _heads_by_memory(view.ref, inputs)
    return Heads(at_path, of_memory, readable_texts([*at_path.values(), *of_memory.values()]))


@contextmanager
def lock_heads(
    ref: Ref, inputs: Collection[MergeInput], other_paths: Collection[str] = ()
) -> Iterator[tuple[dict[str, PathState], Heads]]:
    """Lock the inputs' paths, any that their memories have moved to, and `other_paths`. Yield the states and heads."""
    paths = {*paths_in(inputs), *other_paths}
    while True:
        with lock_and_sync(ref, paths) as states:
            at_locked = {state.head.memory_id: state.head for state in states.values() if state.head}
            of_memory = {key: at_locked[key] for change in inputs if (key := change.memory_id or 0) in at_locked}
            of_memory |= _heads_by_memory(ref, [change for change in inputs if change.memory_id not in at_locked])
            unlocked = {head.path for head in of_memory.values() if not head.deleted} - states.keys()
            if not unlocked:
                at_path = {path: state.head for path, state in states.items()}
                yield states, Heads(at_path, of_memory, base_texts(list(filter(None, at_path.values())), states))
                return
        paths |= unlocked


def merge_all(inputs: Sequence[MergeInput], heads: Heads, writable: Visibility) -> list[MergeResult]:
    """Merge each input with its head. A memory that has moved is followed only to a path in `writable`."""
    named, results = paths_in(inputs), []
    for proposed in inputs:
        result = _merge_one(proposed, heads, writable, named)
        is_new = proposed.memory_id not in heads.of_memory
        results.append(replace(result, new_memory_id=proposed.memory_id) if is_new else result)
    return results


def _find_head(
    proposed: MergeInput, heads: Heads, writable: Visibility, named: set[str]
) -> tuple[Revision | None, bool]:
    """Return the revision to merge the input with, and whether the memory that the writer saw is unavailable.

    It is unavailable if another has replaced it, or if it has moved to a path that the merge can't follow it to.
    """
    of_memory, at_path = heads.of_memory.get(proposed.memory_id or 0), heads.at_path.get(proposed.path)
    if of_memory is None or (at_path and at_path.memory_id == of_memory.memory_id):
        return at_path, False
    if of_memory.deleted:
        return at_path, at_path is not None and not at_path.deleted
    can_follow = writable.allows(of_memory.path) and (of_memory.path == proposed.to or of_memory.path not in named)
    return (of_memory, False) if can_follow else (at_path, True)


def _merge_one(proposed: MergeInput, heads: Heads, writable: Visibility, named: set[str]) -> MergeResult:
    head, displaced = _find_head(proposed, heads, writable, named)
    head_path = head.path if head and not head.deleted else proposed.path
    result = MergeResult(proposed, head, heads.text(head), proposed.to if proposed.renames else head_path)
    base, current, text = proposed.base, result.current, proposed.text
    asks_nothing = text == base and not (proposed.renames or proposed.base_lost)
    if asks_nothing or (text == current and result.path == head_path and not displaced):
        return replace(result, text=current, is_noop=True)
    occupant = heads.at_path.get(proposed.to) if proposed.renames else None
    if occupant and occupant != head and not occupant.deleted:
        deletes = [] if displaced else result.stage(None)
        vacated = replace(deletes[0], path=head_path) if deletes else None
        result = MergeResult(proposed, occupant, heads.text(occupant), proposed.to, vacated=vacated)
        return replace(result, diverged=True, conflict=MergeConflict.TAKEN)
    if displaced and proposed.renames:
        # The memory at the old path is not the writer's, so it must not be moved.
        result = MergeResult(proposed, occupant, heads.text(occupant), proposed.to)
    if proposed.base_lost:
        return replace(result, diverged=True, conflict=MergeConflict.BASE_LOST)
    if displaced or (proposed.renames and head_path not in (proposed.path, proposed.to)):
        return replace(result, diverged=True, conflict=MergeConflict.MOVED)
    if current == base:
        return replace(result, diverged=head_path != proposed.path, text=text)
    return _merge_texts(replace(result, diverged=True))


def _merge_texts(result: MergeResult) -> MergeResult:
    base, current, text = result.proposed.base, result.current, result.proposed.text
    if base is None:
        return replace(result, conflict=MergeConflict.BOTH_CREATED)
    if current is None or text is None:
        return replace(result, conflict=MergeConflict.DELETED if current is None else MergeConflict.EDITED)
    if text in (base, current):
        return replace(result, text=current)
    if not all(map(is_utf8, (base, current, text))):
        return replace(result, conflict=MergeConflict.UNMERGEABLE)
    merge = merge_documents(base.decode(), current.decode(), text.decode())
    if merge.overlaps:
        certain = not all(overlap.approximate for overlap in merge.overlaps)
        return replace(result, conflict=MergeConflict.OVERLAP if certain else MergeConflict.TOO_DIFFERENT, merge=merge)
    if len(merged := merge.text.encode()) > LIMITS.text_bytes:
        return replace(result, conflict=MergeConflict.UNMERGEABLE)
    return replace(result, text=merged, merge=merge)
