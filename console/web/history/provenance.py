"""The graph around a memory, and the revisions that fit a description."""

from django.http import HttpResponse

from console.http.targets import Target
from console.web.common.context import FORM_ERRORS, StoreContext
from console.web.common.decorators import console_view
from console.web.common.graph_svg import Node, draw
from console.web.memories.memory import with_revision
from memory.ledger.models import Revision
from memory.ledger.read import revisions
from memory.ledger.read.views import View
from memory.rollback.graph import graph_around, stated_provenance
from memory.search.query.history import search_history


@console_view(Target.REF, "files", versioned=True)
@with_revision
def provenance(page: StoreContext, view: View, revision: Revision) -> HttpResponse:
    graph = graph_around(view, revision)
    nodes = [
        Node(
            r.memory_id,
            r.path,
            distance,
            page.link("provenance", path=r.path),
            "gone" if r.deleted else "" if distance else "here",
        )
        for r, distance in graph.nodes
    ]
    drawing = draw(nodes, [(edge.source.memory_id, edge.derived.memory_id, edge.kind) for edge in graph.edges])
    return page.render(
        "history/provenance.html",
        revision=revision,
        graph=graph,
        drawing=drawing,
        stated=stated_provenance(view, revision),
    )


@console_view(Target.REF, "changes")
def writings(page: StoreContext) -> HttpResponse:
    if not page.text("q").strip():
        return page.render("history/writings.html", writings=None)
    try:
        view, found = search_history(page.ref, page.text("q"), by=page.caller)
    except FORM_ERRORS as refusal:
        return page.render("history/writings.html", error=refusal, writings=None)
    erased_before = revisions.erased_before(view, [writing.revision for writing in found])
    return page.render("history/writings.html", writings=found, erased_before=erased_before)
