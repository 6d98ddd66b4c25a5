"""The operation that undoes an experiment's harmful lines in the current texts."""

from collections import defaultdict
from dataclasses import dataclass, replace

from memory.access.audit import Action
from memory.access.roles import Caller, Permission
from memory.core.errors import Conflict
from memory.core.messages import Message
from memory.disk.directory import require_size
from memory.experiments.lifecycle import WITH_CAUSES
from memory.experiments.lines import ReadLine, read_lines
from memory.experiments.models import Conclusion, Experiment
from memory.experiments.undo import EditableText
from memory.ledger.models import OPEN, Revision
from memory.ledger.read.content import readable_texts
from memory.ledger.read.revisions import latest_in
from memory.ledger.read.views import open_view
from memory.operations.base import Execution, Operation
from memory.operations.changes import READ_ONLY, PlannedChange, Skipped, commit_changes, find_nesting
from memory.operations.revert import RevertPlan

_NOT_VISIBLE = Message("It was moved out of the folders that you may read.")
_ERASED = Message("The version that had its lines was forgotten.")
_NOTHING_LEFT = Message("Nothing is left to undo: its added lines are gone, and its removed lines are back.")
_ONLY_MOVED = Message(
    "A line at fault only moved, within the memory or together with it. Revert the batch that moved it."
)
_PATH_TAKEN = Message("It was deleted, and another memory has its path.")
_ENCODING = Message("Its encoding can't be kept, so edit it by hand.")


def has_lines_to_remove(experiment: Experiment) -> bool:
    """Return whether the experiment found causes, or that one line hurts."""
    harmful = experiment.conclusion in (*WITH_CAUSES, Conclusion.HURTS)
    return harmful and experiment.lines.exclude(number=None).exists()


@dataclass(frozen=True)
class RemoveLines(Operation[RevertPlan]):
    """Remove the added lines and put back the removed ones, wherever their memories are now. The batch is a revert."""

    experiment: Experiment

    permission = Permission.RESTORE

    def plan(self, by: Caller) -> RevertPlan:
        experiment, store = self.experiment, self.experiment.store
        if not has_lines_to_remove(experiment):
            raise Conflict("Experiment {number} has found no line that does harm.", number=experiment.id)
        by_memory = defaultdict[int, list[ReadLine]](list)
        with open_view(store.main, by) as view:
            for read in read_lines(experiment):
                if read.line.number:
                    by_memory[read.line.revision.memory_id].append(read)
            heads = latest_in(view, by_memory)
            texts = readable_texts(heads.values())
        changes, skipped = list[PlannedChange](), list[Skipped]()
        for memory_id, lines in by_memory.items():
            head = heads.get(memory_id)
            outcome = _change_of(head, texts.get(head.id), lines, store.encodings, by) if head else _NOT_VISIBLE
            if isinstance(outcome, PlannedChange):
                changes.append(outcome)
            else:
                skipped.append(Skipped((head or lines[0].line.revision).path, outcome))
        nesting = find_nesting(store.main, changes)
        skipped += [
            Skipped(each.path, nesting[each.now.memory_id]) for each in changes if each.now.memory_id in nesting
        ]
        changes = [change for change in changes if change.now.memory_id not in nesting]
        version = experiment.figures.get("first_bad_version", experiment.data_version)
        return RevertPlan(version, changes, skipped=skipped, head=view.head)

    def apply(self, execution: Execution[RevertPlan]) -> RevertPlan:
        experiment, plan = self.experiment, execution.checked_plan()
        if not plan.changes:
            return plan
        for change in plan.changes:
            require_size(change.path, change.text)
        metadata = execution.metadata(Action.REVERT, experiment=experiment.id)
        version = commit_changes(experiment.store.main, plan.changes, metadata, execution.expected_head)
        Experiment.objects.filter(id=experiment.id).update(removal_version=version)
        return replace(plan, head=version)


def _change_of(
    head: Revision, text: bytes | None, lines: list[ReadLine], encodings: list[str], by: Caller
) -> PlannedChange | str:
    """Return the change that undoes one memory's lines, or why there is none. A memory without lines is deleted."""
    if not by.writable.allows(head.path):
        return READ_ONLY
    if text is None or not (readable := [read for read in lines if read.context]):
        return _ERASED
    try:
        editable = EditableText(text, encodings)
        if head.deleted:
            editable.clear()
        undone = [editable.undo(read) for read in sorted(readable, key=lambda read: read.line.number or 0)]
        if not any(undone):
            return _ONLY_MOVED if any(read.line.only_moved for read in readable) else _NOTHING_LEFT
        new_text = None if editable.is_empty else editable.encoded()
    except UnicodeError:
        return _ENCODING
    return PlannedChange(head, head.path, new_text) if head.path_until == OPEN else _PATH_TAKEN
