"""The schemas and query parameters that several routes share."""

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from memory.access.roles import Caller
from memory.core.errors import InvalidInput
from memory.ledger.authors import Author, author_of
from memory.ledger.models import Batch, Ref, Revision
from memory.ledger.read.listing import ListedMemory
from memory.ledger.read.overlay import Entry
from memory.ledger.read.times import Times
from memory.ledger.read.views import View, ViewRequest, open_view
from memory.merging.batch_messages import message_in
from memory.records.rules import Situation, pairs_of
from memory.tasks.models import StepKind
from memory.tasks.reads.tracking import ReadContext, tracked_read
from memory.tasks.steps import tasks_behind
from memory.text.times import parse_moment
from memory.text.versions import from_time, to_time

Version = Annotated[int, Field(ge=0)]
Id = Annotated[int, Field(ge=0, lt=2**63)]
RoleName = Literal["viewer", "agent", "reviewer", "evolver", "runner", "owner"]
_ABSENT = object()
_WHEN_SET = "It is null if unknown. Only /memories, /memory, /texts and a store's /search fill it in."


class Body(BaseModel):
    """The base of every request body. It refuses unknown keys and wrong types, so a misspelt precondition fails."""

    model_config = ConfigDict(extra="forbid", strict=True)


class FoldersIn(Body):
    read_prefixes: list[str] | None = Field(
        None,
        description="Let it read only these folders and those of `write_prefixes`. `/` stands for the whole store. "
        "Without `write_prefixes`, it can write nothing.",
    )
    write_prefixes: list[str] | None = Field(
        None, description="Let it write only these folders, which it can also read. `/` lifts the restriction."
    )


class Out(BaseModel):
    """The base of every response body."""

    @classmethod
    def from_object(cls, source: object, /, **fields: Any) -> Self:
        """Build the response from `fields`. Each field that is not given is copied from an attribute of `source`."""
        for name in cls.model_fields.keys() - fields.keys():
            if (value := getattr(source, name, _ABSENT)) is not _ABSENT:
                fields[name] = value
        return cls(**fields)


class Error(Out):
    code: str
    detail: str


def utf8(text: str, path: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise InvalidInput(f"The text of {path} contains a lone surrogate, which UTF-8 can't store.") from None


class BranchParameters(BaseModel):
    branch: str | None = Field(default=None, description="Default: the branch that the token is tied to, or main")


class ViewParameters(BranchParameters):
    data_version: Version | None = Field(default=None, description="Read as of this version. Default: the present.")
    at: str | None = Field(default=None, description="An ISO 8601 time, in place of data_version. Default zone: UTC.")
    tag: str | None = Field(default=None, description="A tag's name in place of data_version")
    include_legacy: bool | None = Field(default=None, description="Include legacy files. Default: in the present only.")

    def view_request(self) -> ViewRequest:
        at = None if self.at is None else parse_moment(self.at)
        return ViewRequest(self.data_version, at, self.include_legacy, self.tag)

    def open_view(self, ref: Ref, caller: Caller) -> AbstractContextManager[View]:
        return open_view(ref, caller, self.view_request())


class TaskParameters(ViewParameters):
    task: Id | None = Field(default=None, description="Read what this task sees, and record the read for the task")

    def tracked_read(
        self, ref: Ref, caller: Caller, kind: StepKind, query: str, *, many: bool = False
    ) -> AbstractContextManager[ReadContext]:
        return tracked_read(ref, caller, self.view_request(), self.task, kind, query, many=many)


class SituationParameters(TaskParameters):
    """The parameters that select records. They have an effect only in a store that has a schema."""

    scope: list[str] = Field([], description="`user=`, `team=`, `project=` or `environment=`. Default: the task's.")
    valid_at: str | None = Field(default=None, description="The ISO 8601 time at which records must be valid")
    given: list[str] = Field([], description="`name=value` facts, to check against the preconditions of skills")
    all_records: bool = Field(default=False, description="Skip the retrieval policy, unless the task has a scope")

    def situation(self) -> Situation | None:
        valid_at = None if self.valid_at is None else from_time(parse_moment(self.valid_at))
        return None if self.all_records else Situation(pairs_of(self.scope), valid_at, pairs_of(self.given))


class ViewOut(Out):
    data_version: int = Field(description="The committed version that the request was resolved to")
    include_legacy: bool
    partial: bool = Field(description="The directory was not being watched at that moment")
    branch: str

    @classmethod
    def of(cls, view: View) -> "ViewOut":
        return cls.from_object(view, data_version=view.version, branch=view.ref.name)


class MemoryItem(Out):
    path: str
    data_version: int | None = Field(description="Its last change; null for a legacy file or a task's own write")
    status: Literal["active", "deleted"]
    sha256: str = Field(description="The hash of the text")
    size: int
    created_at: datetime | None = Field(default=None, description=f"When the memory was first written. {_WHEN_SET}")
    updated_at: datetime | None = Field(default=None, description=f"When it was last changed or moved. {_WHEN_SET}")

    @classmethod
    def of(cls, entry: Entry | ListedMemory, **fields: Any) -> Self:
        return cls.from_object(entry, data_version=entry.known_version, **fields)

    @classmethod
    def with_times(cls, entry: Entry | ListedMemory, times: Mapping[str, Times], **fields: Any) -> Self:
        """Like `of`, and also fill in `created_at` and `updated_at` from the result of `times_of`."""
        created_at, updated_at = times[entry.path]
        return cls.of(entry, created_at=created_at, updated_at=updated_at, **fields)


class Authored(Out):
    actor: str = Field(description="The author, rather than whoever reviewed, merged or synced the change")
    actor_kind: str
    approved_by: str | None = Field(default=None, description="The reviewers, if it came through a proposal")
    source: str
    message: str = Field(description="Empty for a token whose prefix does not cover the whole batch")
    time: datetime


def author_keys(author: Author) -> dict[str, Any]:
    return {"actor": author.name, "actor_kind": author.kind, "approved_by": author.approved_by or None}


def batch_keys(batch: Batch, message: str, author: Author | None = None) -> dict[str, Any]:
    """Return the fields of `Authored` for a batch. Pass an empty `message` if the caller may not read the batch's."""
    keys = {**author_keys(author or author_of(batch)), "source": batch.source, "message": message}
    return {**keys, "time": to_time(batch.data_version)}


class RevisionItem(Authored):
    data_version: int | None = Field(description="null for the text of a legacy file")
    recorded_version: int = Field(description="The version that recorded it. Restore to this to get the text back.")
    op: Literal["create", "update", "delete", "legacy"] = Field(description="A rename is an update with former_path")
    path: str
    former_path: str | None = None
    sha256: str | None
    lines_added: int = 0
    lines_removed: int = 0
    mtime: datetime | None = Field(default=None, description="For an outside edit, the file's modification time")
    claimed_source: str | None = Field(default=None, description="The unverified source in an outside edit's fields")
    overwrote_version: int | None = Field(default=None, description="A newer version that its writer had not seen")
    carried: bool = Field(default=False, description="Imported from the file's history block; not part of past views")
    task: int | None = Field(
        default=None, description="The task that wrote it; null if none did, or you may not see it"
    )

    @classmethod
    def of(cls, revision: Revision, view: View, **fields: Any) -> Self:
        return cls.from_object(
            revision,
            **batch_keys(revision.batch, message_in(view, revision.batch), author_of(revision)),
            data_version=revision.known_version,
            recorded_version=revision.data_version,
            op=revision.shown_op,
            former_path=view.former_path(revision),
            claimed_source=revision.claimed_source or None,
            # `Revision.carried` is a relation with another meaning, which must not be copied.
            carried=False,
            **fields,
        )


def fill_in_tasks(items: Iterable[RevisionItem], ref: Ref, caller: Caller) -> None:
    """Set the `task` of each item to the task that wrote it, with one query for all."""
    written = [item for item in items if not item.carried]
    tasks = tasks_behind(ref.store, {item.recorded_version for item in written}, by=caller)
    for item in written:
        item.task = task.id if (task := tasks.get(item.recorded_version)) else None
