"""Routes that show where text came from: blame, the history of a phrase, and the report of what an agent knew."""

from functools import partial

from django.http import FileResponse
from ninja import Query
from pydantic import Field

from console.api.memories.reads import TextParameters
from console.api.paging import ViewListParameters, ViewPageOut
from console.api.routing import Routes
from console.api.schemas import Out, RevisionItem, ViewOut, ViewParameters, author_keys, fill_in_tasks
from console.exports.report import ReportFormat, report_response
from console.http.targets import Target
from memory.access.roles import Caller
from memory.core.errors import InvalidInput
from memory.db.pagination import Page
from memory.history.blame import BlamedLines
from memory.history.knowledge_report import ReportQuery
from memory.history.phrase_history import EventKind, PhraseHistory, phrase_history_of_memory, phrase_history_of_store
from memory.ledger.models import Ref
from memory.ledger.read import revisions
from memory.ledger.read.views import View
from memory.tasks.models import StepKind
from memory.tasks.writers import Writer, blame_with_writers
from memory.text.phrases.finder import Phrase

routes = Routes()


class BlameItem(Out):
    first_line: int
    lines: list[str]
    or_earlier: bool = Field(description="The lines may be older: earlier history is unknown, erased or not visible")
    approximate: bool = Field(description="The revision changed too much to tell which of these lines it wrote")
    revision: RevisionItem = Field(description="The revision that added the lines, with these lines' author and task")

    @classmethod
    def of(cls, run: BlamedLines, writer: Writer | None, view: View) -> "BlameItem":
        task = writer.task.id if writer and writer.task else None
        revision = RevisionItem.of(run.revision, view, task=task).model_copy(update=author_keys(run.author))
        return cls.from_object(run, revision=revision)


class BlameOut(Out):
    runs: list[BlameItem]
    view: ViewOut


class PhraseParameters(ViewListParameters):
    q: str = Field(description="Matched literally, in any letter case")
    path: str = Field("", description="Only this memory")
    prefix: str = Field("", description="Only memories whose path ever started with this")


class EventOut(Out):
    kind: EventKind = Field(description="`present` or `absent` if the previous text is unknown")
    line: int
    text: str = Field(description="The first line that contains the phrase, or that last contained it")
    revision: RevisionItem


class PhraseItem(Out):
    path: str
    events: list[EventOut]
    unread: int = Field(description="The number of versions that could not be read, because they are erased or damaged")

    @classmethod
    def of(cls, history: PhraseHistory, view: View) -> "PhraseItem":
        events = [
            EventOut.from_object(event.match, kind=event.kind, revision=RevisionItem.of(event.revision, view))
            for event in history.events
        ]
        return cls(path=history.latest.path, events=events, unread=history.unread)


class PhraseList(ViewPageOut[PhraseItem]):
    """A page of the memories that ever contained a phrase. A page can be empty and still have a `next`."""

    searched: int = Field(description="The number of memories that were searched")
    total: int = Field(description="The number of memories to search in all")


class ReportParameters(ViewParameters):
    q: str = Field("", description="A phrase, matched literally in any letter case")
    prefix: str = Field("", description="Only paths that start with this")
    format: ReportFormat = ReportFormat.JSON
    include_legacy: bool | None = Field(True, description="Include legacy files, which the agent could read too")


@routes.get("/blame", Target.REF)
def blame_memory(ref: Ref, caller: Caller, query: Query[TextParameters]) -> BlameOut:
    """Return a memory's text as runs of lines, each with the revision that wrote it."""
    with query.tracked_read(ref, caller, StepKind.READ, query.path) as read, read.open() as overlay:
        view = overlay.view
        read.consume(revision := query.find(view))
        runs = [BlameItem.of(run, writer, view) for run, writer in blame_with_writers(view, revision, by=caller)]
        return BlameOut(runs=runs, view=ViewOut.of(view))


@routes.get("/phrase", Target.REF)
def trace_phrase(ref: Ref, caller: Caller, query: Query[PhraseParameters]) -> PhraseList:
    """List when a phrase was added to and removed from each memory, up to the view's version."""
    if query.path and query.prefix:
        raise InvalidInput("Give path or prefix, not both.")
    with query.open_view(ref, caller) as view:
        if query.path:
            step = phrase_history_of_memory(view, revisions.find_at_path(view, query.path), Phrase(query.q))
        else:
            after = query.after_number or 0
            step = phrase_history_of_store(view, Phrase(query.q), prefix=query.prefix, after=after, limit=query.limit)
    page, convert = Page(step.histories, step.next), partial(PhraseItem.of, view=view)
    out = PhraseList.in_view(view, page, convert, searched=step.searched, total=step.total)
    fill_in_tasks([event.revision for item in out.items for event in item.events], ref, caller)
    return out


@routes.get("/report", Target.REF, media_types=["application/json", "text/csv"])
def get_report(ref: Ref, caller: Caller, query: Query[ReportParameters]) -> FileResponse:
    """Download the report of what an agent could read in the view.

    It has the memories that contained the phrase and were under the prefix, their changes, and the periods in which the
    directory was not watched.
    """
    return report_response(ref, query.view_request(), ReportQuery(query.q, query.prefix), query.format, by=caller)
