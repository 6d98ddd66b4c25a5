"""Routes that read, export and check the audit log of a store or of the whole server."""

from datetime import datetime
from typing import Any

from django.http import FileResponse
from ninja import Query
from pydantic import BaseModel, Field

from console.api.paging import PageOut, RowListParameters
from console.api.routing import Routes
from console.api.schemas import Body, Out
from console.exports.audit import LogFormat, entry_record, log_response
from console.http.targets import Target
from memory.access import audit_log
from memory.access.audit import SERVER_CHAIN
from memory.access.roles import ActorKind, Caller, Permission
from memory.db.pagination import page_of
from memory.ledger.models import Store
from memory.text.times import parse_api_range

routes = Routes()
_EXPORT_TYPES = ("application/jsonl", "text/csv")


class FilterParameters(BaseModel):
    actor: str = Field("", description="A name, or a kind and an id such as `user:3`")
    actor_kind: ActorKind | None = Field(None, description="Distinguishes a user from a token of the same name")
    action: str = Field("", description="An action such as `token.create`, or its part before the dot")
    path: str = Field("", description="The start of a path that the entry names")
    since: str = Field("", description="A date or a time")
    until: str = Field("", description="A date or a time. Inclusive, except for an ISO 8601 time with a zone.")

    def audit_filter(self) -> audit_log.AuditFilter:
        since, until = parse_api_range(self.since or None, self.until or None)
        return audit_log.AuditFilter(self.actor, self.action, self.path, since, until, actor_kind=self.actor_kind)


class AuditParameters(FilterParameters, RowListParameters):
    pass


class AuditExportParameters(FilterParameters):
    format: LogFormat = LogFormat.JSONL


class AuditItem(Out):
    chain: int = Field(description="A store's id, or 0 for the server's own audit log")
    sequence: int
    at: datetime
    action: str
    actor: str = Field(description="A kind and an id; the name is in the details")
    source: str
    data_version: int | None
    hash: str
    details: dict[str, Any] | None = Field(description="null once erased")


class AuditList(PageOut[AuditItem]):
    pass


class ChainHead(Body):
    chain: int = Field(ge=0, lt=2**63)
    sequence: int = Field(ge=1, lt=2**63)
    hash: str


class CheckOut(Out):
    sound: bool = Field(description="The hash chain is unbroken, and still contains the given head")
    faults: list[str]


def _list(chain: int | None, caller: Caller, query: AuditParameters) -> AuditList:
    entries = audit_log.read_log(chain, query.audit_filter(), by=caller, before=query.cursor)
    page = page_of(entries, query.limit, lambda entry: audit_log.position(entry, chain))
    return AuditList.of(page, lambda entry: AuditItem(**entry_record(entry)))


def _check(chain: int | None, caller: Caller, head: ChainHead) -> CheckOut:
    faults = audit_log.check_head(chain, audit_log.ChainHead(**vars(head)), by=caller)
    return CheckOut(sound=not faults, faults=faults)


@routes.get("/audit", Target.STORE)
def list_audit(store: Store, caller: Caller, query: Query[AuditParameters]) -> AuditList:
    """List the store's audit entries, newest first. For owners of the whole store."""
    return _list(store.id, caller, query)


@routes.get("/audit/export", Target.STORE, media_types=_EXPORT_TYPES)
def export_audit(store: Store, caller: Caller, query: Query[AuditExportParameters]) -> FileResponse:
    """Download the store's audit entries as one file, oldest first. For owners of the whole store."""
    return log_response(store, query.audit_filter(), query.format, by=caller)


@routes.get("/audit/head", Target.STORE)
def get_audit_head(store: Store, caller: Caller) -> ChainHead:
    """Return the head of the audit log's hash chain, to keep elsewhere for a later check.

    For owners of the whole store.
    """
    return ChainHead(**vars(audit_log.chain_head(store.id, by=caller)))


@routes.post("/audit/check", Target.STORE)
def check_audit(store: Store, caller: Caller, payload: ChainHead) -> CheckOut:
    """Check that the audit log's hash chain is intact and contains a saved head. For owners of the whole store."""
    return _check(store.id, caller, payload)


@routes.get("/audit", Target.SERVER, Permission.AUDIT)
def list_server_audit(caller: Caller, query: Query[AuditParameters]) -> AuditList:
    """List the audit entries of the server and of every store, even a removed one, newest first.

    For owners of the server.
    """
    return _list(audit_log.ALL_CHAINS, caller, query)


@routes.get("/audit/export", Target.SERVER, Permission.AUDIT, media_types=_EXPORT_TYPES)
def export_server_audit(caller: Caller, query: Query[AuditExportParameters]) -> FileResponse:
    """Download the audit entries of the server and of every store as one file, oldest first.

    For owners of the server.
    """
    return log_response(None, query.audit_filter(), query.format, by=caller)


@routes.get("/audit/head", Target.SERVER, Permission.AUDIT)
def get_server_audit_head(caller: Caller) -> ChainHead:
    """Return the head of the hash chain of the server's own audit log. For owners of the server."""
    return ChainHead(**vars(audit_log.chain_head(SERVER_CHAIN, by=caller)))


@routes.post("/audit/check", Target.SERVER, Permission.AUDIT)
def check_server_audit(caller: Caller, payload: ChainHead) -> CheckOut:
    """Check that a store's or the server's hash chain is intact and contains a saved head. For owners of the server."""
    return _check(audit_log.ALL_CHAINS, caller, payload)
