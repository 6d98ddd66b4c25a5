"""Routes that read and replace a store's retention policy."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from console.api.previews import Planned, Previewable
from console.api.routing import Routes
from console.api.schemas import Body, Out
from console.http.targets import Target
from memory.access.roles import Caller
from memory.ledger.models import Store
from memory.operations.prune import Retention, Thinning
from memory.retention.policy import SetRetentionPolicy, retention_policy
from memory.tasks.expiry import TaskRetention

routes = Routes()


class HistoryRules(Body):
    older_than_days: int | None = Field(None, ge=0, description="Keep every text that was current in the last N days")
    keep: int | None = Field(None, ge=1, description="Keep this many of each memory's newest texts")
    thin: Literal["day", "week", "month"] | None = Field(None, description="Keep the last text of each such period")

    def retention(self) -> Retention:
        return Retention(self.older_than_days, self.keep, Thinning(self.thin) if self.thin else None)


class TaskRules(Body):
    older_than_days: int | None = Field(
        None, ge=0, description="Delete a task or an experiment N days after its end and its last step"
    )
    evidence_older_than_days: int | None = Field(
        None, ge=0, description="Erase the content of prompts and tool calls after N days"
    )


class RetentionIn(Previewable):
    history: HistoryRules = Field(HistoryRules.model_validate({}), description="If left out, all history is kept")
    tasks: TaskRules = Field(TaskRules.model_validate({}), description="If left out, all tasks are kept")


class RetentionOut(Out):
    history: HistoryRules
    tasks: TaskRules
    saved_at: datetime | None
    last_run_at: datetime | None
    next_run_at: datetime | None
    failing: bool = Field(description="The last run ended with an error, which is in the server's log")


class RetentionPlanOut(Planned):
    """What the policy's first run would erase if it ran now."""

    revisions: int
    stored_bytes: int
    spared: int = Field(description="Revisions that the rules would drop, but a tag, a task or the like needs")
    tasks: int
    spared_tasks: int = Field(description="Old tasks that a legal hold, an open proposal or a running rollout needs")
    experiments: int = Field(description="The rule for tasks also deletes experiments")
    evidence: int = Field(description="Prompts and tool calls that lose their content, also in the deleted tasks")
    data_version: int


@routes.get("/retention", Target.STORE)
def get_retention(store: Store, caller: Caller) -> RetentionOut:
    """Return the store's retention policy, and when it is applied. For owners of the whole store."""
    policy = retention_policy(store, by=caller)
    history, tasks = HistoryRules(**vars(policy.history)), TaskRules(**vars(policy.tasks))
    return RetentionOut.from_object(policy, history=history, tasks=tasks)


@routes.post("/retention", Target.STORE)
def set_retention(store: Store, caller: Caller, payload: RetentionIn) -> RetentionPlanOut:
    """Replace the store's retention policy, which a job applies within a minute, and then daily.

    For owners of the whole store.
    """
    history, tasks = payload.history.retention(), TaskRetention(**payload.tasks.model_dump())
    plan = payload.execute(SetRetentionPolicy(store, history, tasks), caller)
    pruned = plan.history
    return RetentionPlanOut.from_plan(
        plan,
        revisions=pruned.count if pruned else 0,
        stored_bytes=pruned.stored_bytes if pruned else 0,
        spared=pruned.spared if pruned else 0,
    )
