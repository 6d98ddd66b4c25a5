"""The route that reverts one batch."""

from ninja import Query
from pydantic import Field

from console.api.history.restores import RestoreOut
from console.api.previews import Previewable
from console.api.routing import Routes
from console.api.schemas import BranchParameters, Out, Version
from console.http.targets import Target
from memory.access.roles import Caller
from memory.ledger.models import Ref
from memory.operations.revert import Revert, RevertConflict
from memory.releases.migrate.restore_warnings import warn_of_revert

routes = Routes()


class RevertIn(Previewable):
    data_version: Version = Field(description="The version of the batch to revert")
    force: list[str] = Field([], description="The paths of conflicts in which the earlier text should win")
    skip_conflicts: bool = Field(False, description="Leave the files of the other conflicts as they are")


class RevertOverlapOut(Out):
    line: int = Field(description="The line number in the current text")
    before: str
    batch: str
    now: str


class ConflictOut(Out):
    path: str
    detail: str
    overlaps: list[RevertOverlapOut]

    @classmethod
    def of(cls, conflict: RevertConflict) -> "ConflictOut":
        overlaps = [RevertOverlapOut(line=o.line, before=o.theirs, batch=o.base, now=o.ours) for o in conflict.overlaps]
        return cls.from_object(conflict, overlaps=overlaps)


class RevertOut(RestoreOut):
    conflicts: list[ConflictOut] = Field(description="The conflicts that are not in `force`")


@routes.post("/reverts", Target.REF)
def revert_batch(ref: Ref, caller: Caller, payload: RevertIn, query: Query[BranchParameters]) -> RevertOut:
    """Undo one batch and keep later changes, as a new batch. For owners.

    Nothing is written while a conflict is neither in `force` nor skipped with `skip_conflicts`.
    """
    plan = payload.execute(Revert(ref, payload.data_version, payload.force, payload.skip_conflicts), caller)
    conflicts = list(map(ConflictOut.of, plan.conflicts))
    return RevertOut.of(ref, plan, warn_of_revert(ref, plan, by=caller), conflicts=conflicts)
