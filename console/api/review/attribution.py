"""How tasks fared, by what they could know."""

from ninja import Query
from pydantic import BaseModel, Field

from console.api.review.tasks import TaskFilterParameters, TaskList
from console.api.routing import Routes
from console.api.schemas import NumberedListParameters, ViewOut, ViewParameters
from console.exports.tasks import TaskItem, task_keys
from console.http.targets import Target
from memory.access.roles import Caller
from memory.db.pagination import newest_first
from memory.ledger.models import Ref
from memory.ledger.read import revisions
from memory.ledger.read.views import View
from memory.tasks.attribution import CAVEAT, Attribution, Standing, Subject, attribute
from memory.tasks.rates import Rate

routes = Routes()


class AttributionParameters(ViewParameters, TaskFilterParameters):
    path: str
    revision: bool = Field(False, description="Not the whole memory, but the text that it has in the view")
    line: int | None = Field(None, ge=1, description="Not the whole memory, but this line of that text")

    def attribution(self, view: View, caller: Caller) -> Attribution:
        whole = not self.revision and self.line is None
        revision = (revisions.find_subject if whole else revisions.find_memory)(view, self.path)
        return attribute(view, Subject(revision, whole, self.line), self.wanted(), by=caller)


class MemberParameters(AttributionParameters, NumberedListParameters):
    standing: Standing


class RateOut(BaseModel):
    tasks: int = Field(description="Running ones too")
    successes: int
    failures: int
    success_rate: float | None
    interval: list[float] | None = Field(description="The low and the high end of Wilson's 95% interval")
    mean_score: float | None

    @classmethod
    def of(cls, rate: Rate) -> "RateOut":
        return cls(**vars(rate), success_rate=rate.success_rate, interval=list(rate.interval or []) or None)


class GroupOut(RateOut):
    standing: Standing


class AttributionOut(BaseModel):
    groups: list[GroupOut]
    left_out: int = Field(description="Tasks that could not reach it, or at whose version its state is not known")
    on_branches: int = Field(description="Tasks that named a branch when they started. Ask with that `branch`.")
    note: str
    view: ViewOut


@routes.get("/attribution", Target.REF)
def get_attribution(ref: Ref, caller: Caller, query: Query[AttributionParameters]) -> AttributionOut:
    """Success rates of tasks, by how they stood to a memory, one text of it, or one line. This is correlation."""
    with query.open_view(ref, caller) as view:
        result = query.attribution(view, caller)
    groups = [GroupOut(**vars(RateOut.of(rate)), standing=standing) for standing, rate in result.groups.items()]
    return AttributionOut(
        groups=groups, left_out=result.left_out, on_branches=result.on_branches, note=CAVEAT, view=ViewOut.of(view)
    )


@routes.get("/attribution/tasks", Target.REF)
def list_attributed_tasks(ref: Ref, caller: Caller, query: Query[MemberParameters]) -> TaskList:
    """The tasks of one group, newest first."""
    with query.open_view(ref, caller) as view:
        tasks = query.attribution(view, caller).tasks_in(query.standing)
        page = newest_first(tasks, query.cursor, query.limit)
    return TaskList(items=[TaskItem(**task_keys(task)) for task in page.items], next=page.next)
