"""The route that restores memories to a past version."""

from typing import Any, Literal, Self

from ninja import Query
from pydantic import Field

from console.api.previews import Planned, Previewable
from console.api.routing import Routes
from console.api.schemas import BranchParameters, Out, Version
from console.http.targets import Target
from memory.access.roles import Caller, Permission
from memory.core.errors import InvalidInput
from memory.ledger.models import Ref
from memory.ledger.read.views import ViewRequest, open_view
from memory.operations.git_reminder import commit_reminders
from memory.operations.restore import Restore, RestorePlan, RestoreTarget, undeleting
from memory.operations.revert import RevertPlan
from memory.releases.migrate.restore_warnings import SchemaWarning, warn_of_restore

routes = Routes()


class RestoreIn(Previewable):
    data_version: Version | None = Field(None, description="The version to go back to")
    tag: str | None = Field(None, description="A tag's name, in place of data_version")
    paths: list[str] | None = None
    prefix: str | None = Field(None, description="With neither paths nor prefix, the whole store")
    text_only: bool = Field(False, description="Restore texts where the memories are now; move and delete nothing")
    undelete: bool = Field(False, description="In place of a version: bring back deleted memories with their last text")


class PlannedChangeOut(Out):
    op: Literal["put", "delete", "rename"]
    path: str
    to: str | None
    sha256: str | None = Field(description="The hash of the text afterwards. A rename may change the text too.")


class SkippedOut(Out):
    path: str
    detail: str


class RestoreOut(Planned):
    changes: list[PlannedChangeOut]
    skipped: list[SkippedOut]
    warnings: list[str] = Field(default=[], description="What else is needed for the change to reach an agent")
    release_to_roll_back: int | None = Field(
        default=None, description="The release candidate to roll back instead, as `warnings` explains"
    )
    data_version: int = Field(description="The new version; the unchanged head after a dry run, or if nothing changed")

    @classmethod
    def of(cls, ref: Ref, plan: RestorePlan | RevertPlan, warning: SchemaWarning, **fields: Any) -> Self:
        return cls.from_plan(
            plan,
            changes=list(map(PlannedChangeOut.from_object, plan.changes)),
            skipped=list(map(SkippedOut.from_object, plan.skipped)),
            warnings=[*warning.sentences, *(commit_reminders(ref) if plan.changes else [])],
            release_to_roll_back=warning.release.id if warning.release else None,
            **fields,
        )


@routes.post("/restores", Target.REF)
def restore_memories(ref: Ref, caller: Caller, payload: RestoreIn, query: Query[BranchParameters]) -> RestoreOut:
    """Put memories back as they were at a version, or undelete them, as a new batch. For owners."""
    caller.require(Permission.RESTORE)
    plan = payload.execute(Restore(ref, _restore_target(ref, caller, payload)), caller)
    return RestoreOut.of(ref, plan, warn_of_restore(ref, plan, by=caller))


def _restore_target(ref: Ref, caller: Caller, payload: RestoreIn) -> RestoreTarget:
    names_version = payload.data_version is not None or payload.tag is not None
    if payload.undelete == names_version:
        raise InvalidInput("Give one of data_version, tag and undelete.")
    if payload.undelete:
        return undeleting(payload.paths, payload.prefix)
    with open_view(ref, caller, ViewRequest(payload.data_version, tag=payload.tag)) as view:
        version = view.version if payload.data_version is None else payload.data_version
    return RestoreTarget(version, payload.paths, payload.prefix, text_only=payload.text_only)
