"""Previewing and applying the revert of one batch."""

from ninja import Query
from pydantic import BaseModel, Field

from console.api.history.restores import RestoreOut
from console.api.previews import Previewable
from console.api.routing import Routes
from console.api.schemas import BranchParameters, Version
from console.http.targets import Target
from memory.access.roles import Caller
from memory.ledger.models import Ref
from memory.operations.revert import Revert
from memory.releases.migrate.restore_warnings import warn_of_revert

routes = Routes()


class RevertIn(Previewable):
    data_version: Version = Field(description="The batch to take back")
    force: list[str] = Field([], description="Paths of conflicts in which the earlier text is to win")
    skip_conflicts: bool = Field(False, description="Leave the files of the other conflicts as they are")


class RevertOverlapOut(BaseModel):
    line: int = Field(description="In today's text")
    before: str
    batch: str
    now: str


class ConflictOut(BaseModel):
    path: str
    detail: str
    overlaps: list[RevertOverlapOut]


class RevertOut(RestoreOut):
    conflicts: list[ConflictOut] = Field(description="Those that are not forced")


@routes.post("/reverts", Target.REF)
def revert_batch(ref: Ref, caller: Caller, payload: RevertIn, query: Query[BranchParameters]) -> RevertOut:
    """Take back what one batch did and keep later work, as a new batch. For owners."""
    plan = payload.execute(Revert(ref, payload.data_version, payload.force, payload.skip_conflicts), caller)
    conflicts = [
        ConflictOut(
            path=conflict.path,
            detail=conflict.detail,
            overlaps=[
                RevertOverlapOut(line=o.line, before=o.theirs, batch=o.base, now=o.ours) for o in conflict.overlaps
            ],
        )
        for conflict in plan.conflicts
    ]
    return RevertOut(**dict(RestoreOut.of(ref, plan, warn_of_revert(ref, plan, by=caller))), conflicts=conflicts)
