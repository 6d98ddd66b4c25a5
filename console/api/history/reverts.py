"""Previewing and applying the revert of one batch."""

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import BaseModel, Field

from console.api.auth import enter_ref
from console.api.history.restores import RestoreOut
from console.api.previews import Previewable
from console.api.schemas import BranchParameters, Version, answers
from memory.operations.revert import Revert
from memory.releases.migrate.restore_warnings import warn_of_revert

router = Router()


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


@router.post("/{store}/reverts", response=answers(RevertOut))
def revert_batch(request: HttpRequest, store: str, payload: RevertIn, query: Query[BranchParameters]) -> RevertOut:
    """Take back what one batch did and keep later work, as a new batch. For owners."""
    found, caller = enter_ref(request, store)
    plan = payload.execute(Revert(found, payload.data_version, payload.force, payload.skip_conflicts), caller)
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
    return RevertOut(**dict(RestoreOut.of(found, plan, warn_of_revert(found, plan, by=caller))), conflicts=conflicts)
