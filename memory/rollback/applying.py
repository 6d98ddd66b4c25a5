"""A rollback, as one batch."""

from functools import partial

from memory.access.audit import Action
from memory.access.roles import Caller, Permission
from memory.errors import Conflict
from memory.ledger.commit import Authorship
from memory.ledger.mirror.holding import holding
from memory.ledger.mirror.slots import base_texts
from memory.ledger.models import Store
from memory.ledger.restore import Move, plan_and_apply, steps_for
from memory.ledger.writes import Change, check_reason, checked_paths, commit_requested, step_for
from memory.rollback.plan import Fate, Plan, Request, plan_rollback


def apply_rollback(
    store: Store,
    plan: Plan,
    *,
    by: Caller,
    reason: str,
    correction: Change | None = None,
    expected_head: int | None = None,
) -> int:
    """A correction at the path of a memory that the plan changes takes the place of that change."""
    by.require(Permission.RESTORE)
    check_reason(reason)
    if plan.conflicts:
        raise Conflict(
            "Nothing was rolled back. Conflicts: {count:,}, such as {path}. Force, quarantine or exclude each.",
            count=len(plan.conflicts),
            path=plan.conflicts[0].head.path,
        )
    corrected = checked_paths([correction] if correction else [], by.scope)
    changes = [item for item in plan.changes if not {item.path, item.head.path} & set(corrected)]
    moves = [Move(item.head, item.path, None if item.fate == Fate.QUARANTINE else item.text) for item in changes]
    with holding(store, [*corrected, *(path for move in moves for path in (move.now.path, move.path))]) as slots:
        steps = steps_for(store, moves, slots)
        if correction:
            head = slots[correction.path].head
            if head and not head.deleted and head.id not in {item.head.id for item in plan.items}:
                raise Conflict("{path} already exists.", path=correction.path)
            step = step_for(correction, slots, base_texts([head] if head else [], slots))
            steps += [step] if step.alters_something else []
        facts = {
            "roots": [{"path": item.head.path} for item in plan.items if item.source is None],
            "bad_revisions": sorted(plan.carriers),
        }
        authorship = Authorship(Action.ROLLBACK, by.actor, by.source, reason, facts)
        return commit_requested(store, slots, steps, authorship, expected_head=expected_head)


def roll_back(
    store: Store,
    request: Request,
    *,
    by: Caller,
    reason: str,
    correction: Change | None = None,
    dry_run: bool = False,
    expected_head: int | None = None,
) -> tuple[Plan, int]:
    """Plan and apply in one go. Returns the plan, and the head after it."""
    checked_paths([correction] if correction else [], by.scope)
    apply = partial(apply_rollback, store, by=by, reason=reason, correction=correction, expected_head=expected_head)
    return plan_and_apply(
        lambda: plan_rollback(store, request, by=by), apply, dry_run=dry_run, expected_head=expected_head
    )
