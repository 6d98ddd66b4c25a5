"""The pages of one memory: its content, its timeline and its blame."""

from collections.abc import Callable
from functools import wraps
from itertools import groupby
from operator import itemgetter
from typing import Any

from django import forms
from django.http import HttpResponse
from django.utils.http import content_disposition_header
from django.utils.translation import gettext_lazy as _

from console.http.targets import Target
from console.web.common.context import PAGE_SIZE, StoreContext
from console.web.common.decorators import ViewFunction, console_view
from console.web.common.markdown import rendered
from console.web.forms.base import QueryForm
from console.web.forms.fields import TextField
from console.web.memories.files import tree_to
from memory.core.errors import NotFound, Pruned
from memory.digest.rows import preview_revisions
from memory.findings.checks.over_limit import cut_of, describe_limit
from memory.history.phrase_history import phrase_history_of_memory
from memory.history.tags import tags_by_version
from memory.history.timeline import carried_text, timeline
from memory.ledger.models import Revision
from memory.ledger.read import revisions
from memory.ledger.read.content import text_of
from memory.ledger.read.record_filter import RetrievalFilter
from memory.ledger.read.views import View
from memory.ledger.schemas import written_under
from memory.records.record import Record
from memory.records.rules import Situation
from memory.releases.deploy.candidates import maker_of
from memory.tasks.writers import blame_with_writers, writers_of
from memory.text.diff.edits import split_lines
from memory.text.format.fields import read_document
from memory.text.format.values import to_json
from memory.text.phrases.finder import Phrase

_BLAMED_LINES = 2000


class TraceForm(QueryForm):
    q = TextField(_("When did a phrase appear or vanish?"), widget=forms.SearchInput, parse=Phrase)


def with_revision(view_function: Callable[[StoreContext, View, Revision], HttpResponse]) -> ViewFunction:
    """Give a view the revision at the query's `path`. If the viewed version has none, show a page that says why."""

    @wraps(view_function)
    def wrapper(page: StoreContext) -> HttpResponse:
        path = page.text("path")
        with page.reading() as view:
            try:
                revision = revisions.find_at_path(view, path)
            except (NotFound, Pruned) as error:
                return page.render(
                    "memories/absent.html", error=error, path=path, whereabouts=revisions.whereabouts(view, path)
                )
            return view_function(page, view, revision)

    return wrapper


@console_view(Target.REF, "files", versioned=True)
@with_revision
def content(page: StoreContext, view: View, revision: Revision) -> HttpResponse:
    document = read_document(text := text_of(revision), page.store.encodings)
    retrieval = None if revision.deleted else RetrievalFilter.of(view, Situation())
    return page.render(
        "memories/memory.html",
        **_cut_context(view, revision, document.text),
        verdict=retrieval.verdict(revision) if retrieval else None,
        schema_version=written_under(page.ref, Record(document.fields), revision.data_version),
        made_by=None if page.caller.confined else maker_of(page.store, Record(document.fields), by=page.caller),
        view=view,
        revision=revision,
        tree=tree_to(view, revision.path),
        deletion=revisions.deletion_of(view, revision) if revision.deleted else None,
        forgotten=revisions.was_forgotten(revision),
        document=document,
        protected=not page.ref.branch and page.store.protection.covers([revision.path], [text]),
        fields=[(key, value if isinstance(value, str) else to_json(value)) for key, value in document.fields.items()],
        html=None if page.text("show") == "source" else rendered(page, document, revision.path, view),
    )


def _cut_context(view: View, revision: Revision, text: str) -> dict[str, Any]:
    """Return where an agent cuts the text, why, and the text's parts before, in and after the cut."""
    if (cut := cut_of(view, revision, text)) is None:
        return {}
    lines = split_lines(text)
    parts = lines[: cut.line - 1], lines[cut.line - 1 : cut.last_line], lines[cut.last_line :]
    return {"cut": cut, "cut_reason": describe_limit(cut.rule, cut.limit), "cut_parts": list(map("".join, parts))}


@console_view(Target.REF, "files", versioned=True)
def raw(page: StoreContext) -> HttpResponse:
    path, carried = page.text("path"), page.number("carried")
    with page.reading() as view:
        revision = revisions.find_at_path(view, path)
        text = text_of(revision) if carried is None else carried_text(view, revision, carried)
    disposition = content_disposition_header(True, path.rpartition("/")[2])
    return HttpResponse(text, content_type="application/octet-stream", headers={"Content-Disposition": disposition})


@console_view(Target.REF, "files", versioned=True)
@with_revision
def history(page: StoreContext, view: View, revision: Revision) -> HttpResponse:
    form = page.form(TraceForm)
    context: dict[str, Any] = {"form": form, "revision": revision, "tree": tree_to(view, revision.path)}
    if (data := form.valid_data()) and data.q:
        return page.render("memories/history.html", step=phrase_history_of_memory(view, revision, data.q), **context)
    moments = timeline(view, revision, after=page.text("after"), limit=PAGE_SIZE // 2)
    tags = tags_by_version(view, [moment.revision.data_version for moment in moments.items])
    writers = writers_of(page.store, [moment.revision for moment in moments.items], by=page.caller)
    context["previews"] = preview_revisions(view, [moment.revision for moment in moments.items])
    return page.render("memories/history.html", moments=moments, tags=tags, writers=writers, **context)


@console_view(Target.REF, "files", versioned=True)
@with_revision
def blame_page(page: StoreContext, view: View, revision: Revision) -> HttpResponse:
    written = blame_with_writers(view, revision, by=page.caller)
    runs = [run for run, _writer in written]
    ages = sorted({run.revision.data_version for run in runs})
    # From 0 for the oldest lines to 4 for the newest.
    recency = {version: 4 - (len(ages) - 1 - index) * 5 // len(ages) for index, version in enumerate(ages)}
    numbered = [(index, line) for index, run in enumerate(runs) for line in enumerate(run.lines, run.first_line)]
    shown = page.paginate(numbered, _BLAMED_LINES)
    rows = [
        (*written[index], [line for _index, line in group], recency[runs[index].revision.data_version])
        for index, group in groupby(shown.items, key=itemgetter(0))
    ]
    sample = "".join(line for run in runs[:20] for line in run.lines[:20])
    return page.render("memories/blame.html", revision=revision, rows=rows, sample=sample, next=shown.next)
