"""One memory: its content and its timeline."""

import json

from django.http import HttpResponse
from django.utils.http import content_disposition_header

from console.web.markdown import render_markdown
from console.web.pages import PAGE_SIZE, StorePage, store_page
from memory.errors import NotFound, Pruned
from memory.ledger import reads
from memory.ledger.texts import text_of
from memory.ledger.timeline import carried_text, timeline
from memory.text.fields import read_document

_LARGEST_RENDERED = 300_000


@store_page("files")
def content(page: StorePage) -> HttpResponse:
    path = page.text("path")
    with page.reading() as view:
        try:
            revision = reads.find_holder(view, path)
        except (NotFound, Pruned) as error:
            whereabouts = reads.whereabouts(view, path)
            status = 410 if isinstance(error, Pruned) else 404
            return page.render("absent.html", status=status, path=path, error=error, whereabouts=whereabouts)
        document = read_document(text_of(revision))
        as_source = page.text("show") == "source" or revision.size > _LARGEST_RENDERED
        return page.render(
            "memory.html",
            view=view,
            revision=revision,
            last_live=reads.last_live(view, revision) if revision.deleted else None,
            document=document,
            fields=[(key, _shown(value)) for key, value in document.fields.items()],
            html=None if as_source else render_markdown(document.prose, path, lambda to: page.link("memory", path=to)),
        )


def _shown(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


@store_page("files")
def raw(page: StorePage) -> HttpResponse:
    path, carried = page.text("path"), page.number("carried")
    with page.reading() as view:
        revision = reads.find_holder(view, path)
        text = text_of(revision) if carried is None else carried_text(view, revision, carried)
    disposition = content_disposition_header(True, path.rpartition("/")[2])
    return HttpResponse(text, content_type="application/octet-stream", headers={"Content-Disposition": disposition})


@store_page("files")
def history(page: StorePage) -> HttpResponse:
    with page.reading() as view:
        revision = reads.find_holder(view, page.text("path"))
        moments = timeline(view, revision, after=page.text("after"), limit=PAGE_SIZE // 2)
        return page.render("history.html", view=view, revision=revision, moments=moments)
