"""Routes that read many memories at once: their whole texts, or the lines that match a pattern."""

from typing import Any

from ninja import Query
from pydantic import Field

from console.api.paging import ViewListParameters, ViewPageOut
from console.api.routing import Routes
from console.api.schemas import MemoryItem, Out, TaskParameters
from console.http.targets import Target
from memory.access.roles import Caller
from memory.db.pagination import Page
from memory.ledger.models import Ref
from memory.ledger.read.times import times_of
from memory.tasks.models import StepKind
from memory.tasks.reads import bulk_reads
from memory.text.format.fields import read_document
from memory.text.line_pattern import LinePattern

routes = Routes()
_ERASED = "The paths that this page skipped, because their text in this view was pruned or forgotten"


class TextListParameters(ViewListParameters, TaskParameters):
    path: list[str] = Field([], description="Repeat it for each memory. One that is missing is left out.")
    prefix: str = Field("", description="In place of `path`: all paths that start with this")


class TextItem(MemoryItem):
    text: str
    body: str
    fields: dict[str, Any]


class TextList(ViewPageOut[TextItem]):
    erased: list[str] = Field(description=_ERASED)


class GrepParameters(ViewListParameters, TaskParameters):
    q: str = Field(description="The text that a line must contain")
    prefix: str = Field("", description="Only paths that start with this")
    ignore_case: bool = False
    regex: bool = Field(False, description="Read `q` as a regular expression, in RE2's syntax")


class MatchItem(Out):
    path: str
    line: int = Field(description="The line's number in the text, from 1")
    text: str = Field(description="The whole line, without its line break")


class MatchList(ViewPageOut[MatchItem]):
    """A page of matching lines. A page can be empty and still have a `next`."""

    erased: list[str] = Field(description=_ERASED)


@routes.get("/texts", Target.REF)
def list_texts(ref: Ref, caller: Caller, query: Query[TextListParameters]) -> TextList:
    """List live memories with their texts, ordered by path. A page ends early if its texts are large."""
    asked = query.prefix or ", ".join(query.path)
    with query.tracked_read(ref, caller, StepKind.READ, asked, many=True) as read, read.open() as overlay:
        page = bulk_reads.read_texts(
            read, overlay, paths=query.path, prefix=query.prefix, after=query.after, limit=query.limit
        )
        times = times_of(overlay.view, [text.entry for text in page.items])

    def item_of(text: bulk_reads.Text) -> TextItem:
        document = read_document(text.data, ref.store.encodings)
        return TextItem.with_times(text.entry, times, text=document.text, body=document.body, fields=document.fields)

    return TextList.in_view(overlay.view, Page(page.items, page.next), item_of, erased=page.erased)


@routes.get("/grep", Target.REF)
def grep_memories(ref: Ref, caller: Caller, query: Query[GrepParameters]) -> MatchList:
    """List the lines of live memories that contain a text or match a regular expression, by path and line."""
    pattern = LinePattern(query.q, ignore_case=query.ignore_case, regex=query.regex)
    with query.tracked_read(ref, caller, StepKind.GREP, query.q, many=True) as read, read.open() as overlay:
        page = bulk_reads.grep(read, overlay, pattern, prefix=query.prefix, after=query.after, limit=query.limit)
    return MatchList.in_view(
        overlay.view,
        Page(page.items, page.next),
        lambda match: MatchItem(path=match.entry.path, line=match.line, text=match.text),
        erased=page.erased,
    )
