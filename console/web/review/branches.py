"""The list of branches, and the page that compares one branch with main."""

from dataclasses import replace

from django import forms
from django.http import HttpResponse, HttpResponseRedirect
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from console.http.targets import Target
from console.web.common.context import PAGE_SIZE, StoreContext
from console.web.common.decorators import console_view
from console.web.forms.base import Form, QueryForm, ReasonForm
from console.web.forms.fields import TextField
from console.web.history.diffs import FileDiff, text_diff
from memory.access.roles import Permission
from memory.branches import exchange, lifecycle
from memory.core.errors import Conflict
from memory.core.messages import Message
from memory.db.pagination import newest_first
from memory.history.log import count_newer
from memory.history.tags import named_view
from memory.ledger.read.views import PRESENT, open_view
from memory.merging.branch_diff import diff_branch
from memory.merging.inputs import MergeInput
from memory.merging.models import State
from memory.merging.proposals.lifecycle import visible_proposals

_SHOWN = PAGE_SIZE // 2


class NewBranchForm(Form):
    name = TextField(_("Name"), {"placeholder": "shorter-policies"}, required=True)
    start = TextField(_("From a version or tag"), {"size": 16, "placeholder": _("The present")})


class BranchFilterForm(QueryForm):
    name = TextField(_("Part of a name"), widget=forms.SearchInput)


@console_view(Target.STORE, "reviews")
def branches(page: StoreContext) -> HttpResponse:
    filters, form = page.form(BranchFilterForm), page.form(NewBranchForm)
    if page.posted:
        page.caller.require(Permission.BRANCH)
    with page.form_errors(field="start"):
        if data := form.valid_data():
            start = named_view(page.store, data.start, timezone.get_current_timezone()) if data.start else PRESENT
            created = lifecycle.create_branch(page.store, data.name, start, by=page.caller)
            return HttpResponseRedirect(page.link("files", branch=created.name))
    matching = lifecycle.list_branches(page.store, by=page.caller, name=filters.sent_values().name or "")
    listed = newest_first(matching, page.number("after"), _SHOWN)
    return page.render("review/branches.html", form=form, filters=filters, branches=listed)


@console_view(Target.REF, "reviews")
def branch(page: StoreContext) -> HttpResponse:
    branch, form = page.ref.branch, page.form(ReasonForm)
    if branch is None:
        return HttpResponseRedirect(page.link("branches"))
    if page.caller.visibility.restricted:
        page.caller.require_all_folders(Message("see a branch's changes, which can reach any folder"))
    if page.posted and page.request.POST.get("id", str(branch.id)) != str(branch.id):
        raise Conflict("That branch was deleted, and another one now has its name. Reload the page.")
    with page.form_errors():
        if page.form(Form, "delete").is_valid():
            lifecycle.delete_branch(page.ref, by=page.caller)
            return replace(page, ref=page.store.main).go_to("branches", _("The branch is deleted."))
        # A sync takes main as it is now, even if the page is older. That is safe, since it overwrites nothing.
        if page.form(Form, "sync").is_valid():
            outcome, done = exchange.sync_branch(page.ref, by=page.caller), _("The branch now has the changes of main.")
            return (
                page.go_to_result(outcome, str(done))
                if outcome.needs_review or outcome.wrote
                else page.go_to("branch", done)
            )
        if data := form.valid_data():
            proposal = exchange.propose_branch(page.ref, by=page.caller, message=data.reason)
            return HttpResponseRedirect(page.link("proposal", proposal.id))
    with open_view(page.store.main, page.caller) as main:
        behind = count_newer(main, branch.synced_version)
    changes = diff_branch(page.store, branch, to_main=True).inputs
    shown = page.paginate(changes, _SHOWN)
    return page.render(
        "review/branch.html",
        form=form,
        behind=behind,
        count=len(changes),
        rows=[(change, input_diff(change, page.store.encodings)) for change in shown.items],
        next=shown.next,
        proposal=visible_proposals(page.store, page.caller).filter(state=State.OPEN, source=branch).first(),
        may_delete=lifecycle.may_delete(branch, page.caller),
    )


def input_diff(change: MergeInput, encodings: list[str]) -> FileDiff:
    """Return the diff from the base of a change to its proposed text."""
    return text_diff(change.base or b"", change.text or b"", encodings)
