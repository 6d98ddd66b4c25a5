"""Stores, their status, and scanning."""

from datetime import datetime

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import BaseModel, Field

from console.api.auth import enter, token_of
from console.api.schemas import ViewOut, ViewParameters, answers
from memory.access.tokens import reaches
from memory.ledger.alerts import visible_alerts
from memory.ledger.pages import page_of
from memory.ledger.scan import request_scan
from memory.ledger.status import WatcherState, WriteProtection, store_status
from memory.ledger.stores import all_stores
from memory.ledger.views import open_view
from memory.search.embedder import embedder
from memory.search.indexing import count_unindexed
from memory.search.vectors import count_unembedded, refused_passages

router = Router()


class StoreItem(BaseModel):
    name: str
    mode: str


class StoreList(BaseModel):
    items: list[StoreItem]
    next: str | None


class StoreListParameters(BaseModel):
    limit: int = Field(100, ge=1, le=1000)
    cursor: str = ""


class ProblemItem(BaseModel):
    path: str
    detail: str
    kind: str


class StatusOut(BaseModel):
    head: int
    memories: int = Field(description="Live memories in the view")
    legacy: int = Field(description="Files that have no version yet")
    unembedded: int = Field(description="Passages waiting for a vector")
    unindexed: int = Field(description="Revisions that the word index has yet to take in")
    history_vectors: bool = Field(description="Whether replaced passages keep their vectors")
    embedder: str = Field(description="`ready`, or why search uses words only")
    mode: str
    watcher: WatcherState
    write_protection: WriteProtection = Field(description="`grace_period` is the weaker promise to other writers")
    last_scan_at: datetime | None
    problems: list[ProblemItem]
    alerts: int = Field(description="Open ones")
    view: ViewOut


class HeadOut(BaseModel):
    head: int


@router.get("", response=answers(StoreList))
def list_stores(request: HttpRequest, query: Query[StoreListParameters]) -> StoreList:
    """The stores that the token reaches."""
    reached = [s for s in all_stores() if reaches(token_of(request), s.id) and s.name > query.cursor]
    page = page_of(sorted(reached, key=lambda store: store.name), query.limit, lambda store: store.name)
    return StoreList(items=[StoreItem(name=store.name, mode=store.mode) for store in page.items], next=page.next)


@router.get("/{store}/status", response=answers(StatusOut))
def get_status(request: HttpRequest, store: str, query: Query[ViewParameters]) -> StatusOut:
    """The head, the counts, the watcher's state, and the files that need attention."""
    found, caller = enter(request, store)
    with open_view(found, caller, query.view_request()) as view:
        status = store_status(view)
        return StatusOut(
            head=view.head,
            memories=status.memories,
            legacy=status.legacy,
            unembedded=count_unembedded(view),
            unindexed=count_unindexed(view.store, scope=view.scope),
            history_vectors=view.store.history_vectors,
            embedder=embedder.unavailable or "ready",
            mode=view.store.mode,
            watcher=status.watcher,
            write_protection=status.write_protection,
            last_scan_at=view.store.last_scan_at,
            problems=[ProblemItem(**vars(problem)) for problem in [*status.problems, *refused_passages(view)]],
            alerts=visible_alerts(view.store, caller).count(),
            view=ViewOut.of(view),
        )


@router.post("/{store}/scan", response=answers(HeadOut))
def scan_store(request: HttpRequest, store: str) -> HeadOut:
    """Record all outside changes before answering. For agents and owners."""
    found, caller = enter(request, store)
    return HeadOut(head=request_scan(found, by=caller))
