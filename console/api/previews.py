"""The keys that all previewed routes take and return."""

from pydantic import BaseModel, Field

from console.api.schemas import Body, Version
from memory.access.roles import Caller
from memory.operations.base import Operation, PlanT, execute

_OPTIONS = {"dry_run", "reason", "expected_head"}


class DryRun(Body):
    dry_run: bool = Field(default=False, description="Return the preview, and change nothing")
    plan: str | None = Field(
        default=None, description="As a dry run of this request gave it; 409 if the request would now do something else"
    )

    def execute(self, operation: Operation[PlanT], by: Caller) -> PlanT:
        return execute(operation, by=by, **self.model_dump(include=_OPTIONS), expected_plan=self.plan)


class Previewable(DryRun):
    reason: str = Field(default="", description="Required, except in a dry run")
    expected_head: Version | None = Field(default=None, description="A dry run's data_version; 409 if the head moved")


class Planned(BaseModel):
    plan: str = Field(description="Send it with the same request to apply only what this answer shows")
