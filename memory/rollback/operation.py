"""Applies a rollback as one batch."""

from dataclasses import dataclass, replace

from memory.access.audit import Action
from memory.access.roles import Caller, Permission
from memory.core.errors import Conflict, StaleHead
from memory.core.messages import Message
from memory.ledger.batch import commit_requested, stage_change
from memory.ledger.models import Ref
from memory.ledger.worktree.lock import lock_and_sync
from memory.ledger.worktree.path_state import PathState, base_texts
from memory.ledger.write.staging import StagedRevision
from memory.operations.base import Execution, Operation
from memory.operations.changes import CHANGED_SINCE_PLANNED, paths_to_lock, stage_changes
from memory.rollback.plan import Correction, RollbackPlan, RollbackRequest, plan_rollback


@dataclass(frozen=True)
class Rollback(Operation[RollbackPlan]):
    ref: Ref
    request: RollbackRequest

    permission = Permission.RESTORE

    def plan(self, by: Caller) -> RollbackPlan:
        return plan_rollback(self.ref, self.request, by=by)

    def apply(self, execution: Execution[RollbackPlan]) -> RollbackPlan:
        plan = execution.checked_plan()
        if plan.conflicts:
            raise Conflict(
                "Nothing was rolled back. Conflicts: {count:,}, such as {path}. Force, quarantine or exclude each.",
                count=len(plan.conflicts),
                path=plan.conflicts[0].head.path,
            )
        roots = [{"path": item.head.path} for item in plan.items if item.source is None]
        tasks = [root.task for root in self.request.roots if root.task is not None]
        facts = {"roots": roots, "bad_revisions": sorted(plan.carriers), **({"tasks": tasks} if tasks else {})}
        metadata = execution.metadata(Action.ROLLBACK, **facts)
        changes, corrected = plan.changes, [plan.correction.change.path] if plan.correction else []
        with lock_and_sync(self.ref, [*corrected, *paths_to_lock(changes)]) as states:
            staged = stage_changes(self.ref, changes, states)
            if plan.correction:
                staged += _stage_correction(plan.correction, states)
            head = commit_requested(self.ref, states, staged, metadata, expected_head=execution.expected_head)
        return replace(plan, head=head)


def _stage_correction(correction: Correction, states: dict[str, PathState]) -> list[StagedRevision]:
    path = correction.change.path
    head = states[path].head
    as_planned = head == correction.replaces.head if correction.replaces else head is None or head.deleted
    if not as_planned:
        raise StaleHead(Message(CHANGED_SINCE_PLANNED, path=path))
    staged = stage_change(correction.change, states, base_texts([head] if head else [], states))
    return [staged] if staged.alters_something else []
