"""One candidate: its evidence, its scorecard, its shadow and its canary, and the owner's decisions."""

import json
from typing import Any

from django.http import HttpResponse, HttpResponseRedirect
from django.utils.http import content_disposition_header

from console.http.targets import Target
from console.web.common.context import FORM_ERRORS, StoreContext, chosen, whole_number
from console.web.common.decorators import console_view
from console.web.history.diffs import text_diff
from memory.access.roles import Permission
from memory.operations.base import execute, preview
from memory.records.sources import as_yaml
from memory.records.traces import Trace
from memory.releases import inputs, runs
from memory.releases.deploy import canary, candidates, publish, shadow
from memory.releases.deploy.preview_branch import released
from memory.releases.models import UNDER_WAY, Candidate, Run, Stage, Status
from memory.releases.spec.definitions import events_of
from memory.releases.spec.schema_diff import changes_between

_SHOWN = 20


@console_view(Target.STORE, "releases", Permission.READ_CANDIDATES)
def candidate(page: StoreContext, candidate_id: int) -> HttpResponse:
    found, error = candidates.find_candidate(page.store, candidate_id, by=page.caller), None
    if page.posted:
        page.caller.require(Permission.REPLAY)
        try:
            _act(page, found)
            return HttpResponseRedirect(page.link("candidate", found.id))
        except FORM_ERRORS as refusal:
            error, found = refusal, candidates.find_candidate(page.store, candidate_id, by=page.caller)
    run, release = candidates.last_run(found), found.release
    return page.render(
        "releases/candidate.html",
        error=error,
        candidate=found,
        release=release,
        evidence=_evidence(page, found),
        changes=changes_between(release.parent, release.schema),
        diff=text_diff(as_yaml(release.parent).encode(), as_yaml(release.schema).encode(), page.store.encodings),
        transform=as_yaml(release.transform) if release.transform.rules else "",
        run=run,
        report=run and runs.report_of(run, by=page.caller),
        lists=_lists(page, run),
        windows=canary.windows_of(found),
        own=found.author_reference == page.caller.actor.reference,
        reason=page.request.POST.get("reason", ""),
        **(_live(page, found) if page.may["read"] else {}),
    )


def _evidence(page: StoreContext, found: Candidate) -> list[tuple[Any, ...]]:
    """Each name with its trace, its event, and whether only the candidate has it."""
    names = [name.partition("#")[0] for name in found.proposed.evidence]
    stored = inputs.traces_in(inputs.list_traces(page.store, by=page.caller).filter(name__in=names))
    known, brought = events_of(stored), events_of([*map(Trace.model_validate, found.own_traces)])
    return [(name, *(brought | known).get(name, ("", None)), name not in known) for name in found.proposed.evidence]


def _lists(page: StoreContext, run: Run | None) -> dict[str, list[Any]]:
    """The failing cases, for those who may read them."""
    logs = runs.logs_of(run, by=page.caller) if run and run.report and page.may["read_cases"] else []
    return {
        "regressed": [log for log in logs if log.regressed][:_SHOWN],
        "overconfident": [log for log in logs if log.overconfident][:_SHOWN],
        "failing": [log for log in logs if log.candidate.stage and not log.regressed][:_SHOWN],
        "fixed": [log for log in logs if log.parent.stage and not log.candidate.stage][:_SHOWN],
    }


def _live(page: StoreContext, found: Candidate) -> dict[str, Any]:
    reads, shown = shadow.compared_reads(found, by=page.caller), dict[str, Any]()
    with page.reading() as view:
        if found.status == Status.REVIEW_REQUIRED:
            shown["migration"] = released(view, found)
    if found.stage in UNDER_WAY and found.proposal:
        shown["copy"] = found.proposal.source
    differing = reads.filter(differs=True)
    return shown | {
        "compared": reads.count(),
        "differing": differing.count(),
        "differences": list({(r.query, str(r.situation["scope"])): r for r in differing[: _SHOWN * 10]}.values())[
            :_SHOWN
        ],
        "mapping": list(found.mapping.items())[: _SHOWN * 5],
    }


def _act(page: StoreContext, found: Candidate) -> None:
    form, by = page.request.POST, page.caller
    reason = form.get("reason", "")
    match chosen(form, "act", ["replay", "approve", "reject", "shadow", "canary", "pause", "roll_back"]):
        case "replay":
            candidates.start_replay(found, by=by)
        case "approve":
            candidates.approve(found, whole_number(form, "run") or 0, form.getlist("kind"), by=by, reason=reason)
        case "reject":
            candidates.reject(found, by=by, reason=reason)
        case "shadow":
            shadow.start_shadow(found, by=by)
        case "canary":
            canary.start_canary(found, by=by)
        case "pause":
            canary.pause(found, by=by, reason=reason)
        case "roll_back":
            # If it was published meanwhile, its files would change with no preview.
            operation = publish.RollBackRelease(found)
            expected = "" if found.stage == Stage.FULL else preview(operation, by=by)
            execute(operation, by=by, reason=reason, expected_plan=expected)


@console_view(Target.STORE, "releases", Permission.READ_CASES)
def package(page: StoreContext, run_id: int) -> HttpResponse:
    content = runs.package_of(runs.find_run(page.store, run_id, by=page.caller), by=page.caller)
    saved = content_disposition_header(True, f"{page.store.name}-run-{run_id}.json") or ""
    text = json.dumps(content, indent=2, ensure_ascii=False)
    return HttpResponse(text, content_type="application/json", headers={"Content-Disposition": saved})
