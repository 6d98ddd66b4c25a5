"""Reverting one batch, as a new batch."""

from collections.abc import Collection
from functools import partial

from memory.access.audit import Action
from memory.access.roles import Caller, Permission
from memory.core.errors import Conflict
from memory.disk.directory import require_size
from memory.ledger.batch import check_reason
from memory.ledger.models import Ref
from memory.ledger.write.commit import CommitMetadata, require_head
from memory.operations.restore import Move, apply_moves, plan_and_apply
from memory.operations.revert_plan import RevertPlan, plan_revert, require_conflicts_named


def apply_revert(
    ref: Ref,
    plan: RevertPlan,
    *,
    by: Caller,
    reason: str,
    skip_conflicts: bool = False,
    expected_head: int | None = None,
) -> int:
    by.require(Permission.RESTORE)
    check_reason(reason)
    if plan.conflicts and not skip_conflicts:
        raise Conflict(
            "Nothing was reverted. Files with a conflict: {count:,}, such as {path}. Force each, or skip them.",
            count=len(plan.conflicts),
            path=plan.conflicts[0].path,
        )
    for change in plan.changes:
        require_size(change.path, change.text)
    facts = {
        "reverted_version": plan.version,
        "forced": [{"path": clash.path} for clash in plan.forced],
        "left": [{"path": clash.path} for clash in plan.conflicts],
    }
    moves = [Move(change.now, change.target_path, change.text) for change in plan.changes]
    return apply_moves(ref, moves, CommitMetadata(Action.REVERT, by.actor, by.source, reason, facts), expected_head)


def revert(
    ref: Ref,
    version: int,
    *,
    by: Caller,
    reason: str,
    force: Collection[str] = (),
    skip_conflicts: bool = False,
    dry_run: bool = False,
    expected_head: int | None = None,
) -> tuple[RevertPlan, int]:
    """Plan and apply in one go. Returns the plan, and the head after it."""

    def plan() -> RevertPlan:
        require_head((planned := plan_revert(ref, version, by=by, force=force)).head, expected_head)
        require_conflicts_named(planned, force)
        return planned

    apply = partial(apply_revert, ref, by=by, reason=reason, skip_conflicts=skip_conflicts, expected_head=expected_head)
    return plan_and_apply(plan, apply, dry_run=dry_run, expected_head=expected_head)
