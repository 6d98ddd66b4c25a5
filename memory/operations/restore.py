"""Restoring memories to a past version, as a new batch."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple, Protocol, TypeVar

from memory.access.audit import Action
from memory.access.roles import Caller, Permission
from memory.core.errors import StaleHead
from memory.ledger.batch import check_reason, commit_requested
from memory.ledger.models import Ref, Revision
from memory.ledger.read.content import text_of, texts_of
from memory.ledger.worktree.lock import lock_and_sync
from memory.ledger.worktree.path_state import PathState, base_texts, current_heads
from memory.ledger.write.commit import CommitMetadata, require_head
from memory.ledger.write.staging import StagedRevision
from memory.operations.restore_plan import RestorePlan, RestoreTarget, plan_restore

_ATTEMPTS = 5


class _AtAHead(Protocol):
    @property
    def head(self) -> int: ...


AnyPlan = TypeVar("AnyPlan", bound=_AtAHead)


class Move(NamedTuple):
    """A memory's head, and the state that is planned for it."""

    now: Revision
    path: str
    text: bytes | None
    """None deletes it."""


def apply_moves(ref: Ref, moves: Sequence[Move], metadata: CommitMetadata, expected_head: int | None) -> int:
    """Raises StaleHead if the head is not the expected one, or one of the memories has changed since."""
    with lock_and_sync(ref, [path for move in moves for path in (move.now.path, move.path)]) as slots:
        return commit_requested(ref, slots, steps_for(ref, moves, slots), metadata, expected_head=expected_head)


def steps_for(ref: Ref, moves: Sequence[Move], slots: dict[str, PathState]) -> list[StagedRevision]:
    heads = current_heads(ref, [move.now.memory_id for move in moves])
    for move in moves:
        occupant = None if move.text is None else slots[move.path].head
        in_the_way = occupant is not None and not occupant.deleted and occupant.memory_id not in heads
        if heads[move.now.memory_id] != move.now or in_the_way:
            raise StaleHead("{path} has changed since this was planned, so nothing was changed.", path=move.path)
    texts, steps = base_texts(list(heads.values()), slots), []
    for move in moves:
        head = heads[move.now.memory_id]
        text = move.text if move.text is not None else texts[head.id] if head.id in texts else text_of(head)
        steps.append(StagedRevision(head, texts.get(head.id), move.path, text, deleted=move.text is None))
    return steps


def plan_and_apply(
    plan: Callable[[], AnyPlan], apply: Callable[[AnyPlan], int], *, dry_run: bool, expected_head: int | None
) -> tuple[AnyPlan, int]:
    """Returns the plan, and the head after it. If a write comes between the two, it plans again, unless pinned."""

    def attempt() -> tuple[AnyPlan, int]:
        require_head((planned := plan()).head, expected_head)
        return planned, planned.head if dry_run else apply(planned)

    for _ in range(_ATTEMPTS - 1 if expected_head is None else 0):
        with suppress(StaleHead):
            return attempt()
    return attempt()


def apply_restore(ref: Ref, plan: RestorePlan, *, by: Caller, reason: str, expected_head: int | None = None) -> int:
    by.require(Permission.RESTORE)
    check_reason(reason)
    texts = texts_of(change.then for change in plan.changes if change.then)
    moves = [Move(c.now, c.target_path, texts[c.then.id] if c.then else None) for c in plan.changes]
    options = {"text_only": plan.target.text_only, "undelete": plan.target.undelete}
    facts = {"restored_version": plan.version} | {name: True for name, chosen in options.items() if chosen}
    metadata = CommitMetadata(Action.RESTORE, by.actor, by.source, reason, facts)
    return apply_moves(ref, moves, metadata, expected_head)


def restore(
    ref: Ref, target: RestoreTarget, *, by: Caller, reason: str, dry_run: bool = False, expected_head: int | None = None
) -> tuple[RestorePlan, int]:
    """Plan and apply in one go. Returns the plan, and the head after it."""
    by.require(Permission.RESTORE)
    if not dry_run:
        check_reason(reason)
    apply = partial(apply_restore, ref, by=by, reason=reason, expected_head=expected_head)
    return plan_and_apply(lambda: plan_restore(ref, target, by=by), apply, dry_run=dry_run, expected_head=expected_head)
