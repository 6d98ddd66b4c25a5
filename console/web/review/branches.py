"""The list of branches, and one branch beside the main line."""

from dataclasses import replace

from django.http import HttpResponse, HttpResponseRedirect
from django.utils import timezone
from django.utils.translation import gettext as _

from console.http.targets import Target
from console.web.common.context import FORM_ERRORS, PAGE_SIZE, StoreContext
from console.web.common.decorators import console_view
from console.web.history.diffs import text_diff
from memory.access.roles import Permission
from memory.branches import exchange, lifecycle
from memory.db.pagination import newest_first
from memory.history.log import count_newer
from memory.history.tags import named_view
from memory.ledger.read.views import PRESENT, open_view
from memory.merging.branch_diff import diff_branch
from memory.merging.models import State
from memory.merging.proposals.lifecycle import visible_proposals

_SHOWN = PAGE_SIZE // 2


@console_view(Target.STORE, "reviews")
def branches(page: StoreContext) -> HttpResponse:
    form, error = page.request.POST, None
    if page.posted:
        page.caller.require(Permission.BRANCH)
        try:
            name = form.get("start", "").strip()
            start = named_view(page.store, name, timezone.get_current_timezone()) if name else PRESENT
            made = lifecycle.create_branch(page.store, form.get("name", "").strip(), start, by=page.caller)
            return HttpResponseRedirect(page.link("files", branch=made.name))
        except FORM_ERRORS as refusal:
            error = refusal
    found = lifecycle.list_branches(page.store, by=page.caller, name=page.text("name"))
    return page.render("review/branches.html", error=error, branches=newest_first(found, page.number("after"), _SHOWN))


@console_view(Target.REF, "reviews")
def branch(page: StoreContext) -> HttpResponse:
    branch, error = page.ref.branch, None
    if branch is None:
        return HttpResponseRedirect(page.link("branches"))
    if page.posted:
        try:
            return _act(page)
        except FORM_ERRORS as refusal:
            error = refusal
    with open_view(page.store.main, page.caller) as main:
        behind = count_newer(main, branch.synced_version)
    start, candidates = page.number("after") or 0, diff_branch(page.store, branch, to_main=True).candidates
    waiting = visible_proposals(page.store, page.caller).filter(state=State.OPEN)
    return page.render(
        "review/branch.html",
        error=error,
        behind=behind,
        count=len(candidates),
        rows=[
            (c, text_diff(c.base or b"", c.text or b"", page.store.encodings))
            for c in candidates[start : start + _SHOWN]
        ],
        next=start + _SHOWN if start + _SHOWN < len(candidates) else None,
        offered=waiting.filter(source=branch).first(),
        deletes=lifecycle.may_delete(branch, page.caller),
    )


def _act(page: StoreContext) -> HttpResponse:
    form = page.request.POST
    if "delete" in form:
        lifecycle.delete_branch(page.ref, by=page.caller)
        return replace(page, ref=page.store.main).go_to("branches", _("The branch is deleted."))
    if "sync" in form:
        outcome, done = exchange.sync_branch(page.ref, by=page.caller), _("The branch has the main line’s changes.")
        return page.wrote(outcome, done) if outcome.held or outcome.wrote else page.go_to("branch", done)
    proposal = exchange.propose_branch(page.ref, by=page.caller, message=form.get("reason", ""))
    return HttpResponseRedirect(page.link("proposal", proposal.id))
