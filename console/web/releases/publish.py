"""The previews of publishing a release and of rolling it back."""

from collections.abc import Callable

from django.http import HttpResponse, HttpResponseRedirect

from console.http.targets import Target
from console.web.common.context import FORM_ERRORS, StoreContext
from console.web.common.decorators import console_view
from console.web.history.diffs import DIFFS_AT_ONCE, text_diff
from memory.access.roles import Permission
from memory.releases.deploy import candidates
from memory.releases.deploy import publish as deploy
from memory.releases.deploy.plan import Previewed, ReleasePlan


@console_view(Target.STORE, "releases", Permission.PUBLISH)
def publish(page: StoreContext, candidate_id: int) -> HttpResponse:
    return _preview(page, candidate_id, deploy.plan_publishing, deploy.publish, publishes=True)


@console_view(Target.STORE, "releases", Permission.PUBLISH)
def roll_back(page: StoreContext, candidate_id: int) -> HttpResponse:
    return _preview(page, candidate_id, deploy.plan_rollback, deploy.roll_back, publishes=False)


def _preview(
    page: StoreContext,
    number: int,
    make_plan: Callable[..., ReleasePlan],
    apply: Callable[..., ReleasePlan],
    *,
    publishes: bool,
) -> HttpResponse:
    found, form, error = candidates.find_candidate(page.store, number, by=page.caller), page.request.POST, None
    if page.posted:
        try:
            apply(
                found, by=page.caller, reason=form.get("reason", ""), seen=Previewed(fingerprint=form.get("plan", ""))
            )
            return HttpResponseRedirect(page.link("candidate", found.id))
        except FORM_ERRORS as refusal:
            error, found = refusal, candidates.find_candidate(page.store, number, by=page.caller)
    plan, start = make_plan(found, by=page.caller), page.number("after") or 0
    end = start + 2 * DIFFS_AT_ONCE
    return page.render(
        "releases/release_plan.html",
        error=error,
        candidate=found,
        publishes=publishes,
        plan=plan,
        deletes=sum(file.new is None for file in plan.files),
        rows=[
            (file, text_diff(file.old or b"", file.new or b"", page.store.encodings)) for file in plan.files[start:end]
        ],
        next=end if end < len(plan.files) else None,
        reason=form.get("reason", ""),
    )
