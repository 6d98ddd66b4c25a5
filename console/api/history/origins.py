"""Where text came from: blame, the history of a phrase, and the report of what an agent knew."""

from django.http import FileResponse
from ninja import Query
from pydantic import BaseModel, Field

from console.api.memories.reads import TextParameters
from console.api.routing import Routes
from console.api.schemas import ListParameters, RevisionItem, ViewOut, ViewParameters, author_keys, cursor_for
from console.exports.report import ReportFormat, report_response
from console.http.targets import Target
from memory.access.roles import Caller
from memory.core.errors import InvalidInput
from memory.history.blame import BlamedLines, blame
from memory.history.knowledge_report import ReportQuery
from memory.history.phrase_history import EventKind, phrase_history_of_memory, phrase_history_of_store
from memory.ledger.models import Ref
from memory.ledger.read import revisions
from memory.ledger.read.views import View
from memory.tasks.models import StepKind
from memory.text.phrases.finder import Phrase

routes = Routes()


class BlameItem(BaseModel):
    first_line: int
    lines: list[str]
    or_earlier: bool = Field(description="The history before this revision is unknown, erased or out of reach")
    approximate: bool = Field(description="The revision changed too much to tell which of these lines it wrote")
    revision: RevisionItem = Field(description="The one that brought the lines in, with the author of these lines")

    @classmethod
    def of(cls, run: BlamedLines, view: View) -> "BlameItem":
        revision = RevisionItem.of(run.revision, view).model_copy(update=author_keys(run.author))
        return cls(**vars(run) | {"revision": revision})


class BlameOut(BaseModel):
    runs: list[BlameItem]
    view: ViewOut


class PhraseParameters(ListParameters):
    q: str = Field(description="Matched literally, in any letter case")
    path: str = Field("", description="Only this memory")
    prefix: str = Field("", description="Only memories that ever lay under this")


class EventOut(BaseModel):
    kind: EventKind = Field(description="`present` or `absent` where the text just before is not known")
    line: int
    text: str = Field(description="The first line that holds the phrase, or that last held it")
    revision: RevisionItem


class PhraseItem(BaseModel):
    path: str
    events: list[EventOut]
    unread: int = Field(description="Versions that are erased or damaged")


class PhraseList(BaseModel):
    items: list[PhraseItem]
    next: str | None = Field(description="A page can be empty and still have one")
    searched: int
    total: int = Field(description="These two count memories")
    view: ViewOut


class ReportParameters(ViewParameters):
    q: str = Field("", description="A phrase, matched literally in any letter case")
    prefix: str = Field("", description="Only paths that start with this")
    format: ReportFormat = ReportFormat.JSON
    include_legacy: bool | None = Field(True, description="Count legacy files in, which the agent could read too")


@routes.get("/blame", Target.REF)
def blame_memory(ref: Ref, caller: Caller, query: Query[TextParameters]) -> BlameOut:
    """The text in runs of lines, each with the revision that wrote it."""
    with query.tracked_read(ref, caller, StepKind.READ, query.path) as read, read.open() as overlay:
        view = overlay.view
        read.consume(revision := query.find(view))
        runs = [BlameItem.of(run, view) for run in blame(view, revision)]
        return BlameOut(runs=runs, view=ViewOut.of(view))


@routes.get("/phrase", Target.REF)
def trace_phrase(ref: Ref, caller: Caller, query: Query[PhraseParameters]) -> PhraseList:
    """When a phrase appeared and vanished, memory by memory, up to the view."""
    if query.path and query.prefix:
        raise InvalidInput("Give path or prefix, not both.")
    with query.open_view(ref, caller) as view:
        if query.path:
            step = phrase_history_of_memory(view, revisions.find_at_path(view, query.path), Phrase(query.q))
        else:
            after = query.after_number or 0
            step = phrase_history_of_store(view, Phrase(query.q), prefix=query.prefix, after=after, limit=query.limit)
    items = [
        PhraseItem(
            path=trace.latest.path,
            unread=trace.unread,
            events=[
                EventOut(kind=e.kind, line=e.match.line, text=e.match.text, revision=RevisionItem.of(e.revision, view))
                for e in trace.events
            ],
        )
        for trace in step.histories
    ]
    next_page = cursor_for(view, step.next)
    return PhraseList(items=items, next=next_page, searched=step.searched, total=step.total, view=ViewOut.of(view))


@routes.get("/report", Target.REF, media_types=["application/json", "text/csv"])
def get_report(ref: Ref, caller: Caller, query: Query[ReportParameters]) -> FileResponse:
    """What the view holds of a phrase or under a prefix, with each memory's changes, and the gaps in watching."""
    return report_response(ref, query.view_request(), ReportQuery(query.q, query.prefix), query.format, by=caller)
