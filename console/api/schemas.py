"""The shapes that several routes share."""

import base64
import re
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from memory.access.roles import Caller
from memory.core.errors import InvalidInput
from memory.ledger.authors import Author, author_of
from memory.ledger.models import Batch, Ref, Revision
from memory.ledger.read.listing import ListedMemory
from memory.ledger.read.overlay import Entry
from memory.ledger.read.views import View, ViewRequest, open_view
from memory.merging.batch_messages import message_in
from memory.records.rules import Situation, pairs_of
from memory.tasks.models import StepKind
from memory.tasks.reads import ReadContext, tracked_read
from memory.text.encoding import check_label
from memory.text.times import parse_moment
from memory.text.versions import LAST_VERSION, from_time, to_time

Version = Annotated[int, Field(ge=0)]
Id = Annotated[int, Field(ge=0, lt=2**63)]
RoleName = Literal["viewer", "agent", "reviewer", "evolver", "runner", "owner"]


class Body(BaseModel):
    """A misspelt precondition must not be ignored, so unknown keys and loose types are refused."""

    model_config = ConfigDict(extra="forbid", strict=True)


class NumberedListParameters(BaseModel):
    """For lists that have no view."""

    limit: int = Field(100, ge=1, le=1000)
    cursor: int | None = Field(default=None, ge=0, lt=2**63)


class Error(BaseModel):
    code: str
    detail: str


def utf8(text: str, path: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise InvalidInput(f"The text of {path} holds a lone surrogate, which UTF-8 can't store.") from None


class BranchParameters(BaseModel):
    branch: str | None = Field(default=None, description="Default: the token's own branch, or the main line")


class ViewParameters(BranchParameters):
    data_version: Version | None = Field(default=None, description="Read as of this version. Default: the present.")
    at: str | None = Field(
        default=None, description="An ISO 8601 time in place of data_version; UTC if it has no zone."
    )
    tag: str | None = Field(default=None, description="A tag's name in place of data_version")
    include_legacy: bool | None = Field(
        default=None, description="Count legacy files in. Default: only in the present."
    )

    def view_request(self) -> ViewRequest:
        at = None if self.at is None else parse_moment(self.at)
        return ViewRequest(self.data_version, at, self.include_legacy, self.tag)

    def open_view(self, ref: Ref, caller: Caller) -> AbstractContextManager[View]:
        return open_view(ref, caller, self.view_request())


class TaskParameters(ViewParameters):
    task: Id | None = Field(default=None, description="Read through this task's view, and record it for the task")

    def tracked_read(self, ref: Ref, caller: Caller, kind: StepKind, query: str) -> AbstractContextManager[ReadContext]:
        return tracked_read(ref, caller, self.view_request(), self.task, kind, query)


class SituationParameters(TaskParameters):
    """These count in a store that has a schema."""

    scope: list[str] = Field([], description="`user=`, `team=`, `project=` or `environment=`. Default: the task's.")
    valid_at: str | None = Field(default=None, description="The ISO 8601 time at which records must hold")
    given: list[str] = Field([], description="`name=value`, for skills' preconditions")
    all_records: bool = Field(default=False, description="Also those that the schema withholds. Not in a task's scope.")

    def situation(self) -> Situation | None:
        valid_at = None if self.valid_at is None else from_time(parse_moment(self.valid_at))
        return None if self.all_records else Situation(pairs_of(self.scope), valid_at, pairs_of(self.given))


_CURSOR = TypeAdapter(tuple[Annotated[int, Field(ge=0, le=LAST_VERSION)], bool, str])


class ListParameters(ViewParameters):
    limit: int = Field(100, ge=1, le=1000)
    cursor: str | None = Field(default=None, description="The `next` of the page before. It pins that page's view.")

    def view_request(self) -> ViewRequest:
        if not self.cursor:
            return super().view_request()
        version, include_legacy, _ = self._decoded()
        return ViewRequest(version, include_legacy=include_legacy)

    @property
    def after(self) -> str:
        return check_label(self._decoded()[2], what="The cursor", limit=2000) if self.cursor else ""

    @property
    def after_number(self) -> int | None:
        if self.after and not re.fullmatch("[0-9]{1,18}", self.after):
            raise InvalidInput("The cursor belongs to another kind of list.")
        return int(self.after) if self.after else None

    def _decoded(self) -> tuple[int, bool, str]:
        try:
            return _CURSOR.validate_json(base64.urlsafe_b64decode(f"{self.cursor}=="))
        except ValueError:
            raise InvalidInput("The cursor is not one that this API gave out.") from None


def cursor_for(view: View, after: str | None) -> str | None:
    if after is None:
        return None
    return base64.urlsafe_b64encode(_CURSOR.dump_json((view.version, view.include_legacy, after))).decode().rstrip("=")


class ViewOut(BaseModel):
    data_version: int = Field(description="The committed version that the request was resolved to")
    include_legacy: bool
    partial: bool = Field(description="The directory was not being watched at that moment")
    branch: str

    @classmethod
    def of(cls, view: View) -> "ViewOut":
        return cls(
            data_version=view.version,
            include_legacy=view.include_legacy,
            partial=view.partial,
            branch=view.ref.name,
        )


class MemoryItem(BaseModel):
    path: str
    data_version: int | None = Field(
        description="The version of its last change; null for a legacy file or a task's own text"
    )
    status: Literal["active", "deleted"]
    sha256: str = Field(description="Of the text")
    size: int


def memory_keys(revision: Entry | ListedMemory) -> dict[str, Any]:
    return {
        "path": revision.path,
        "data_version": revision.known_version,
        "status": revision.status,
        "sha256": revision.sha256,
        "size": revision.size,
    }


class Authored(BaseModel):
    actor: str = Field(description="Who wrote it. That is not the reviewer, nor whoever merged or synced it.")
    actor_kind: str
    approved_by: str | None = Field(default=None, description="The reviewers, if it came through a proposal")
    source: str
    message: str = Field(description="Empty for a token whose prefix does not cover the whole batch")
    time: datetime


def author_keys(author: Author) -> dict[str, Any]:
    return {"actor": author.name, "actor_kind": author.kind, "approved_by": author.approved_by or None}


def batch_keys(batch: Batch, message: str, author: Author | None = None) -> dict[str, Any]:
    """`message` is the batch's, as far as the caller may read it."""
    keys = {**author_keys(author or author_of(batch)), "source": batch.source, "message": message}
    return {**keys, "time": to_time(batch.data_version)}


class RevisionItem(Authored):
    data_version: int | None = Field(description="null for the text of a legacy file")
    recorded_version: int = Field(description="When the ledger took it in. Restore to this to get the text back.")
    op: Literal["create", "update", "delete", "legacy"] = Field(description="A rename is an update with former_path")
    path: str
    former_path: str | None = None
    sha256: str | None
    lines_added: int = 0
    lines_removed: int = 0
    mtime: datetime | None = Field(default=None, description="The file's own time, for an outside edit")
    claimed_source: str | None = Field(
        default=None, description="The source that an outside edit's fields name; unverified"
    )
    overwrote_version: int | None = Field(default=None, description="A newer version that its writer had not seen")
    carried: bool = Field(default=False, description="It arrived inside the file, and has no part in past views")

    @classmethod
    def of(cls, revision: Revision, view: View) -> "RevisionItem":
        return cls(
            **batch_keys(revision.batch, message_in(view, revision.batch), author_of(revision)),
            data_version=revision.known_version,
            recorded_version=revision.data_version,
            op=revision.shown_op,
            path=revision.path,
            former_path=view.former_path(revision),
            sha256=revision.sha256,
            lines_added=revision.lines_added,
            lines_removed=revision.lines_removed,
            mtime=revision.mtime,
            claimed_source=revision.claimed_source or None,
            overwrote_version=revision.overwrote_version,
        )
