"""The pages that trace a phrase and report what the agent knew. Both read every text in steps, and show progress."""

from typing import Any

from django import forms
from django.http import HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.utils.translation import gettext_lazy as _

from console.exports.report import ReportFormat, report_response
from console.http.targets import Target
from console.web.common.context import PAGE_SIZE, StoreContext
from console.web.common.decorators import console_view, moment_of
from console.web.forms.base import QueryForm
from console.web.forms.fields import PrefixField, TextField, TimeField
from memory.history.knowledge_report import ReportQuery, audit_head, count_memories, report_step, skipped_files
from memory.history.phrase_history import phrase_history_of_store
from memory.ledger import coverage
from memory.ledger.read.views import ViewRequest, open_view
from memory.text.phrases.finder import Phrase

_GAPS_SHOWN = 20


class PhraseForm(QueryForm):
    q = TextField(_("Phrase"), widget=forms.SearchInput, validators=[Phrase])
    prefix: Any = PrefixField({"size": 16})


class ReportForm(PhraseForm):
    time = TimeField(_("At this moment, if not now"))


def _pinned_view(page: StoreContext) -> ViewRequest:
    """Return the view that the page's first request read, so that its later requests read the same version."""
    return ViewRequest(page.number("pinned") or page.version, include_legacy=True)


@console_view(Target.REF, "changes", versioned=True)
def phrase(page: StoreContext) -> HttpResponse:
    form = page.form(PhraseForm)
    if not (data := form.valid_data()) or not data.q:
        return page.render("history/phrase.html", form=form)
    with open_view(page.ref, page.caller, _pinned_view(page)) as view:
        after = page.number("after") or 0
        step = phrase_history_of_store(view, Phrase(data.q), prefix=data.prefix, after=after, limit=PAGE_SIZE // 4)
    found = (page.number("found") or 0) + len(step.histories)
    return page.render(
        "history/phrase.html", fragment="history/partials/trace_step.html", form=form, view=view, step=step, found=found
    )


@console_view(Target.REF, "audit", versioned=True)
def report(page: StoreContext) -> HttpResponse:
    form = page.form(ReportForm)
    if page.past:
        form.fields["time"].label = _("At another moment")
    if not (data := form.valid_data()) or not (data.q or data.prefix or data.time):
        return page.render("history/report.html", form=form)
    with page.form_errors(field="time" if data.time else "q"):
        if data.time:
            version = moment_of(page, ViewRequest(at=data.time))
            return HttpResponseRedirect(page.link("report", q=data.q, prefix=data.prefix, data_version=version))
        query = ReportQuery(data.q, data.prefix)
        with open_view(page.ref, page.caller, _pinned_view(page)) as view:
            step = report_step(view, query, after=page.text("after"), limit=PAGE_SIZE // 4)
            gaps = coverage.gaps(page.store)
            nearest = sorted(gaps, key=lambda gap: gap.distance(view.moment))[:_GAPS_SHOWN]
            return page.render(
                "history/report.html",
                fragment="history/partials/report_step.html",
                form=form,
                view=view,
                step=step,
                found=(page.number("found") or 0) + len(step.known),
                searched=count_memories(view, query, up_to=step.next),
                total=count_memories(view, query),
                legacy_omitted=view.legacy_omitted(),
                skipped=list(skipped_files(view, query).items()),
                audit_head=audit_head(view, by=page.caller),
                gaps=[gap for gap in gaps if gap in nearest],
                more_gaps=len(gaps) > _GAPS_SHOWN,
            )
    return page.render("history/report.html", form=form)


@console_view(Target.REF, "audit", versioned=True)
def export_report(page: StoreContext) -> HttpResponseBase:
    query, file_format = ReportQuery(page.text("q"), page.text("prefix")), page.choice("format", ReportFormat)
    return report_response(page.ref, page.view_request, query, file_format, by=page.caller)
