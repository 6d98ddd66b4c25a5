"""The page of one release candidate: its evidence, scorecard, shadow and canary, and the owner's decisions."""

import json
from types import SimpleNamespace
from typing import Any

from django import forms
from django.http import HttpResponse, HttpResponseRedirect
from django.utils.http import content_disposition_header
from django.utils.translation import gettext_lazy as _

from console.http.targets import Target
from console.web.common.context import StoreContext
from console.web.common.decorators import console_view
from console.web.common.preview import ConfirmForm
from console.web.forms.fields import ActionField, ListField, NumberField, TextField
from console.web.history.diffs import text_diff
from memory.access.roles import Caller, Permission
from memory.core.errors import StaleHead
from memory.operations.base import execute, preview
from memory.records.sources import as_yaml
from memory.records.traces import Trace
from memory.releases import inputs, runs
from memory.releases.deploy import canary, candidates, shadow
from memory.releases.deploy.next_steps import next_step
from memory.releases.deploy.preview_branch import released
from memory.releases.deploy.publish import RollBackRelease
from memory.releases.models import UNDER_WAY, Candidate, Run, Status
from memory.releases.spec.definitions import changes_between, events_of

_DIFFERENCES_READ = 200


class DecisionForm(ConfirmForm):
    """The buttons that move a release candidate to another stage. `plan` is the fingerprint of its rollback."""

    act = ActionField("replay", "approve", "reject", "shadow", "canary", "pause", "roll_back")
    run = NumberField()
    kind = ListField(_("Kinds of record that need your review"), widget=forms.CheckboxSelectMultiple)
    progress = TextField()
    """The candidate's stage and its number of canary windows when the page was shown."""


@console_view(Target.STORE, "releases", Permission.READ_CANDIDATES)
def candidate(page: StoreContext, candidate_id: int) -> HttpResponse:
    candidate = candidates.find_candidate(page.store, candidate_id, by=page.caller)
    form = page.form(DecisionForm, data=page.request.POST or None)
    if page.posted:
        page.caller.require(Permission.REPLAY)
        with page.form_errors():
            if data := form.valid_data():
                _act(candidate, data, page.caller)
                return HttpResponseRedirect(page.link("candidate", candidate.id))
        candidate = candidates.find_candidate(page.store, candidate_id, by=page.caller)
    run, release = candidates.last_run(candidate), candidate.release
    report = run and runs.report_of(run, by=page.caller)
    form.show(run=run and run.id, progress=_progress(candidate))
    if candidate.stage in UNDER_WAY and page.may["publish"]:
        form.show(plan=preview(RollBackRelease(candidate), by=page.caller).fingerprint)
    label = _("I have reviewed what it does to %(kind)s records.")
    form.fields["kind"].widget.choices = (
        [(kind, label % {"kind": kind}) for kind in report.review_kinds] if report else []
    )
    return page.render(
        "releases/candidate.html",
        form=form,
        candidate=candidate,
        release=release,
        evidence=_evidence(page, candidate),
        changes=changes_between(release.parent, release.schema),
        diff=text_diff(as_yaml(release.parent).encode(), as_yaml(release.schema).encode(), page.store.encodings),
        transform=as_yaml(release.transform) if release.transform.rules else "",
        run=run,
        report=report,
        cases=_notable_cases(run, page.caller) if run and report and page.may["read_cases"] else {},
        next_step=next_step(candidate),
        outdated=candidates.outdated_among(page.store, [candidate]),
        windows=canary.windows_of(candidate),
        is_author=candidate.author_reference == page.caller.actor.reference,
        **(_live_details(page, candidate) if page.may["read"] else {}),
    )


def _progress(candidate: Candidate) -> str:
    return f"{candidate.stage}/{len(candidate.windows)}"


def _act(candidate: Candidate, data: SimpleNamespace, by: Caller) -> None:
    # On a stale page, `canary` would resume a canary that has failed since, and `replay` would cancel a new approval.
    if data.act in ("canary", "replay") and data.progress != _progress(candidate):
        raise StaleHead("The candidate changed after you opened this page, so nothing was done. Check it again.")
    match data.act:
        case "replay":
            candidates.start_replay(candidate, by=by)
        case "approve":
            candidates.approve(candidate, data.run or 0, data.kind, by=by, reason=data.reason)
        case "reject":
            candidates.reject(candidate, by=by, reason=data.reason)
        case "shadow":
            shadow.start_shadow(candidate, by=by)
        case "canary":
            canary.start_canary(candidate, by=by)
        case "pause":
            canary.pause(candidate, by=by, reason=data.reason)
        case "roll_back":
            execute(RollBackRelease(candidate), by=by, reason=data.reason, expected_plan=data.plan)


def _evidence(page: StoreContext, candidate: Candidate) -> list[tuple[Any, ...]]:
    """Return each trace event that the candidate cites: its name, trace and content, and whether it was sent along."""
    cited = candidate.proposed.evidence
    traces = inputs.list_traces(page.store, by=page.caller).filter(name__in=[name.partition("#")[0] for name in cited])
    stored, brought = events_of(inputs.traces_in(traces)), events_of([*map(Trace.model_validate, candidate.own_traces)])
    return [(name, *(brought | stored).get(name, ("", None)), name not in stored) for name in cited]


def _notable_cases(run: Run, by: Caller) -> dict[str, list[Any]]:
    logs = runs.logs_of(run, by=by)
    return {
        "regressed": [log for log in logs if log.regressed],
        "overconfident": [log for log in logs if log.overconfident],
        "failing": [log for log in logs if log.candidate.stage and not log.regressed],
        "fixed": [log for log in logs if log.parent.stage and not log.candidate.stage],
    }


def _live_details(page: StoreContext, candidate: Candidate) -> dict[str, Any]:
    """Return the template variables that name live memories, which a runner must not see."""
    reads = shadow.compared_reads(candidate, by=page.caller)
    differing = reads.filter(differs=True)
    distinct = {(read.query, str(read.situation["scope"])): read for read in differing[:_DIFFERENCES_READ]}
    with page.reading() as view:
        migration = released(view, candidate) if candidate.status == Status.REVIEW_REQUIRED else None
    return {
        "migration": migration,
        "copy": candidate.proposal.source if candidate.stage in UNDER_WAY and candidate.proposal else None,
        "compared": reads.count(),
        "differing": differing.count(),
        "differences": list(distinct.values()),
        "mapping": list(candidate.mapping.items()),
    }


@console_view(Target.STORE, "releases", Permission.READ_CASES)
def package(page: StoreContext, run_id: int) -> HttpResponse:
    content = runs.package_of(runs.find_run(page.store, run_id, by=page.caller), by=page.caller)
    disposition = content_disposition_header(True, f"{page.store.name}-run-{run_id}.json") or ""
    text = json.dumps(content, indent=2, ensure_ascii=False)
    return HttpResponse(text, content_type="application/json", headers={"Content-Disposition": disposition})
