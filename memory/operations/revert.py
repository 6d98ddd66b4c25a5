"""Revert one batch, as a new batch."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

from memory.access.audit import Action
from memory.access.roles import Caller, Permission
from memory.core.errors import Conflict, InvalidInput
from memory.disk.directory import require_size
from memory.ledger.models import Ref
from memory.operations.base import Execution, Operation
from memory.operations.changes import commit_changes
from memory.operations.revert_plan import RevertPlan, plan_revert
from memory.text.paths import composed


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
