"""The list of proposals, and the search that compares the results before and after a merge."""

from django import forms
from django.db.models import Count, Min
from django.http import HttpResponse
from django.utils.translation import gettext_lazy as _

from console.http.targets import Target
from console.web.common.context import PAGE_SIZE, StoreContext
from console.web.common.decorators import console_view
from console.web.forms.base import QueryForm
from console.web.forms.fields import TextField
from memory.branches.search_preview import search_before_and_after
from memory.db.pagination import newest_first
from memory.merging.models import State
from memory.merging.proposals import lifecycle


class TrialForm(QueryForm):
    q = TextField(_("Search both sides"), widget=forms.SearchInput)


@console_view(Target.STORE, "reviews")
def reviews(page: StoreContext) -> HttpResponse:
    state = page.choice("state", State.values)
    proposals = lifecycle.visible_proposals(page.store, page.caller).filter(state=state)
    proposals = proposals.annotate(files=Count("changes"), first_path=Min("changes__path"))
    listed = newest_first(proposals, page.number("after"), PAGE_SIZE // 2)
    return page.render("review/reviews.html", state=state, proposals=listed)


@console_view(Target.STORE, "reviews")
def trial(page: StoreContext, proposal_id: int) -> HttpResponse:
    proposal, sides = lifecycle.find_proposal(page.store, proposal_id, by=page.caller), []
    form = page.form(TrialForm, auto_id="trial_%s")
    with page.form_errors(field="q"):
        if query := form.sent_values().q:
            before, after = search_before_and_after(proposal, query, by=page.caller)
            ranks = [{hit.revision.path: rank for rank, hit in enumerate(side.hits, 1)} for side in (before, after)]
            sides = [(_("Now"), before, ranks[1]), (_("After the merge"), after, ranks[0])]
    return page.render(
        "review/trial.html", fragment="review/partials/trial.html", proposal=proposal, sides=sides, search_form=form
    )
