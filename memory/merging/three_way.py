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
from memory.merging.inputs import MergeInput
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
    conflict: MergeConflict | None = None
    text: bytes | None = None
    """If there is no conflict, the resulting text, or None for a delete."""
    merge: Merge | None = None
    """The line-by-line merge, if both sides changed the text."""
    is_noop: bool = False
    """Whether the change would change nothing."""
    vacated: StagedRevision | None = None
    """For a rename onto another memory: the delete at the old path."""
    newcomer: int | None = None
    """The memory's id, if the target branch has never had this memory."""

    @property
    def current(self) -> bytes | None:
        return self.head_text if self.head and not self.head.deleted else None

    def editable(self, encodings: Sequence[str]) -> str:
        """Return the text from which a reviewer starts to write the result, with conflict markers if there are any."""
        if self.merge:
            return self.merge.marked
        return decode(self.text or self.proposed.text or self.current or b"", encodings).text

    def stage(self, text: bytes | None) -> list[StagedRevision]:
        """Stage the revisions that give the memory this text, or that delete it if `text` is None."""
        if text is None:
            gone = self.head is None or self.head.deleted
            return [] if gone else [StagedRevision(self.head, self.head_text, self.path, self.head_text, deleted=True)]
        step = StagedRevision(
            self.head, self.head_text, self.path, text, origin=self.proposed.origin, memory_id=self.newcomer
        )
        return [step for step in (step, self.vacated) if step and step.alters_something]


@dataclass(frozen=True)
class Heads:
    """The newest revisions on the target ref that a merge needs, with their texts."""

    at_path: Mapping[str, Revision | None]
    of_memory: Mapping[int, Revision]
    texts: Mapping[int, bytes]

    def text(self, head: Revision | None) -> bytes:
        return b"" if head is None else self.texts[head.id] if head.id in self.texts else text_of(head)


def _memory_ids(candidates: Collection[MergeInput]) -> list[int]:
    return [candidate.memory_id for candidate in candidates if candidate.memory_id]


def heads_in(view: View, candidates: Collection[MergeInput]) -> Heads:
    """Load the heads for a preview of the merge, without locks. The view must be the present."""
    holders = view.at_paths().filter(path__in=[path for c in candidates for path in (c.path, c.to)])
    at_path, of_memory = {r.path: r for r in holders}, current_heads(view.ref, _memory_ids(candidates))
    return Heads(at_path, of_memory, readable_texts([*at_path.values(), *of_memory.values()]))


@contextmanager
def lock_heads(
    ref: Ref, paths: Collection[str], candidates: Collection[MergeInput]
) -> Iterator[tuple[dict[str, PathState], Heads]]:
    """Lock the paths, and any that the inputs' memories have moved to. Yield the paths' states and the heads."""
    wanted = set(paths)
    while True:
        with lock_and_sync(ref, wanted) as slots:
            of_memory = current_heads(ref, _memory_ids(candidates))
            lacking = {head.path for head in of_memory.values() if not head.deleted} - slots.keys()
            if not lacking:
                at_path = {path: slot.head for path, slot in slots.items()}
                yield slots, Heads(at_path, of_memory, base_texts(list(filter(None, at_path.values())), slots))
                return
        wanted |= lacking


def merge_all(candidates: Sequence[MergeInput], heads: Heads, visibility: Visibility) -> list[MergeResult]:
    """Merge each input with its head."""
    named = {path for candidate in candidates for path in (candidate.path, candidate.to)}
    weighed = [_weigh(candidate, heads, visibility, named) for candidate in candidates]
    return [
        w if w.proposed.memory_id in heads.of_memory else replace(w, newcomer=w.proposed.memory_id) for w in weighed
    ]


def _find_head(
    candidate: MergeInput, heads: Heads, visibility: Visibility, named: set[str]
) -> tuple[Revision | None, bool]:
    """Return the revision to merge the input with, and whether its memory was replaced or moved out of reach."""
    own, holder = heads.of_memory.get(candidate.memory_id or 0), heads.at_path.get(candidate.path)
    if own is None or (holder and holder.memory_id == own.memory_id):
        return holder, False
    if own.deleted:
        return holder, holder is not None and not holder.deleted
    within_reach = visibility.allows(own.path) and (own.path == candidate.to or own.path not in named)
    return (own, False) if within_reach else (holder, True)


def _weigh(candidate: MergeInput, heads: Heads, visibility: Visibility, named: set[str]) -> MergeResult:
    head, astray = _find_head(candidate, heads, visibility, named)
    place = head.path if head and not head.deleted else candidate.path
    found = MergeResult(candidate, head, heads.text(head), candidate.to if candidate.renames else place)
    base, current, text = candidate.base, found.current, candidate.text
    asks_nothing = text == base and not (candidate.renames or candidate.base_lost)
    if asks_nothing or (text == current and found.path == place and not astray):
        return replace(found, text=current, is_noop=True)
    if candidate.base_lost:
        return replace(found, diverged=True, conflict=MergeConflict.BASE_LOST)
    occupant = heads.at_path.get(candidate.to) if candidate.renames else None
    if occupant and occupant != head and not occupant.deleted:
        source = found.stage(None) if not astray else []
        vacated = replace(source[0], path=place) if source else None
        return MergeResult(
            candidate, occupant, heads.text(occupant), candidate.to, True, MergeConflict.TAKEN, vacated=vacated
        )
    if astray and candidate.renames:
        # Whatever lies at the old path is not the writer's to move.
        found = MergeResult(candidate, occupant, heads.text(occupant), candidate.to)
    if astray or (candidate.renames and place not in (candidate.path, candidate.to)):
        return replace(found, diverged=True, conflict=MergeConflict.MOVED)
    if current == base:
        return replace(found, diverged=place != candidate.path, text=text)
    return _merged(replace(found, diverged=True))


def _merged(found: MergeResult) -> MergeResult:
    base, current, text = found.proposed.base, found.current, found.proposed.text
    if base is None or current is None or text is None:
        clash = (
            MergeConflict.BOTH_CREATED
            if base is None
            else MergeConflict.DELETED
            if current is None
            else MergeConflict.EDITED
        )
        return replace(found, conflict=clash)
    if text in (base, current):
        return replace(found, text=current)
    if not all(map(is_utf8, (base, current, text))):
        return replace(found, conflict=MergeConflict.UNMERGEABLE)
    merge = merge_documents(base.decode(), current.decode(), text.decode())
    if merge.overlaps:
        certain = not all(overlap.approximate for overlap in merge.overlaps)
        return replace(found, conflict=MergeConflict.OVERLAP if certain else MergeConflict.TOO_DIFFERENT, merge=merge)
    if len(merged := merge.text.encode()) > LIMITS.text_bytes:
        return replace(found, conflict=MergeConflict.UNMERGEABLE)
    return replace(found, text=merged, merge=merge)
