"""The routes through which `pastview-client sync` keeps a folder in step with a store."""

from base64 import b64encode
from typing import Literal
from uuid import UUID

from ninja import Query
from pydantic import AwareDatetime, Base64Bytes, Field

from console.api.routing import Routes
from console.api.schemas import Body, BranchParameters, Id, Out, Version
from console.http.targets import Target
from memory.access.roles import Caller
from memory.core.limits import LIMITS
from memory.ledger.models import Ref, Revision
from memory.sync.exchange import SyncRequest, sync_folder
from memory.sync.forgotten import KnownText, removals_since
from memory.sync.pull import RemoteFile, visible_excludes
from memory.sync.push import EditResult, LocalEdit, is_held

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

    def edit(self) -> LocalEdit:
        to = self.to if self.to and self.text is not None else self.path
        return LocalEdit(self.id, self.path, to, self.base, self.text, self.memory, self.data_version, self.edited_at)


class FolderSyncIn(Body):
    machine: str = Field(min_length=1, description="The machine's name, which history shows")
    prefix: str | None = Field(None, description="A folder of the store. Default: all that the token can read.")
    after: Version | None = Field(None, description="The previous answer's data_version; null in a first sync")
    forgetting: Id = Field(0, description="The last forgetting that the machine has applied")
    edits: list[LocalEditIn] = []
    wanted: list[str] = Field([], description="Paths to list in `files` even if they have not changed")
    proposals: list[Id] = Field([], description="The proposals whose decisions to report")


class SyncedRevision(Out):
    memory: UUID | None = Field(description="Null if there is no live memory")
    data_version: int | None


def _revision_keys(revision: Revision | None) -> dict[str, object]:
    return {"memory": revision and revision.memory.uid, "data_version": revision and revision.data_version}


class EditResultOut(SyncedRevision):
    id: str
    refusal: str = Field(description="Why the edit can't be written, or empty")
    forgotten: bool = Field(description="The text is a copy of a forgotten one, and was not written")
    change: int | None = Field(description="Names the sent text, if it was merged or held")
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


class FolderSyncOut(Out):
    prefix: str
    data_version: int | None = Field(description="The next `after`. Null if `after` is unknown: start over.")
    forgetting: int = Field(description="If it is not the request's, apply /folder-sync/forgotten, and send again")
    results: list[EditResultOut]
    files: list[RemoteFileOut]
    decided: dict[int, Literal["merged", "rejected"]]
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
        description="Byte ranges, each with its replacement in hexadecimal. If empty, the whole text must go."
    )


class ForgottenOut(Out):
    forgetting: int
    removals: list[RemovalOut]


@routes.post("/folder-sync", Target.REF)
def sync_machine_folder(
    ref: Ref, caller: Caller, payload: FolderSyncIn, query: Query[BranchParameters]
) -> FolderSyncOut:
    """Write a machine's edits, and return the files that it must update. For readers; only writers' edits are taken."""
    request = SyncRequest(**vars(payload) | {"edits": [each.edit() for each in payload.edits]})
    answer = sync_folder(ref, request, by=caller)
    return FolderSyncOut.from_object(
        answer,
        data_version=answer.version,
        results=list(map(EditResultOut.of, answer.results)),
        files=list(map(RemoteFileOut.of, answer.files)),
        rules=SyncRulesOut.from_object(
            ref.store, excludes=visible_excludes(ref.store, caller), text_bytes=LIMITS.text_bytes
        ),
    )


@routes.post("/folder-sync/forgotten", Target.REF)
def list_forgotten_spans(
    ref: Ref, caller: Caller, payload: ForgottenIn, query: Query[BranchParameters]
) -> ForgottenOut:
    """Return where forgotten phrases stand in the texts that a machine has. It changes nothing. For readers."""
    texts = [KnownText(text.memory, text.data_version, text.change) for text in payload.texts]
    forgetting, removals = removals_since(ref, payload.forgetting, texts, by=caller)
    return ForgottenOut(forgetting=forgetting, removals=list(map(RemovalOut.from_object, removals)))
