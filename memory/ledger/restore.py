"""Restoring memories to a past version, as a new batch."""

from memory.access.audit import Action
from memory.access.roles import Caller, Permission
from memory.errors import StaleHead
from memory.ledger.commit import Authorship, require_head
from memory.ledger.mirror.holding import holding
from memory.ledger.mirror.slots import base_texts, current_heads
from memory.ledger.models import Store
from memory.ledger.restore_plan import Plan, Target, plan_restore
from memory.ledger.steps import Step
from memory.ledger.texts import texts_of
from memory.ledger.writes import check_reason, commit_requested

_ATTEMPTS = 5


def apply_restore(store: Store, plan: Plan, *, by: Caller, reason: str, expected_head: int | None = None) -> int:
    """Raises StaleHead if the head is not the expected one, or a memory in the plan has changed since."""
    by.require(Permission.RESTORE)
    check_reason(reason)
    revisions = [revision for change in plan.changes for revision in (change.now, change.then) if revision]
    with holding(store, [revision.path for revision in revisions]) as slots:
        heads = current_heads(store, [change.now.memory_id for change in plan.changes])
        for change in plan.changes:
            occupant = slots[change.then.path].head if change.then else None
            in_the_way = occupant is not None and not occupant.deleted and occupant.memory_id not in heads
            if heads[change.now.memory_id] != change.now or in_the_way:
                raise StaleHead(
                    "{path} has changed since the restore was planned, so nothing was restored.", path=change.path
                )
        texts = base_texts(list(heads.values()), slots)
        texts |= texts_of(goal for change in plan.changes if (goal := change.then or change.now).id not in texts)
        steps = []
        for change in plan.changes:
            head, goal = heads[change.now.memory_id], change.then or change.now
            steps.append(Step(head, texts.get(head.id), goal.path, texts[goal.id], deleted=change.then is None))
        authorship = Authorship(Action.RESTORE, by.actor, by.source, reason, {"restored_version": plan.version})
        return commit_requested(store, slots, steps, authorship, expected_head=expected_head)


def restore(
    store: Store, target: Target, *, by: Caller, reason: str, dry_run: bool = False, expected_head: int | None = None
) -> tuple[Plan, int]:
    """Plan and apply in one go. Returns the plan, and the head after it."""
    by.require(Permission.RESTORE)
    if not dry_run:
        check_reason(reason)
    for attempts_left in reversed(range(_ATTEMPTS)):
        plan = plan_restore(store, target, by=by)
        require_head(plan.head, expected_head)
        if dry_run:
            break
        try:
            return plan, apply_restore(store, plan, by=by, reason=reason, expected_head=expected_head)
        except StaleHead:
            if not attempts_left:
                raise
    return plan, plan.head
