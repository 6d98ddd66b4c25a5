"""A rollback, as one batch."""

from functools import partial

from memory.access.audit import Action
from memory.access.roles import Caller, Permission
from memory.core.errors import Conflict, StaleHead
from memory.ledger.batch import check_reason, commit_requested, stage_change
from memory.ledger.models import Ref
from memory.ledger.worktree.lock import lock_and_sync
from memory.ledger.worktree.path_state import PathState, base_texts
from memory.ledger.write.commit import CommitMetadata
from memory.ledger.write.staging import StagedRevision
from memory.operations.restore import Move, plan_and_apply, steps_for
from memory.rollback.cleaning import Fate
from memory.rollback.plan import Correction, RollbackPlan, RollbackRequest, plan_rollback


def apply_rollback(ref: Ref, plan: RollbackPlan, *, by: Caller, reason: str, expected_head: int | None = None) -> int:
    """Write exactly what the plan shows. Raises StaleHead if one of its memories has changed since."""
    by.require(Permission.RESTORE)
    check_reason(reason)
    if plan.conflicts:
        raise Conflict(
            "Nothing was rolled back. Conflicts: {count:,}, such as {path}. Force, quarantine or exclude each.",
            count=len(plan.conflicts),
            path=plan.conflicts[0].head.path,
        )
    moves = [Move(item.head, item.path, None if item.fate == Fate.QUARANTINE else item.text) for item in plan.changes]
    corrected = [plan.correction.change.path] if plan.correction else []
    with lock_and_sync(ref, [*corrected, *(path for move in moves for path in (move.now.path, move.path))]) as slots:
        steps = steps_for(ref, moves, slots)
        if plan.correction:
            steps += _correcting_steps(plan.correction, slots)
        facts = {
            "roots": [{"path": item.head.path} for item in plan.items if item.source is None],
            "bad_revisions": sorted(plan.carriers),
        }
        metadata = CommitMetadata(Action.ROLLBACK, by.actor, by.source, reason, facts)
        return commit_requested(ref, slots, steps, metadata, expected_head=expected_head)


def _correcting_steps(correction: Correction, slots: dict[str, PathState]) -> list[StagedRevision]:
    path = correction.change.path
    head = slots[path].head
    as_planned = head == correction.replaces.head if correction.replaces else head is None or head.deleted
    if not as_planned:
        raise StaleHead("{path} has changed since this was planned, so nothing was changed.", path=path)
    step = stage_change(correction.change, slots, base_texts([head] if head else [], slots))
    return [step] if step.alters_something else []


def roll_back(
    ref: Ref,
    request: RollbackRequest,
    *,
    by: Caller,
    reason: str,
    dry_run: bool = False,
    expected_head: int | None = None,
) -> tuple[RollbackPlan, int]:
    """Plan and apply in one go. Returns the plan, and the head after it."""
    apply = partial(apply_rollback, ref, by=by, reason=reason, expected_head=expected_head)
    return plan_and_apply(
        lambda: plan_rollback(ref, request, by=by), apply, dry_run=dry_run, expected_head=expected_head
    )
