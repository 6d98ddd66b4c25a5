"""Reading memories and their timelines."""

from typing import Any
from urllib.parse import quote

from django.http import FileResponse, HttpResponse
from ninja import Query
from pydantic import BaseModel, Field

from console.api.routing import Routes
from console.api.schemas import (
    ListParameters,
    MemoryItem,
    RevisionItem,
    SituationParameters,
    TaskParameters,
    Version,
    ViewOut,
    ViewParameters,
    cursor_for,
    memory_keys,
)
from console.exports.archive import view_headers, zip_response
from console.http.targets import Target
from memory.access.roles import IMPORTED, Caller, Source
from memory.history.timeline import TimelineEntry, carried_text, timeline
from memory.ledger.models import Ref, Revision
from memory.ledger.read import revisions
from memory.ledger.read.content import live_text
from memory.ledger.read.listing import ListStatus
from memory.ledger.read.overlay import Entry, OverlayView, text_of_entry
from memory.ledger.read.views import View
from memory.ledger.schemas import schema_version_at, written_under
from memory.records.record import Record
from memory.search.query.list_by_field import list_with_overlay, open_view_for
from memory.tasks.models import StepKind
from memory.text.comparison import compare
from memory.text.format.fields import read_document
from memory.text.versions import LAST_VERSION, to_time

routes = Routes()


class MemoryListParameters(ListParameters, TaskParameters):
    prefix: str = Field("", description="Only paths that start with this")
    deleted: bool = Field(False, description="Include deleted memories")
    status: ListStatus | None = Field(None, description="Only these. It counts before `deleted`.")
    name: str = Field("", description="Words that the path must hold, in any letter case")
    field: list[str] = Field([], description="`name=value`, or `name` for any value. All that are given must hold.")


class MemoryParameters(TaskParameters):
    path: str


class TextParameters(MemoryParameters, SituationParameters):
    deleted: bool = Field(False, description="Give a deleted memory's last text, where the answer would be 404")

    def find(self, view: View) -> Revision:
        return (revisions.find_subject if self.deleted else revisions.find_memory)(view, self.path)


class RawParameters(TextParameters):
    carried: Version | None = Field(
        None, le=LAST_VERSION, description="The data_version of a carried entry of the timeline"
    )


class ExportParameters(ViewParameters):
    prefix: str = Field("", description="Only paths that start with this")


class HistoryParameters(ListParameters, TaskParameters):
    path: str


class DiffParameters(MemoryParameters):
    old: Version
    new: Version


class MemoryList(BaseModel):
    items: list[MemoryItem]
    next: str | None
    view: ViewOut
    legacy_omitted: int = Field(description="Legacy files that this view leaves out")


class MemoryOut(MemoryItem):
    id: str | None = Field(description="Stable across renames; null for a task's own text")
    text: str
    body: str
    fields: dict[str, Any]
    encoding: str
    schema_version: str | None = Field(description="For a record, the schema that it was written under")
    view: ViewOut

    @classmethod
    def of(cls, seen: Entry, view: View) -> "MemoryOut":
        document = read_document(text_of_entry(seen), view.store.encodings)
        return cls(
            **memory_keys(seen),
            id=str(seen.memory.uid) if isinstance(seen, Revision) else None,
            text=document.text,
            body=document.body,
            fields=document.fields,
            encoding=document.encoding,
            schema_version=written_under(view.ref, Record(document.fields), seen.known_version or view.version),
            view=ViewOut.of(view),
        )


class History(BaseModel):
    items: list[RevisionItem]
    next: str | None
    view: ViewOut


class LineOut(BaseModel):
    kind: str
    old_number: int | None
    new_number: int | None
    text: str


class FieldChangeOut(BaseModel):
    key: str
    old: str | None = Field(description="As JSON; null where the key is absent")
    new: str | None


class DiffOut(BaseModel):
    identical: bool
    hunks: list[list[LineOut]]
    fields: list[FieldChangeOut]
    approximate: bool = Field(description="The texts differ too much to be aligned, so the hunks may hold equal lines")
    view: ViewOut


@routes.get("/memories", Target.REF)
def list_memories(ref: Ref, caller: Caller, query: Query[MemoryListParameters]) -> MemoryList:
    """The memories in the view, by path."""
    status = query.status or (ListStatus.ANY if query.deleted else ListStatus.ACTIVE)
    with (
        query.tracked_read(ref, caller, StepKind.LIST, query.prefix) as read,
        open_view_for(query.field, read.ref, read.caller, read.request) as view,
    ):
        page = list_with_overlay(
            OverlayView(view, read.own),
            prefix=query.prefix,
            status=status,
            name=query.name,
            fields=query.field,
            after=query.after,
            limit=query.limit,
        )
        return MemoryList(
            items=[MemoryItem(**memory_keys(revision)) for revision in page.items],
            next=cursor_for(view, page.next),
            view=ViewOut.of(view),
            legacy_omitted=view.legacy_omitted(),
        )


@routes.get("/memory", Target.REF)
def get_memory(ref: Ref, caller: Caller, response: HttpResponse, query: Query[TextParameters]) -> MemoryOut:
    """One memory's text, body and fields."""
    with query.tracked_read(ref, caller, StepKind.READ, query.path) as read, read.open() as overlay:
        seen = read.find(overlay, query.path, query.situation(), deleted=query.deleted)
        schema = schema_version_at(overlay.view.ref, overlay.view.version)
        parts = [seen.known_version or 0, seen.status, seen.sha256, *([quote(schema)] if schema else [])]
        # Weak, since it holds while only `view` moves on.
        response["ETag"] = f'W/"{"-".join(map(str, parts))}"'
        return MemoryOut.of(seen, overlay.view)


@routes.get("/raw", Target.REF, media_types=["application/octet-stream"])
def get_raw_memory(ref: Ref, caller: Caller, query: Query[RawParameters]) -> HttpResponse:
    """The text's exact bytes. The headers Pastview-Data-Version and Pastview-Partial describe the view."""
    with query.tracked_read(ref, caller, StepKind.READ, query.path) as read, read.open() as overlay:
        if query.carried is None:
            text = text_of_entry(read.find(overlay, query.path, query.situation(), deleted=query.deleted))
        else:
            text = carried_text(overlay.view, revisions.find_at_path(overlay.view, query.path), query.carried)
    return HttpResponse(text, content_type="application/octet-stream", headers=view_headers(overlay.view))


@routes.get("/export", Target.REF, media_types=["application/zip"])
def export_store(ref: Ref, caller: Caller, query: Query[ExportParameters]) -> FileResponse:
    """The view's memories as plain files in a zip archive."""
    return zip_response(ref, query.view_request(), by=caller, prefix=query.prefix)


@routes.get("/history", Target.REF)
def list_history(ref: Ref, caller: Caller, query: Query[HistoryParameters]) -> History:
    """The timeline of the memory that holds the path, newest first, across renames."""
    with query.tracked_read(ref, caller, StepKind.HISTORY, query.path) as read, read.open() as overlay:
        view = overlay.view
        page = timeline(view, revisions.find_subject(view, query.path), after=query.after, limit=query.limit)
        items = [history_item(moment, view) for moment in page.items]
        return History(items=items, next=cursor_for(view, page.next), view=ViewOut.of(view))


def history_item(moment: TimelineEntry, view: View) -> RevisionItem:
    if moment.carried is None:
        return RevisionItem.of(moment.revision, view)
    return RevisionItem(
        data_version=moment.carried.data_version,
        recorded_version=moment.revision.data_version,
        op=moment.carried.op.value,
        path=moment.revision.path,
        sha256=None,
        actor=IMPORTED.name,
        actor_kind=IMPORTED.kind,
        source=Source.IMPORT,
        message="",
        time=to_time(moment.carried.data_version),
        carried=True,
    )


@routes.get("/diff", Target.REF)
def diff_memory(ref: Ref, caller: Caller, query: Query[DiffParameters]) -> DiffOut:
    """Compare a memory at two versions. Where it was absent or deleted, it counts as empty."""
    with query.tracked_read(ref, caller, StepKind.DIFF, query.path) as read, read.open() as overlay:
        view, subject = overlay.view, revisions.find_at_path(overlay.view, query.path)
        sides = [revisions.revision_at(view, subject, read.at_most(version)) for version in (query.old, query.new)]
        old, new = map(live_text, sides)
        comparison = compare(old, new, view.store.encodings)
        read.consume(*(side for side in sides if side and not side.deleted))
    hunks = [
        [
            LineOut(kind=row.kind, old_number=row.old_number, new_number=row.new_number, text=row.text)
            for row in part.lines
        ]
        for part in comparison.sections
        if not part.folded
    ]
    fields = [FieldChangeOut(**vars(change)) for change in comparison.fields]
    return DiffOut(
        identical=comparison.identical,
        hunks=hunks,
        fields=fields,
        approximate=comparison.approximate,
        view=ViewOut.of(view),
    )
