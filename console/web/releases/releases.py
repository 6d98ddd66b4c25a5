"""The page of the published schema and the release candidates, and the pages of traces."""

from types import SimpleNamespace

from django.http import HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext_lazy as _

from console.http.targets import Target
from console.web.common.context import PAGE_SIZE, StoreContext
from console.web.common.decorators import console_view
from console.web.common.labels import NAMES
from console.web.forms.base import Form
from console.web.forms.fields import ChoiceField, RawTextField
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
_CONTENTS = {"candidate": _("A candidate"), "schema": _("The first schema"), **NAMES["material"]}


class LoadForm(Form):
    what = ChoiceField(_("It contains"), _CONTENTS)
    source = RawTextField(_("The text"), {"rows": 10}, required=True)


@console_view(Target.STORE, "releases", Permission.READ_CANDIDATES)
def releases(page: StoreContext) -> HttpResponse:
    store, by, form = page.store, page.caller, page.form(LoadForm)
    if page.posted:
        by.require(Permission.PROPOSE_SCHEMAS)
    with page.form_errors(field="source"):
        if page.form(Form, "generate").is_valid():
            candidates.start_generator(store, by=by)
            return HttpResponseRedirect(page.link("releases"))
        if page.form(Form, "consolidate").is_valid():
            return HttpResponseRedirect(page.link("proposal", consolidate(store, by=by).id))
        if data := form.valid_data():
            return _load(page, data)
    activations = list(inputs.list_activations(store, by=by)) if by.may(Permission.READ) else []
    offered = ["candidate" if activations else "schema", *NAMES["material"]] if page.may["publish"] else ["candidate"]
    form.fields["what"].widget.choices = [(key, _CONTENTS[key]) for key in offered]
    listed = newest_first(candidates.list_candidates(store, by=by), page.number("after"), _LISTED)
    return page.render(
        "releases/releases.html",
        form=form,
        activations=activations,
        candidates=listed,
        outdated=candidates.outdated_among(store, listed.items),
        files={purpose.value: inputs.current_file(store, purpose) for purpose in Purpose},
        traces=inputs.list_traces(store, by=by).count(),
        search=Run.objects.filter(store=store, candidate=None).order_by("id").last(),
    )


def _load(page: StoreContext, data: SimpleNamespace) -> HttpResponse:
    store, by, source = page.store, page.caller, SourceFile(str(_("The text")), as_typed(data.source))
    match data.what:
        case "candidate":
            candidate = candidates.propose(store, parse_yaml(source, Proposed), by=by)
            return HttpResponseRedirect(page.link("candidate", candidate.id))
        case "schema":
            inputs.adopt_schema(store, source, by=by)
        case "traces":
            inputs.add_traces(store, parse_lines(source, Trace), by=by)
        case purpose:
            inputs.set_file(store, Purpose(purpose), source, by=by)
    return page.go_to("releases", _("The file is loaded."))


@console_view(Target.STORE, "releases")
def trace(page: StoreContext) -> HttpResponse:
    """Show the trace that the URL names, or else the list of traces."""
    if name := page.text("name"):
        stored = inputs.find_trace(page.store, name, by=page.caller)
        return page.render("releases/trace.html", stored=stored, trace=Trace.model_validate(stored.body))
    traces = inputs.list_traces(page.store, by=page.caller)
    return page.render("releases/traces.html", traces=newest_first(traces, page.number("after"), _LISTED))
