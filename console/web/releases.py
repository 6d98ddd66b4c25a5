"""The published schema, the list of candidates, and a trace."""

from django.http import HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext as _

from console.web.pages import FORM_ERRORS, PAGE_SIZE, StorePage, chosen
from console.web.screens import screen
from memory.access.roles import Permission
from memory.ledger.pages import newest_first
from memory.records.sources import Source, parse_lines, parse_yaml
from memory.records.traces import Trace
from memory.releases import candidates, material
from memory.releases.consolidation import consolidate
from memory.releases.definitions import Proposed
from memory.releases.models import Purpose, Run
from memory.text.typed import as_typed

_LISTED = PAGE_SIZE // 2


@screen("releases", Permission.READ_CANDIDATES, timeless=True)
def releases(page: StorePage) -> HttpResponse:
    error, store, by = None, page.store, page.caller
    if page.posted:
        by.require(Permission.PROPOSE_SCHEMAS)
        try:
            return _act(page)
        except FORM_ERRORS as refusal:
            error = refusal
    found = candidates.list_candidates(store, by=by)
    return page.render(
        "releases.html",
        error=error,
        enactments=list(material.list_enactments(store, by=by)[:10]) if by.may(Permission.READ) else [],
        candidates=newest_first(found, page.number("after"), _LISTED),
        files={purpose.value: material.current_file(store, purpose) for purpose in Purpose},
        traces=material.list_traces(store, by=by).count(),
        search=Run.objects.filter(store=store, candidate=None).order_by("id").last(),
    )


def _act(page: StorePage) -> HttpResponse:
    form, store, by = page.request.POST, page.store, page.caller
    source = Source(_("The text"), as_typed(form.get("source", "")))
    match chosen(form, "what", ["candidate", "generate", "consolidate", "schema", "traces", *Purpose.values]):
        case "candidate" | None:
            made = candidates.propose(store, parse_yaml(source, Proposed), by=by)
            return HttpResponseRedirect(page.link("candidate", made.id))
        case "generate":
            candidates.start_generator(store, by=by)
            return HttpResponseRedirect(page.link("releases"))
        case "consolidate":
            return HttpResponseRedirect(page.link("proposal", consolidate(store, by=by).id))
        case "schema":
            material.adopt_schema(store, source, by=by)
        case "traces":
            material.add_traces(store, parse_lines(source, Trace), by=by)
        case purpose:
            material.set_file(store, Purpose(purpose), source, by=by)
    return page.go_to("releases", _("It is loaded."))


@screen("releases", timeless=True)
def trace(page: StorePage) -> HttpResponse:
    """One, or the list of them."""
    if name := page.text("name"):
        stored = material.find_trace(page.store, name, by=page.caller)
        return page.render("trace.html", stored=stored, trace=Trace.model_validate(stored.body))
    found = material.list_traces(page.store, by=page.caller)
    return page.render("traces.html", traces=newest_first(found, page.number("after"), _LISTED))
