"""Reverts one batch as a new batch, and keeps the edits that were made after it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby
from operator import attrgetter

from memory.access.audit import Action
from memory.access.roles import Caller, Permission
from memory.core.errors import Conflict, InvalidInput
from memory.core.messages import Message
from memory.disk.directory import require_size
from memory.history.log import find_batch
from memory.ledger.models import Ref, Revision, SkippedFile
from memory.ledger.read import revisions
from memory.ledger.read.content import readable_texts
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import View, open_view
from memory.ledger.worktree.path_state import current_heads
from memory.ledger.worktree.scan import scan_if_main
from memory.operations.base import Execution, Operation, Plan
from memory.operations.changes import (
    MOVED_ACROSS_PREFIX,
    READ_ONLY,
    PlannedChange,
    Skipped,
    commit_changes,
    find_nesting,
)
from memory.operations.undo import UndoRequest, undo_revisions
from memory.text.merge.lines import Overlap
from memory.text.merge.undo import Undone
from memory.text.paths import composed


@dataclass(frozen=True)
class RevertConflict:
    """A memory in which the revert would also undo later work."""

    anyway: PlannedChange
    """The change that is made if the conflict is forced."""
    detail: str
    overlaps: Sequence[Overlap] = ()
    """The overlapping edits. Base is the batch's text, ours is the head's, and theirs is from before the batch."""

    @property
    def path(self) -> str:
        return self.anyway.now.path


@dataclass(frozen=True)
class RevertPlan(Plan):
    version: int
    changes: list[PlannedChange] = field(default_factory=list)
    conflicts: list[RevertConflict] = field(default_factory=list)
    """The conflicts that were not forced. Their files stay as they are."""
    forced: list[RevertConflict] = field(default_factory=list)
    """The conflicts that were forced. Their changes are in `changes`."""
    skipped: list[Skipped] = field(default_factory=list)

    def identity(self) -> object:
        return [self.changes, [conflict.path for conflict in self.conflicts]]


@dataclass(frozen=True)
class Revert(Operation[RevertPlan]):
    ref: Ref
    version: int
    force: Collection[str] = ()
    """The paths at which the earlier text wins a conflict."""
    skip_conflicts: bool = field(default=False, compare=False)
    """Leave the files of the other conflicts as they are, instead of refusing the whole revert."""
    strict: bool = field(default=True, compare=False)
    """Refuse a path in `force` that has no conflict."""

    permission = Permission.RESTORE

    def plan(self, by: Caller) -> RevertPlan:
        return plan_revert(self.ref, self.version, by=by, force=self.force)

    def validate(self, plan: RevertPlan) -> None:
        forced = {composed(conflict.path) for conflict in plan.forced}
        if self.strict and (unknown := [path for path in self.force if composed(path) not in forced]):
            raise InvalidInput("force names {path}, which has no conflict.", path=min(unknown))

    def apply(self, execution: Execution[RevertPlan]) -> RevertPlan:
        plan = execution.checked_plan()
        if plan.conflicts and not self.skip_conflicts:
            raise Conflict(
                "Nothing was reverted. Files with a conflict: {count:,}, such as {path}. Force each, or skip them.",
                count=len(plan.conflicts),
                path=plan.conflicts[0].path,
            )
        for change in plan.changes:
            require_size(change.path, change.text)
        metadata = execution.metadata(
            Action.REVERT,
            reverted_version=plan.version,
            forced=[{"path": conflict.path} for conflict in plan.forced],
            left=[{"path": conflict.path} for conflict in plan.conflicts],
        )
        return replace(plan, head=commit_changes(self.ref, plan.changes, metadata, execution.expected_head))


def plan_revert(ref: Ref, version: int, *, by: Caller, force: Collection[str] = ()) -> RevertPlan:
    """Plan the revert of the batch at `version`. In the files that `force` names, the earlier text wins a conflict."""
    forced_paths = set(Speller(ref, by.visibility).paths(force, deleted=True).values())
    scan_if_main(ref)
    with open_view(ref, by) as view:
        batch = find_batch(view, version).batch
        written = list(view.revisions().filter(batch=batch).order_by("path", "id"))
        earlier, heads = revisions.predecessors(view, written), current_heads(ref, [r.memory_id for r in written])
        touched = [r for r in written if r.memory_id in earlier]
        texts = readable_texts([*touched, *earlier.values(), *(heads[r.memory_id] for r in touched)])
        undone = _undo_edited(view, [(earlier[r.memory_id], r, heads[r.memory_id]) for r in touched])
        plan = RevertPlan(version, head=view.head)
        for revision in written:
            before, now = earlier.get(revision.memory_id), heads[revision.memory_id]
            outcome = _obstacle(view, by, before, revision, now, texts) or _reverse(
                view, before, revision, now, texts, undone.get(revision.memory_id)
            )
            if isinstance(outcome, Skipped):
                plan.skipped.append(outcome)
            elif isinstance(outcome, RevertConflict) and outcome.path in forced_paths:
                plan.forced.append(outcome)
                if outcome.anyway.alters_something:
                    plan.changes.append(outcome.anyway)
            elif isinstance(outcome, RevertConflict):
                plan.conflicts.append(outcome)
            elif outcome and outcome.alters_something:
                plan.changes.append(outcome)
        return _without_blocked(view, plan)


def _obstacle(
    view: View, by: Caller, before: Revision | None, revision: Revision, now: Revision, texts: dict[int, bytes]
) -> Skipped | None:
    """Return why the batch's change of one memory can't be reverted, or None if it can."""
    paths = [state.path for state in (before, now) if state]
    if not all(view.visibility.allows(path) for path in paths):
        return Skipped(revision.path, MOVED_ACROSS_PREFIX)
    if not all(map(by.writable.allows, paths)):
        return Skipped(now.path, READ_ONLY)
    if before is None and revision.before:
        return Skipped(now.path, Message("Its state before that batch is not known."))
    if before and not all(state.id in texts for state in (before, revision, now) if not state.deleted):
        return Skipped(now.path, Message("A text that the revert needs was erased, or is damaged."))
    if refusal := next(filter(None, map(view.store.directory.refusal, paths)), None):
        return Skipped(now.path, Message("It is no longer watched: {refusal}.", refusal=refusal))
    return None


def _edited_while_deleted(view: View, deletion: Revision, now: Revision) -> bool:
    """Return whether the memory has stayed deleted since `deletion`, and its hidden text has changed."""
    return now.deleted and now.sha256 != deletion.sha256 and revisions.deletion_of(view, now) == deletion


def _reverse(
    view: View,
    before: Revision | None,
    revision: Revision,
    now: Revision,
    texts: dict[int, bytes],
    undone: Undone | None,
) -> PlannedChange | RevertConflict | None:
    """Return the change or the conflict that reverts `revision`, or None if there is nothing to do.

    `before` is the revision that it replaced, `now` is the head, and `undone` is the head's text without its edit.
    """
    if before is None or before.deleted:
        deletion = PlannedChange(now, now.path)
        if revision.deleted or now.deleted:
            return None
        if now.sha256 == revision.sha256:
            return deletion
        return RevertConflict(deletion, Message("The batch created it, and it was edited since. Reverting deletes it."))
    path = before.path if now.path == revision.path or now.deleted else now.path
    as_before = PlannedChange(now, path, texts[before.id])
    if revision.deleted:
        if now.id in texts and _edited_while_deleted(view, revision, now):
            return PlannedChange(now, path, texts[now.id], merged=True)
        if now.deleted or now.sha256 == before.sha256:
            return as_before
        return RevertConflict(as_before, Message("The batch deleted it, and it was written again since."))
    if now.deleted:
        if (before.path, before.sha256) == (revision.path, revision.sha256):
            return None
        return RevertConflict(as_before, Message("It was deleted since. Reverting brings it back."))
    if now.sha256 in (revision.sha256, before.sha256):
        return as_before
    if before.sha256 == revision.sha256:
        return PlannedChange(now, path, texts[now.id], merged=True)
    if undone is None:
        return RevertConflict(as_before, Message("It was edited since, and only UTF-8 can be merged."))
    merged = PlannedChange(now, path, undone.text.encode(), merged=True)
    if undone.overlaps:
        return RevertConflict(merged, Message("Later edits changed the same lines."), undone.overlaps)
    if undone.approximate:
        return RevertConflict(
            merged, Message("Its versions differ too much to follow every line, so clean lines may be lost.")
        )
    if undone.removes_moved_lines:
        return RevertConflict(merged, Message("Lines that the batch added were moved since. Reverting removes them."))
    return merged


def _undo_edited(view: View, edits: list[tuple[Revision, Revision, Revision]]) -> dict[int, Undone | None]:
    """Return {memory id: the head's text without the batch's edit}. Each of `edits` is (before, revision, head)."""
    by_memory = {
        revision.memory_id: (before, revision)
        for before, revision, now in edits
        if not (before.deleted or revision.deleted or now.deleted)
        and len({before.sha256, revision.sha256, now.sha256}) == 3
    }
    if not by_memory:
        return {}
    version = edits[0][1].data_version
    later = view.revisions().filter(memory__in=by_memory, data_version__gt=version).order_by("memory", "data_version")
    requests = {
        memory: UndoRequest([*by_memory[memory], *chain], {by_memory[memory][1].id})
        for memory, chain in groupby(later, attrgetter("memory_id"))
    }
    return dict(zip(requests, undo_revisions(list(requests.values())), strict=True))


def _without_blocked(view: View, plan: RevertPlan) -> RevertPlan:
    """Leave out the changes that would overwrite another memory, or a file of which the ledger has no copy."""
    wanted = {path for change in plan.changes for path in (change.now.path, change.target_path)}
    left_alone = dict(SkippedFile.objects.filter(store=view.store, path__in=wanted).values_list("path", "detail"))
    occupants = dict(view.memories().filter(path__in=wanted).values_list("path", "memory_id"))
    changes, skipped = plan.changes, list(plan.skipped)
    while True:
        moving = {change.now.memory_id for change in changes}
        taken = {path for path, memory in occupants.items() if memory not in moving}
        nested = find_nesting(view.ref, changes)
        kept = []
        for change in changes:
            path, to = change.now.path, change.target_path
            if detail := left_alone.get(path) or left_alone.get(to) or nested.get(change.now.memory_id):
                skipped.append(Skipped(path, detail))
            elif change.text is not None and to in taken:
                detail = Message("{path} would move back to {to}, where another memory is.", path=path, to=to)
                skipped.append(Skipped(path, detail))
            else:
                kept.append(change)
                taken.update([] if change.text is None else [to])
        # A memory that stays where it is may in turn block another.
        if len(kept) == len(changes):
            return replace(plan, changes=kept, skipped=skipped)
        changes = kept
