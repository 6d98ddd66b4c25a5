"""The published schema, the list of candidates, and a trace."""

from django.http import HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext as _

from console.http.targets import Target
from console.web.common.context import FORM_ERRORS, PAGE_SIZE, StoreContext, chosen
from console.web.common.decorators import console_view
from memory.access.roles import Permission
from memory.db.pagination import newest_first
from memory.records.sources import SourceFile, parse_lines, parse_yaml
from memory.records.traces import Trace
from memory.releases import inputs
from memory.releases.deploy import candidates
from memory.releases.models import Purpose, Run
from memory.releases.spec.definitions import Proposed
from memory.releases.suggest.consolidation import consolidate
from memory.text.textarea import as_typed

_LISTED = PAGE_SIZE // 2


@console_view(Target.STORE, "releases", Permission.READ_CANDIDATES)
def releases(page: StoreContext) -> HttpResponse:
    error, store, by = None, page.store, page.caller
    if page.posted:
        by.require(Permission.PROPOSE_SCHEMAS)
        try:
            return _act(page)
        except FORM_ERRORS as refusal:
            error = refusal
    found = candidates.list_candidates(store, by=by)
    return page.render(
        "releases/releases.html",
        error=error,
        activations=list(inputs.list_activations(store, by=by)[:10]) if by.may(Permission.READ) else [],
        candidates=newest_first(found, page.number("after"), _LISTED),
        files={purpose.value: inputs.current_file(store, purpose) for purpose in Purpose},
        traces=inputs.list_traces(store, by=by).count(),
        search=Run.objects.filter(store=store, candidate=None).order_by("id").last(),
    )


def _act(page: StoreContext) -> HttpResponse:
    form, store, by = page.request.POST, page.store, page.caller
    source = SourceFile(_("The text"), as_typed(form.get("source", "")))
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
            inputs.adopt_schema(store, source, by=by)
        case "traces":
            inputs.add_traces(store, parse_lines(source, Trace), by=by)
        case purpose:
            inputs.set_file(store, Purpose(purpose), source, by=by)
    return page.go_to("releases", _("It is loaded."))


@console_view(Target.STORE, "releases")
def trace(page: StoreContext) -> HttpResponse:
    """One, or the list of them."""
    if name := page.text("name"):
        stored = inputs.find_trace(page.store, name, by=page.caller)
        return page.render("releases/trace.html", stored=stored, trace=Trace.model_validate(stored.body))
    found = inputs.list_traces(page.store, by=page.caller)
    return page.render("releases/traces.html", traces=newest_first(found, page.number("after"), _LISTED))
