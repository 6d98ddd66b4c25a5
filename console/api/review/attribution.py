"""Routes that compare the success rates of tasks by whether they read a memory."""

from typing import Any, Self

from ninja import Query
from pydantic import Field

from console.api.paging import RowListParameters
from console.api.review.tasks import TaskFilterParameters, TaskList
from console.api.routing import Routes
from console.api.schemas import Out, ViewOut, ViewParameters
from console.exports.tasks import TaskItem
from console.http.targets import Target
from memory.access.roles import Caller
from memory.ledger.models import Ref
from memory.ledger.read import revisions
from memory.ledger.read.views import View
from memory.tasks.outcomes.attribution import CAVEAT, Attribution, Standing, Subject, attribute
from memory.tasks.outcomes.rates import Rate

routes = Routes()


class AttributionParameters(ViewParameters, TaskFilterParameters):
    path: str
    revision: bool = Field(False, description="Ask about the memory's text in the view, not about all its texts")
    line: int | None = Field(None, ge=1, description="Ask about this one line of the memory's text in the view")

    def attribution(self, view: View, caller: Caller) -> Attribution:
        whole = not self.revision and self.line is None
        revision = (revisions.find_subject if whole else revisions.find_memory)(view, self.path)
        return attribute(view, Subject(revision, whole, self.line), self.task_filter(), by=caller)


class MemberParameters(AttributionParameters, RowListParameters):
    standing: Standing


class RateOut(Out):
    tasks: int = Field(description="The number of tasks, including those that are still running")
    successes: int
    failures: int
    success_rate: float | None
    interval: list[float] | None = Field(description="The low and the high end of Wilson's 95% interval")
    mean_score: float | None

    @classmethod
    def of(cls, rate: Rate, **fields: Any) -> Self:
        return cls.from_object(rate, interval=list(rate.interval or []) or None, **fields)


class GroupOut(RateOut):
    standing: Standing


class AttributionOut(Out):
    groups: list[GroupOut]
    left_out: int = Field(description="Tasks that had no access to the memory, or for which its state is unknown")
    on_branches: int = Field(description="Tasks that asked for a branch. Pass that `branch` to see them.")
    note: str
    view: ViewOut


@routes.get("/attribution", Target.REF)
def get_attribution(ref: Ref, caller: Caller, query: Query[AttributionParameters]) -> AttributionOut:
    """Return the success rates of tasks, grouped by whether they read a memory, one of its texts or one line.

    The rates show correlation, not cause.
    """
    with query.open_view(ref, caller) as view:
        result = query.attribution(view, caller)
    groups = [GroupOut.of(rate, standing=standing) for standing, rate in result.groups.items()]
    return AttributionOut.from_object(result, groups=groups, note=CAVEAT, view=ViewOut.of(view))


@routes.get("/attribution/tasks", Target.REF)
def list_attributed_tasks(ref: Ref, caller: Caller, query: Query[MemberParameters]) -> TaskList:
    """List the tasks in one group of an attribution, newest first."""
    with query.open_view(ref, caller) as view:
        return TaskList.of(query.newest_first(query.attribution(view, caller).tasks_in(query.standing)), TaskItem.of)
