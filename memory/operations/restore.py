"""Restore memories to a past version, as a new batch."""

from dataclasses import dataclass, replace

from memory.access.audit import Action
from memory.access.roles import Caller, Permission
from memory.ledger.models import Alert, Ref
from memory.operations.alerts import close_alert
from memory.operations.base import Execution, Operation
from memory.operations.changes import commit_changes
from memory.operations.restore_plan import RestorePlan, RestoreTarget, plan_restore


@dataclass(frozen=True)
class Restore(Operation[RestorePlan]):
    ref: Ref
    target: RestoreTarget
    alert: Alert | None = None
    """The alert that this restore answers. It is closed afterwards."""

    permission = Permission.RESTORE
    applies_earlier_plans = True

    def plan(self, by: Caller) -> RestorePlan:
        return plan_restore(self.ref, self.target, by=by)

    def apply(self, execution: Execution[RestorePlan]) -> RestorePlan:
        plan = execution.checked_plan()
        options = {name: True for name in ("text_only", "undelete") if getattr(self.target, name)}
        metadata = execution.metadata(Action.RESTORE, restored_version=plan.version, **options)
        head = commit_changes(self.ref, plan.changes, metadata, execution.expected_head)
        if self.alert:
            close_alert(self.alert, by=execution.by, restored_version=head)
        return replace(plan, head=head)
