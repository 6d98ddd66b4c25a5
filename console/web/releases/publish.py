"""The previews of publishing a release and of rolling it back."""

from django.http import HttpResponse, HttpResponseRedirect

from console.http.targets import Target
from console.web.common.context import FORM_ERRORS, StoreContext
from console.web.common.decorators import console_view
from console.web.history.diffs import DIFFS_AT_ONCE, FileDiff, text_diff
from memory.access.roles import Permission
from memory.ledger.write.staging import StagedRevision
from memory.operations.base import execute, preview
from memory.releases.deploy import candidates
from memory.releases.deploy import publish as deploy


@console_view(Target.STORE, "releases", Permission.PUBLISH)
def publish(page: StoreContext, candidate_id: int) -> HttpResponse:
    return _preview(page, candidate_id, deploy.Publish)


@console_view(Target.STORE, "releases", Permission.PUBLISH)
def roll_back(page: StoreContext, candidate_id: int) -> HttpResponse:
    return _preview(page, candidate_id, deploy.RollBackRelease)


def _preview(page: StoreContext, number: int, operation: type[deploy.Publish | deploy.RollBackRelease]) -> HttpResponse:
    found, form, error = candidates.find_candidate(page.store, number, by=page.caller), page.request.POST, None
    if page.posted:
        try:
            execute(operation(found), by=page.caller, reason=form.get("reason", ""), expected_plan=form.get("plan", ""))
            return HttpResponseRedirect(page.link("candidate", found.id))
        except FORM_ERRORS as refusal:
            error, found = refusal, candidates.find_candidate(page.store, number, by=page.caller)
    plan, start = preview(operation(found), by=page.caller), page.number("after") or 0
    end = start + 2 * DIFFS_AT_ONCE
    return page.render(
        "releases/release_plan.html",
        error=error,
        candidate=found,
        publishes=operation is deploy.Publish,
        plan=plan,
        deletes=sum(file.deleted for file in plan.files),
        rows=[(file, _diff(file, page.store.encodings)) for file in plan.files[start:end]],
        next=end if end < len(plan.files) else None,
        reason=form.get("reason", ""),
    )


def _diff(file: StagedRevision, encodings: list[str]) -> FileDiff:
    old = file.base_text if file.base and not file.base.deleted else None
    return text_diff(old or b"", b"" if file.deleted else file.text, encodings)
