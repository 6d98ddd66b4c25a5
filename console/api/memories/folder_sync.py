"""The routes through which `pastview-client sync` keeps a folder in step with a store."""

from base64 import b64encode
from typing import Annotated, Literal
from uuid import UUID

from ninja import Query
from pydantic import (
    AwareDatetime,
    Base64Bytes,
    Field,
    OnErrorOmit,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from console.api.routing import Routes
from console.api.schemas import Body, BranchParameters, Id, Out, Version
from console.http.targets import Target
from memory.access.roles import Caller
from memory.core.limits import LIMITS
from memory.ledger.models import Ref, Revision
from memory.sync.exchange import sync_folder
from memory.sync.forgotten import KnownText, removals_since
from memory.sync.pull import RemoteFile, visible_excludes
from memory.sync.push import EditResult, LocalEdit, is_held
from memory.sync.rounds import SyncRequest
from memory.tasks.models import StepKind
from memory.tasks.sessions.recording import SessionEvent

routes = Routes()


class LocalEditIn(Body):
    id: str = Field(min_length=1, max_length=100, description="Unique. An edit that is sent again is not repeated.")
    path: str
    to: str | None = Field(None, description="The new path, if the file was renamed")
    base: Base64Bytes | None = Field(None, strict=False, description="The text before the edit; null for a new file")
    text: Base64Bytes | None = Field(strict=False, description="The text after the edit; null for a delete")
    memory: UUID | None = Field(None, strict=False, description="As the last answer about this file gave it")
    data_version: Version | None = Field(None, description="As the last answer about this file gave it")
    edited_at: AwareDatetime | None = Field(None, strict=False)
    session: str | None = Field(None, description="The session that made the edit; null if it can't be tied to one")
    call: str = Field("", description="The id of the tool call that made the edit")

    def edit(self) -> LocalEdit:
        return LocalEdit(
            id=self.id,
            path=self.path,
            to=self.to if self.to and self.text is not None else self.path,
            base=self.base,
            text=self.text,
            memory=self.memory,
            version=self.data_version,
            edited_at=self.edited_at,
            session=self.session or "",
            call=self.call,
        )


class SessionReadIn(Body):
    path: str = Field(description="The path in the store")
    sha256: str


class SessionEventIn(Body):
    id: str = Field(min_length=1, description="Unique. An event that is sent again is recorded once.")
    session: str = Field(min_length=1, description="The agent's own id of the session")
    kind: Literal["start", "prompt", "tool", "end"]
    at: AwareDatetime = Field(strict=False, description="The time on the machine")
    text: str = Field("", description="The prompt, the tool's input, or why the session started or ended")
    tool: str = Field("", description="The tool's name")
    call: str = Field("", description="The id of the tool call")
    urls: list[str] = Field([], description="The URLs in the tool's input or result")
    result: str = Field("", description="An excerpt of the tool's result")
    failed: bool = False
    withheld: bool = Field(False, description="The machine left out text, urls and result")
    data_version: Version | None = Field(None, description="For a start, the version that the folder had")
    reads: list[OnErrorOmit[SessionReadIn]] = Field([], description="The memories that the agent loaded or read")

    def event(self) -> SessionEvent:
        reads = [(read.path, read.sha256) for read in self.reads]
        return SessionEvent(**vars(self) | {"kind": StepKind(self.kind), "reads": reads})


def _none_if_malformed(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    """Validate one event. A malformed one must not fail the request, since that would block the edits."""
    try:
        return validate(value)
    except ValidationError:
        return None


class FolderSyncIn(Body):
    machine: str = Field(min_length=1, description="The machine's name, which history shows")
    prefix: str | None = Field(None, description="A folder of the store. Default: all that the token can read.")
    after: Version | None = Field(None, description="The previous answer's data_version; null in a first sync")
    forgetting: Id = Field(0, description="The last forgetting that the machine has applied")
    edits: list[LocalEditIn] = []
    wanted: list[str] = Field([], description="Paths to list in `files` even if they have not changed")
    proposals: list[Id] = Field([], description="The proposals whose decisions to report")
    agent: str = Field("", description="Such as `claude-code`; empty for a folder that is only synced")
    events: list[Annotated[SessionEventIn | None, WrapValidator(_none_if_malformed)]] = Field(
        [], description="What happened in the agent's sessions, oldest first. It is recorded before the edits."
    )
    leaving: bool = Field(False, description="Remove the machine from GET /machines after this round")


class SyncedRevision(Out):
    memory: UUID | None = Field(description="Null if there is no live memory")
    data_version: int | None


def _revision_keys(revision: Revision | None) -> dict[str, object]:
    return {"memory": revision and revision.memory.uid, "data_version": revision and revision.data_version}


class EditResultOut(SyncedRevision):
    id: str
    refusal: str = Field(description="Why the edit can't be written, or empty")
    forgotten: bool = Field(description="The text is a copy of a forgotten one, and was not written")
    change: int | None = Field(description="An id for the sent text, if it was merged or waits for review")
    proposal: int | None = Field(description="Set if the edit waits for review")

    @classmethod
    def of(cls, result: EditResult) -> "EditResultOut":
        change = result.change
        return cls.from_object(
            result,
            **_revision_keys(result.revision),
            id=result.edit.id,
            change=change and change.id,
            proposal=change.proposal_id if change and is_held(change) else None,
        )


class RemoteFileOut(SyncedRevision):
    path: str
    sha256: str | None
    text: str | None = Field(description="In base64. Null if you just sent it, or if it did not fit: ask in `wanted`.")
    damaged: bool = Field(description="The server can't rebuild the text")

    @classmethod
    def of(cls, file: RemoteFile) -> "RemoteFileOut":
        text = None if file.text is None else b64encode(file.text).decode()
        digest = file.revision and file.revision.sha256
        return cls.from_object(file, **_revision_keys(file.revision), sha256=digest, text=text)


class SyncRulesOut(Out):
    patterns: list[str]
    excludes: list[str]
    skip_repositories: bool
    text_bytes: int
    readable: list[str] = Field(description="The prefixes that you may read. If they change, send 0 as `after`.")


class FolderSyncOut(Out):
    prefix: str
    data_version: int | None = Field(description="The next `after`. Null if `after` is not in this history.")
    forgetting: int = Field(description="If it is not the request's, apply /folder-sync/forgotten, and send again")
    results: list[EditResultOut]
    files: list[RemoteFileOut]
    decided: dict[int, Literal["merged", "rejected", "unknown"]]
    events_refusal: str = Field(description="Why some or all events were not recorded, or empty. Don't resend them.")
    rules: SyncRulesOut = Field(description="Which files are memories")


class KnownTextIn(Body):
    memory: UUID | None = Field(strict=False)
    data_version: Version | None
    change: Id | None = None


class ForgottenIn(Body):
    forgetting: Id = Field(description="The last forgetting that the machine has applied")
    texts: list[KnownTextIn] = Field(description="The texts that the machine has, as /folder-sync named them")


class RemovalOut(Out):
    index: int = Field(description="The position in `texts`")
    spans: list[tuple[int, int, str]] = Field(
        description="Byte ranges, each with its replacement in hexadecimal. If empty, delete the whole text."
    )


class ForgottenOut(Out):
    forgetting: int
    removals: list[RemovalOut]
    unknown: list[int] = Field(description="The positions in `texts` of revisions that this history does not have")


@routes.post("/folder-sync", Target.REF)
def sync_machine_folder(
    ref: Ref, caller: Caller, payload: FolderSyncIn, query: Query[BranchParameters]
) -> FolderSyncOut:
    """Write a machine's edits, and return the files that it must update. For readers; a reader's edits are refused."""
    edits, events = [each.edit() for each in payload.edits], [each and each.event() for each in payload.events]
    request = SyncRequest(**vars(payload) | {"edits": edits, "events": events})
    answer = sync_folder(ref, request, by=caller)
    return FolderSyncOut.from_object(
        answer,
        data_version=answer.version,
        results=list(map(EditResultOut.of, answer.results)),
        files=list(map(RemoteFileOut.of, answer.files)),
        rules=SyncRulesOut.from_object(
            ref.store,
            excludes=visible_excludes(ref.store, caller),
            text_bytes=LIMITS.text_bytes,
            readable=list(caller.visibility.prefixes),
        ),
    )


@routes.post("/folder-sync/forgotten", Target.REF)
def list_forgotten_spans(
    ref: Ref, caller: Caller, payload: ForgottenIn, query: Query[BranchParameters]
) -> ForgottenOut:
    """Return the positions of forgotten phrases in a machine's texts. It changes nothing. For readers."""
    texts = [KnownText(text.memory, text.data_version, text.change) for text in payload.texts]
    answer = removals_since(ref, payload.forgetting, texts, by=caller)
    return ForgottenOut.from_object(answer, removals=list(map(RemovalOut.from_object, answer.removals)))
