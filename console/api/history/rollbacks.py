"""The route that rolls back a wrong fact, together with everything that was derived from it."""

from typing import Literal

from ninja import Query
from pydantic import Field

from console.api.history.provenance import EdgeOut, RevisionRef
from console.api.previews import Planned, Previewable
from console.api.routing import Routes
from console.api.schemas import Body, BranchParameters, Id, Out, utf8
from console.exports.tasks import TaskItem
from console.http.targets import Target
from memory.access.roles import Caller
from memory.core.messages import Message
from memory.ledger.models import Ref
from memory.ledger.write.requests import ChangeRequest
from memory.operations.git_reminder import commit_reminders
from memory.rollback.cleaning import Fate, RollbackItem
from memory.rollback.operation import Rollback
from memory.rollback.plan import Correction, RollbackRequest
from memory.rollback.proposals import tainted_proposals
from memory.rollback.roots import Root
from memory.rollback.suggestions import exposed_tasks, suggestions_for
from memory.text import versions
from memory.text.encoding import sha256
from memory.text.times import parse_api_range

routes = Routes()
_MAX_TASKS = 1000


class RootIn(Body):
    """Selects the bad revisions from which a rollback starts. A revision must match every key that is given."""

    path: str | None = Field(None, description="Without data_version, every revision of this memory")
    data_version: Id | None = Field(None, description="With a path, its revision at that version; alone, that batch")
    prefix: str | None = None
    source: str | None = Field(None, description="A conversation, message, URL or tool, or a claimed source")
    actor: str | None = None
    task: Id | None = None
    since: str | None = Field(None, description="A date or a time")
    until: str | None = Field(None, description="A date or a time. Inclusive, except for an ISO 8601 time with a zone.")

    def root(self) -> Root:
        ends = parse_api_range(self.since, self.until)
        since, until = (versions.from_time(time) if time else None for time in ends)
        return Root(**vars(self) | {"since": since, "until": until})


class CorrectionIn(Body):
    path: str
    text: str


class RollbackIn(Previewable):
    roots: list[RootIn] = Field(max_length=1000)
    exclude: list[str] = Field([], description="Memories to leave as they are")
    force: list[str] = Field([], description="The paths of conflicts in which the earlier lines should win")
    quarantine: list[str] = Field([], description="Memories to delete entirely, although only an edit to them is bad")
    correction: CorrectionIn | None = Field(
        None, description="A memory to write in the same batch. It replaces an affected memory at the same path."
    )
    suggest: bool = Field(True, description="In a dry run, also suggest similar and loosely related memories")


class RollbackOverlapOut(Out):
    line: int
    bad: str
    now: str
    before: str


class ReachedOut(Out):
    path: str
    op: Literal["put", "delete", "rename"] | None
    fate: Fate
    to: str | None = None
    sha256: str | None = None
    revisions: list[int] = Field(default=[], description="The versions of its bad revisions")
    derived_from: RevisionRef | None = Field(default=None, description="null for a root")
    detail: str = ""
    overlaps: list[RollbackOverlapOut] = []

    @classmethod
    def of(cls, item: RollbackItem) -> "ReachedOut":
        change = item.change
        return cls(
            path=change.path if change else item.head.path,
            op=change.op if change else None,
            fate=item.fate,
            to=change.to if change else None,
            sha256=change.sha256 if change else None,
            revisions=[r.data_version for r in item.memory.chain if r.id in item.memory.bad],
            derived_from=RevisionRef.from_object(item.source) if item.source else None,
            detail=item.detail,
            overlaps=[RollbackOverlapOut(line=o.line, bad=o.base, now=o.ours, before=o.theirs) for o in item.overlaps],
        )

    @classmethod
    def of_correction(cls, correction: Correction) -> "ReachedOut":
        change = correction.change
        detail = Message("The correction replaces its whole text.") if correction.replaces else ""
        return cls(path=change.path, op="put", fate=Fate.CORRECTION, sha256=sha256(change.text), detail=detail)


class RollbackOut(Planned):
    changes: list[ReachedOut] = Field(description="A quarantined memory is listed as a `delete`")
    conflicts: list[ReachedOut]
    unchanged: list[ReachedOut] = Field(description="Affected memories that are already clean, or were excluded")
    suggestions: list[EdgeOut] = Field(description="To accept a suggestion, add its `derived` to the roots")
    proposals: list[int] = Field(description="Open proposals that were derived from a bad revision. They stay open.")
    tasks: list[TaskItem] = Field(description=f"The newest {_MAX_TASKS:,} tasks that read a bad revision")
    task_count: int
    warnings: list[str] = Field(description="What else is needed for the change to reach an agent")
    data_version: int = Field(description="The new version; the unchanged head after a dry run, or if nothing changed")


@routes.post("/rollbacks", Target.REF)
def roll_back_memories(ref: Ref, caller: Caller, payload: RollbackIn, query: Query[BranchParameters]) -> RollbackOut:
    """Undo the revisions that `roots` select, and all that was declared to derive from them, as one batch.

    For owners.
    """
    given, roots = payload.correction, [root.root() for root in payload.roots]
    correction = ChangeRequest("put", given.path, utf8(given.text, given.path)) if given else None
    wanted = RollbackRequest(roots, payload.exclude, payload.force, payload.quarantine, correction)
    plan = payload.execute(Rollback(ref, wanted), caller)
    changes = [ReachedOut.of(item) for item in plan.uncorrected if item.change]
    if plan.correction:
        changes.append(ReachedOut.of_correction(plan.correction))
    suggestions = suggestions_for(ref, plan, by=caller) if payload.dry_run and payload.suggest else []
    tasks = exposed_tasks(ref, plan, by=caller)
    return RollbackOut.from_plan(
        plan,
        changes=changes,
        conflicts=list(map(ReachedOut.of, plan.conflicts)),
        unchanged=[ReachedOut.of(item) for item in plan.uncorrected if item.fate in (Fate.CLEAN, Fate.EXCLUDED)],
        suggestions=[EdgeOut.of(edge.kind, edge.source, edge.revision) for edge in suggestions],
        proposals=[proposal.id for proposal in tainted_proposals(ref.store, plan.carriers, by=caller)],
        tasks=list(map(TaskItem.of, tasks[:_MAX_TASKS])),
        task_count=tasks.count(),
        warnings=commit_reminders(ref) if changes else [],
    )
