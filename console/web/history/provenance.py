"""The pages that show a memory's provenance graph, and find the revisions that match a description."""

from django import forms
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _

from console.http.targets import Target
from console.web.common.context import StoreContext
from console.web.common.decorators import console_view
from console.web.common.graph_svg import Node, draw
from console.web.forms.base import QueryForm
from console.web.forms.fields import TextField
from console.web.memories.memory import with_revision
from memory.ledger.models import Revision
from memory.ledger.read import revisions
from memory.ledger.read.views import View
from memory.rollback.graph import graph_around, stated_provenance
from memory.search.query.history import search_history
from memory.search.reranking.reranker import reranker


class DescriptionForm(QueryForm):
    q = TextField(
        _("In plain words"), {"required": True, "placeholder": _("the new address")}, widget=forms.SearchInput
    )


@console_view(Target.REF, "files", versioned=True)
@with_revision
def provenance(page: StoreContext, view: View, revision: Revision) -> HttpResponse:
    graph = graph_around(view, revision)
    nodes = []
    for other, distance in graph.nodes:
        css_class = "gone" if other.deleted else "" if distance else "here"
        nodes.append(Node(other.memory_id, other.path, distance, page.link("provenance", path=other.path), css_class))
    drawing = draw(nodes, [(edge.source.memory_id, edge.derived.memory_id, edge.kind) for edge in graph.edges])
    stated = stated_provenance(view, revision)
    return page.render("history/provenance.html", revision=revision, graph=graph, drawing=drawing, stated=stated)


@console_view(Target.REF, "changes")
def search_changes(page: StoreContext) -> HttpResponse:
    form, results, erased_before = page.form(DescriptionForm), None, None
    with page.form_errors(field="q"):
        if (data := form.valid_data()) and data.q:
            results = search_history(page.ref, data.q, by=page.caller, rerank=reranker.enabled)
            erased_before = revisions.erased_before(results.view, [match.revision for match in results.matches])
    return page.render("history/search_changes.html", form=form, results=results, erased_before=erased_before)
