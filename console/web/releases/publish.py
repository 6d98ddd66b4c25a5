"""The pages that preview and confirm publishing a release, and rolling it back."""

from django.http import HttpResponse, HttpResponseRedirect

from console.http.targets import Target
from console.web.common.context import StoreContext
from console.web.common.decorators import console_view
from console.web.common.preview import ConfirmForm, preview_or_apply
from console.web.history.diffs import DIFFS_AT_ONCE, FileDiff, text_diff
from memory.access.roles import Permission
from memory.ledger.write.staging import StagedRevision
from memory.releases.deploy.candidates import find_candidate
from memory.releases.deploy.publish import Publish, RollBackRelease


@console_view(Target.STORE, "releases", Permission.PUBLISH)
def publish(page: StoreContext, candidate_id: int) -> HttpResponse:
    return _confirm(page, Publish(find_candidate(page.store, candidate_id, by=page.caller)))


@console_view(Target.STORE, "releases", Permission.PUBLISH)
def roll_back(page: StoreContext, candidate_id: int) -> HttpResponse:
    return _confirm(page, RollBackRelease(find_candidate(page.store, candidate_id, by=page.caller)))


def _confirm(page: StoreContext, operation: Publish | RollBackRelease) -> HttpResponse:
    form = page.form(ConfirmForm)
    plan, applied = preview_or_apply(page, form, operation)
    if applied:
        return HttpResponseRedirect(page.link("candidate", operation.candidate.id))
    files = page.paginate(plan.files, 2 * DIFFS_AT_ONCE)
    return page.render(
        "releases/release_plan.html",
        form=form,
        candidate=operation.candidate,
        publishes=isinstance(operation, Publish),
        plan=plan,
        deletes=sum(file.deleted for file in plan.files),
        rows=[(file, _diff(file, page.store.encodings)) for file in files.items],
        next=files.next,
    )


def _diff(file: StagedRevision, encodings: list[str]) -> FileDiff:
    old = file.base_text if file.base and not file.base.deleted else None
    return text_diff(old or b"", b"" if file.deleted else file.text, encodings)
