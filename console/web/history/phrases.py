"""The two screens that read every text for a phrase. They load step by step, and show how far they are."""

from django.http import HttpResponse, HttpResponseBase

from console.exports.report import ReportFormat, report_response
from console.http.targets import Target
from console.web.common.context import PAGE_SIZE, StoreContext
from console.web.common.decorators import console_view
from memory.core.errors import InvalidInput, LimitExceeded
from memory.history.knowledge_report import ReportQuery, audit_head, count_memories, report_step, skipped_files
from memory.history.phrase_history import phrase_history_of_store
from memory.ledger import coverage
from memory.ledger.read.views import ViewRequest, open_view
from memory.text.phrases.finder import Phrase

_GAPS_SHOWN = 20


def _pinned(page: StoreContext) -> ViewRequest:
    """Later steps must read what the first one did."""
    return ViewRequest(page.number("pinned") or page.version, include_legacy=True)


@console_view(Target.REF, "changes", versioned=True)
def phrase(page: StoreContext) -> HttpResponse:
    if not page.text("q").strip():
        return page.render("history/phrase.html")
    try:
        with open_view(page.ref, page.caller, _pinned(page)) as view:
            after, prefix = page.number("after") or 0, page.text("prefix")
            step = phrase_history_of_store(
                view, Phrase(page.text("q")), prefix=prefix, after=after, limit=PAGE_SIZE // 4
            )
    except (InvalidInput, LimitExceeded) as refusal:
        return page.render("history/phrase.html", error=refusal)
    found = (page.number("found") or 0) + len(step.traces)
    return page.render(
        "history/phrase.html", fragment="history/partials/trace_step.html", view=view, step=step, found=found
    )


@console_view(Target.REF, "audit", versioned=True)
def report(page: StoreContext) -> HttpResponse:
    if not (page.text("q").strip() or page.text("prefix")):
        return page.render("history/report.html")
    try:
        question = ReportQuery(page.text("q"), page.text("prefix"))
        with open_view(page.ref, page.caller, _pinned(page)) as view:
            step = report_step(view, question, after=page.text("after"), limit=PAGE_SIZE // 4)
            gaps = coverage.gaps(page.store)
            nearest = sorted(gaps, key=lambda gap: gap.distance(view.moment))[:_GAPS_SHOWN]
            return page.render(
                "history/report.html",
                fragment="history/partials/report_step.html",
                view=view,
                step=step,
                found=(page.number("found") or 0) + len(step.known),
                searched=count_memories(view, question, up_to=step.next),
                total=count_memories(view, question),
                legacy_omitted=view.legacy_omitted(),
                skipped=list(skipped_files(view, question).items()),
                audit_head=audit_head(view, by=page.caller),
                gaps=[gap for gap in gaps if gap in nearest],
                more_gaps=len(gaps) > _GAPS_SHOWN,
            )
    except (InvalidInput, LimitExceeded) as refusal:
        return page.render("history/report.html", error=refusal)


@console_view(Target.REF, "audit", versioned=True)
def export_report(page: StoreContext) -> HttpResponseBase:
    question, form = ReportQuery(page.text("q"), page.text("prefix")), page.choice("format", ReportFormat)
    return report_response(page.ref, page.view_request, question, form, by=page.caller)
