"""Routes that read memories, their timelines and their diffs."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from urllib.parse import quote

from django.http import FileResponse, HttpResponse
from ninja import Query
from pydantic import Field

from console.api.paging import ViewListParameters, ViewPageOut
from console.api.routing import Routes
from console.api.schemas import (
    MemoryItem,
    Out,
    RevisionItem,
    SituationParameters,
    TaskParameters,
    Version,
    ViewOut,
    ViewParameters,
    fill_in_tasks,
)
from console.exports.archive import view_headers, zip_response
from console.http.targets import Target
from memory.access.roles import IMPORTED, Caller, Source
from memory.history.timeline import TimelineEntry, carried_text, timeline
from memory.ledger.models import Ref, Revision
from memory.ledger.read import revisions
from memory.ledger.read.content import live_text
from memory.ledger.read.listing import ListStatus
from memory.ledger.read.overlay import Entry, OverlayView
from memory.ledger.read.times import times_of
from memory.ledger.read.views import View
from memory.ledger.schemas import schema_version_at, written_under
from memory.records.record import Record
from memory.search.query.list_by_field import list_with_overlay, open_view_for
from memory.tasks.models import StepKind
from memory.text.comparison import compare
from memory.text.format.fields import read_document
from memory.text.versions import LAST_VERSION, to_time

routes = Routes()


class MemoryListParameters(ViewListParameters, TaskParameters):
    prefix: str = Field("", description="Only paths that start with this")
    deleted: bool = Field(False, description="Include deleted memories")
    status: ListStatus | None = Field(None, description="Only memories with this status. It overrides `deleted`.")
    name: str = Field("", description="Words that the path must contain, in any letter case")
    field: list[str] = Field([], description="`name=value`, or `name` for any value. A memory must match all of them.")


class MemoryParameters(TaskParameters):
    path: str


class TextParameters(MemoryParameters, SituationParameters):
    deleted: bool = Field(False, description="For a deleted memory, return its last text instead of 404")

    @contextmanager
    def open_text(self, ref: Ref, caller: Caller) -> Iterator[tuple[View, Entry, bytes]]:
        with (
            self.tracked_read(ref, caller, StepKind.READ, self.path) as read,
            read.open_text(self.path, self.situation(), deleted=self.deleted) as found,
        ):
            yield found

    def find(self, view: View) -> Revision:
        return (revisions.find_subject if self.deleted else revisions.find_memory)(view, self.path)


class RawParameters(TextParameters):
    carried: Version | None = Field(
        None, le=LAST_VERSION, description="Read the `carried` item of /history at this version"
    )


class ExportParameters(ViewParameters):
    prefix: str = Field("", description="Only paths that start with this")


class HistoryParameters(ViewListParameters, TaskParameters):
    path: str


class DiffParameters(MemoryParameters):
    old: Version
    new: Version


class MemoryList(ViewPageOut[MemoryItem]):
    legacy_omitted: int = Field(description="The number of legacy files that this view leaves out")


class MemoryOut(MemoryItem):
    id: str | None = Field(description="Stable across renames; null for a task's own write")
    text: str
    body: str
    fields: dict[str, Any]
    encoding: str
    schema_version: str | None = Field(description="For a record, the version of the schema that it was written under")
    view: ViewOut

    @classmethod
    def in_view(cls, entry: Entry, text: bytes, view: View) -> "MemoryOut":
        document = read_document(text, view.store.encodings)
        return cls.with_times(
            entry,
            times_of(view, [entry]),
            id=str(entry.memory.uid) if isinstance(entry, Revision) else None,
            text=document.text,
            body=document.body,
            fields=document.fields,
            encoding=document.encoding,
            schema_version=written_under(view.ref, Record(document.fields), entry.known_version or view.version),
            view=ViewOut.of(view),
        )


class History(ViewPageOut[RevisionItem]):
    pass


class LineOut(Out):
    kind: str
    old_number: int | None
    new_number: int | None
    text: str


class FieldChangeOut(Out):
    key: str
    old: str | None = Field(description="As JSON; null where the key is absent")
    new: str | None


class DiffOut(Out):
    identical: bool
    hunks: list[list[LineOut]]
    fields: list[FieldChangeOut]
    approximate: bool = Field(description="The texts differ too much to align, so the hunks may include equal lines")
    view: ViewOut


@routes.get("/memories", Target.REF)
def list_memories(ref: Ref, caller: Caller, query: Query[MemoryListParameters]) -> MemoryList:
    """List the memories in the view, ordered by path. Deleted ones need `deleted` or `status`."""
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
        item_of = partial(MemoryItem.with_times, times=times_of(view, page.items))
        return MemoryList.in_view(view, page, item_of, legacy_omitted=view.legacy_omitted())


@routes.get("/memory", Target.REF)
def get_memory(ref: Ref, caller: Caller, response: HttpResponse, query: Query[TextParameters]) -> MemoryOut:
    """Return one memory's text, body and fields."""
    with query.open_text(ref, caller) as (view, entry, text):
        schema = schema_version_at(view.ref, view.version)
        parts = [entry.known_version or 0, entry.status, entry.sha256, *([quote(schema)] if schema else [])]
        # The ETag is weak because it stays the same when only the response's `view` changes.
        response["ETag"] = f'W/"{"-".join(map(str, parts))}"'
        return MemoryOut.in_view(entry, text, view)


@routes.get("/raw", Target.REF, media_types=["application/octet-stream"])
def get_raw_memory(ref: Ref, caller: Caller, query: Query[RawParameters]) -> HttpResponse:
    """Return a text's exact bytes. The headers Pastview-Data-Version and Pastview-Partial describe the view."""
    if query.carried is None:
        with query.open_text(ref, caller) as (view, _, text):
            return _bytes_response(text, view)
    with query.tracked_read(ref, caller, StepKind.READ, query.path) as read, read.open() as overlay:
        view = overlay.view
        return _bytes_response(carried_text(view, revisions.find_at_path(view, query.path), query.carried), view)


def _bytes_response(text: bytes, view: View) -> HttpResponse:
    return HttpResponse(text, content_type="application/octet-stream", headers=view_headers(view))


@routes.get("/export", Target.REF, media_types=["application/zip"])
def export_store(ref: Ref, caller: Caller, query: Query[ExportParameters]) -> FileResponse:
    """Download the view's memories as plain files in a zip archive."""
    return zip_response(ref, query.view_request(), by=caller, prefix=query.prefix)


@routes.get("/history", Target.REF)
def list_history(ref: Ref, caller: Caller, query: Query[HistoryParameters]) -> History:
    """List the revisions of the memory at a path, newest first, following renames."""
    with query.tracked_read(ref, caller, StepKind.HISTORY, query.path) as read, read.open() as overlay:
        view = overlay.view
        page = timeline(view, revisions.find_subject(view, query.path), after=query.after, limit=query.limit)
        history = History.in_view(view, page, lambda entry: history_item(entry, view))
        fill_in_tasks(history.items, ref, caller)
        return history


def history_item(entry: TimelineEntry, view: View) -> RevisionItem:
    if entry.carried is None:
        return RevisionItem.of(entry.revision, view)
    return RevisionItem(
        data_version=entry.carried.data_version,
        recorded_version=entry.revision.data_version,
        op=entry.carried.op.value,
        path=entry.revision.path,
        sha256=None,
        actor=IMPORTED.name,
        actor_kind=IMPORTED.kind,
        source=Source.IMPORT,
        message="",
        time=to_time(entry.carried.data_version),
        carried=True,
    )


@routes.get("/diff", Target.REF)
def diff_memory(ref: Ref, caller: Caller, query: Query[DiffParameters]) -> DiffOut:
    """Compare a memory at two versions. At a version where it was absent or deleted, it counts as empty."""
    with query.tracked_read(ref, caller, StepKind.DIFF, query.path) as read, read.open() as overlay:
        view, subject = overlay.view, revisions.find_at_path(overlay.view, query.path)
        sides = [revisions.revision_at(view, subject, read.at_most(version)) for version in (query.old, query.new)]
        old, new = map(live_text, sides)
        comparison = compare(old, new, view.store.encodings)
        read.consume(*(side for side in sides if side and not side.deleted))
    hunks = [list(map(LineOut.from_object, section.lines)) for section in comparison.sections if not section.folded]
    fields = list(map(FieldChangeOut.from_object, comparison.fields))
    return DiffOut.from_object(comparison, hunks=hunks, fields=fields, view=ViewOut.of(view))
