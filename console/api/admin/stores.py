"""Routes that list, add, configure and scan stores, and report their status."""

from datetime import datetime
from typing import Literal

from django.http import HttpRequest
from ninja import Query
from pydantic import BaseModel, Field

from console.api.auth import reachable_by_token
from console.api.paging import PageOut
from console.api.routing import Routes
from console.api.schemas import Body, Out, ViewOut, ViewParameters
from console.http.targets import Target
from memory.access.roles import Caller, Permission
from memory.db.pagination import page_of
from memory.ledger.models import MergePolicy, Mode, Ref, Store
from memory.ledger.progress import Work, work_in_progress
from memory.ledger.ref_lookup import require_ref_in_any
from memory.ledger.stores import add_allowed_store, configure_store
from memory.ledger.worktree.scan import request_scan
from memory.merging.proposals.lifecycle import count_open
from memory.operations.alerts import visible_alerts
from memory.search.embedding.embedder import embedder
from memory.search.embedding.vectors import count_unembedded, refused_passages
from memory.search.index.queries import count_unindexed
from memory.search.reranking.reranker import reranker
from memory.search.status import count_to_reindex
from memory.stores.details import describe_store, set_archived
from memory.stores.kept_directories import add_kept_store
from memory.stores.status import WatcherState, WriteProtection, store_status

routes = Routes()


class StoreItem(Out):
    name: str
    mode: str


class CallerOut(Out):
    username: str | None = Field(description="The user of a personal token; null for any other token")
    write_prefixes: list[str] = Field(description='The folders that it may write: [""] is everywhere, and [] nowhere')


class DetailsIn(Body):
    title: str | None = Field(None, description="A name in free text. Addresses always use the store's `name`.")
    description: str | None = None
    metadata: dict[str, str | None] | None = Field(None, description="The keys to change; null removes a key")


class ArchiveIn(Body):
    archived: bool = Field(description="An archived store refuses every write but a delete")


class DetailsOut(StoreItem):
    title: str
    description: str
    metadata: dict[str, str]
    archived_at: datetime | None


class StoreOut(DetailsOut):
    caller: CallerOut


class StoreList(PageOut[StoreItem]):
    pass


class StoreListParameters(BaseModel):
    limit: int = Field(100, ge=1, le=1000)
    cursor: str = ""


class StoreIn(Body):
    root: str | None = Field(
        None, description="A directory under one of PASTVIEW_STORE_ROOTS. Default: the server creates one."
    )
    name: str | None = Field(None, description="Required without a root. Default: the directory's name.")
    mode: Literal["inline", "observe"] | None = Field(None, description="Default: detected, or observe without a root")


class SettingsIn(Body):
    patterns: list[str] | None = Field(None, description="The names of memory files, such as `*.md`")
    excludes: list[str] | None = Field(None, description="All the paths to leave out, as in .gitignore")
    skip_repositories: bool | None = Field(None, description="Whether nested git repositories are left out")
    merge_policy: Literal["auto", "model", "review"] | None = Field(None, description="How stale writes are merged")
    source_fields: list[str] | None = Field(None, description="The fields in which an outside edit may name its source")
    protected_paths: list[str] | None = Field(None, description="Paths whose changes need a review, as in .gitignore")
    protected_types: list[str] | None = Field(None, description="Protect these values of `memory_type` or `kind`")
    review_suspicious_writes: bool | None = Field(
        None, description="Whether a write that adds a secret, hidden text or a planted instruction needs a review"
    )
    judge_pairs_with_model: bool | None = Field(
        None, description="Whether similar lines are sent to the chat model, to find more duplicates and contradictions"
    )
    encodings: list[str] | None = Field(None, description="Encodings to try after UTF-8; [] for the default")
    max_block_bytes: int | None = Field(
        None, description="The size limit of a history block; 0 for the larger of 1 MB and four times the text"
    )


class SettingsOut(StoreItem):
    root: str
    patterns: list[str]
    excludes: list[str]
    skip_repositories: bool
    merge_policy: MergePolicy
    source_fields: list[str]
    protected_paths: list[str]
    protected_types: list[str]
    review_suspicious_writes: bool
    judge_pairs_with_model: bool
    encodings: list[str]
    max_block_bytes: int
    history_vectors: bool = Field(description="Change it through /search/settings, which has a preview")


class WorkItem(Out):
    work: Work
    done: int
    total: int


class ProblemItem(Out):
    path: str
    detail: str
    kind: str


class StatusOut(Out):
    head: int
    memories: int = Field(description="The number of live memories in the view")
    legacy: int = Field(description="Files that have no version yet")
    unembedded: int = Field(description="The number of passages that have no embedding yet")
    unindexed: int = Field(description="Revisions that are not in the keyword index yet")
    reindexing: int = Field(description="Revisions that an upgrade of the keyword index has still to read")
    history_vectors: bool = Field(description="Whether replaced passages keep their vectors")
    embedder: str = Field(description="`ready`, or why search uses keywords only")
    reranker: str = Field(description="`ready`, or why searches are not reranked")
    mode: str
    watcher: WatcherState
    write_protection: WriteProtection = Field(description="With `grace_period`, open files can't be detected")
    last_scan_at: datetime | None
    problems: list[ProblemItem]
    alerts: int = Field(description="The number of open alerts")
    proposals: int = Field(description="The number of proposals that wait for review")
    underway: list[WorkItem] = Field(description="Running work, counted in files; empty for a restricted token")
    view: ViewOut


class HeadOut(Out):
    head: int


@routes.get("/stores", Target.ACCOUNT)
def list_stores(request: HttpRequest, query: Query[StoreListParameters]) -> StoreList:
    """List the stores that the token may access, ordered by name. For every role."""
    callers = dict(reachable_by_token(request))
    if branch := request.GET.get("branch"):
        require_ref_in_any(callers, branch)
    page = page_of([store for store in callers if store.name > query.cursor], query.limit, lambda store: store.name)
    return StoreList.of(page, StoreItem.from_object)


@routes.post("/stores", Target.SERVER, Permission.ADMINISTER)
def create_store(caller: Caller, payload: StoreIn) -> StoreItem:
    """Add a store. With a root, its routes answer 503 until its first scan is done. For owners of the server."""
    mode = Mode(payload.mode) if payload.mode else None
    if payload.root is None:
        return StoreItem.from_object(add_kept_store(payload.name, by=caller, mode=mode))
    return StoreItem.from_object(add_allowed_store(payload.root, by=caller, name=payload.name, mode=mode))


@routes.get("", Target.REF)
def get_store(ref: Ref, caller: Caller) -> StoreOut:
    """Return the store's name, mode and details, and where the token may write in it. For readers."""
    username = caller.actor.name if caller.personal_token_id else None
    prefixes = list(caller.writable.prefixes) if caller.may(Permission.WRITE) else []
    return StoreOut.from_object(ref.store, caller=CallerOut(username=username, write_prefixes=prefixes))


@routes.post("/details", Target.STORE)
def set_details(store: Store, caller: Caller, payload: DetailsIn) -> DetailsOut:
    """Change the store's title, description or metadata. For owners of the whole store."""
    return DetailsOut.from_object(describe_store(store, by=caller, **vars(payload)))


@routes.post("/archive", Target.STORE)
def archive_store(store: Store, caller: Caller, payload: ArchiveIn) -> DetailsOut:
    """Archive or unarchive the store. For owners of the whole store."""
    return DetailsOut.from_object(set_archived(store, payload.archived, by=caller))


@routes.get("/settings", Target.STORE)
def get_settings(store: Store, caller: Caller) -> SettingsOut:
    """Return the store's settings. For owners of the whole store."""
    caller.require_whole_store(Permission.MANAGE)
    return SettingsOut.from_object(store)


@routes.post("/settings", Target.STORE)
def set_settings(store: Store, caller: Caller, payload: SettingsIn) -> SettingsOut:
    """Change the given settings. A file that they exclude keeps its history. For owners of the whole store."""
    return SettingsOut.from_object(configure_store(store, by=caller, **vars(payload)))


@routes.get("/status", Target.REF)
def get_status(ref: Ref, caller: Caller, query: Query[ViewParameters]) -> StatusOut:
    """Return the head, the store's counts, the watcher's state, and the files that need attention."""
    with query.open_view(ref, caller) as view:
        status = store_status(view)
        return StatusOut.from_object(
            status,
            head=view.head,
            unembedded=count_unembedded(view),
            unindexed=count_unindexed(view.ref, visibility=view.visibility),
            reindexing=count_to_reindex(view),
            history_vectors=view.store.history_vectors,
            embedder=embedder.unavailable or "ready",
            reranker=reranker.unavailable or "ready",
            mode=view.store.mode,
            last_scan_at=view.store.last_scan_at,
            problems=[ProblemItem.from_object(problem) for problem in [*status.problems, *refused_passages(view)]],
            alerts=visible_alerts(view.store, caller).count(),
            proposals=count_open(view.store, caller),
            underway=[] if caller.confined else [WorkItem.from_object(work) for work in work_in_progress(view.store)],
            view=ViewOut.of(view),
        )


@routes.post("/scan", Target.STORE)
def scan_store(store: Store, caller: Caller) -> HeadOut:
    """Scan the directory, record all outside edits, and return the new head. For agents and owners."""
    return HeadOut(head=request_scan(store, by=caller))
