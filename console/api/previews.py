"""The keys that all previewed routes take and return."""

from typing import Any, Self

from pydantic import Field

from console.api.schemas import Body, Out, Version
from memory.access.roles import Caller
from memory.operations.base import Operation, Plan, PlanT, execute

_OPTIONS = {"dry_run", "reason", "expected_head"}


class DryRun(Body):
    dry_run: bool = Field(default=False, description="Return the preview, and change nothing")
    plan: str | None = Field(default=None, description="The `plan` of a dry run; 409 if the effect would now differ")

    def execute(self, operation: Operation[PlanT], by: Caller) -> PlanT:
        return execute(operation, by=by, **self.model_dump(include=_OPTIONS), expected_plan=self.plan)


class Previewable(DryRun):
    reason: str = Field(default="", description="Required, except in a dry run")
    expected_head: Version | None = Field(default=None, description="A dry run's data_version; 409 if the head moved")


class Planned(Out):
    plan: str = Field(description="Send it with the same request to apply only what this response shows")

    @classmethod
    def from_plan(cls, plan: Plan, /, **fields: Any) -> Self:
        """Like `from_object`, and also fill in `plan` and, if the response has that key, `data_version`."""
        return cls.from_object(plan, plan=plan.fingerprint, data_version=plan.head, **fields)
