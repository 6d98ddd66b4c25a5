"""The list of proposals, and searching both sides of one."""

from django.db.models import Count, Min
from django.http import HttpResponse
from django.utils.translation import gettext as _

from console.http.targets import Target
from console.web.common.context import PAGE_SIZE, StoreContext
from console.web.common.decorators import console_view
from memory.branches.search_preview import search_before_and_after
from memory.db.pagination import page_of
from memory.ledger.models import OPEN
from memory.merging.models import State
from memory.merging.proposals import lifecycle

_LISTED = PAGE_SIZE // 2


@console_view(Target.STORE, "reviews")
def reviews(page: StoreContext) -> HttpResponse:
    state = page.choice("state", State.values)
    found = lifecycle.visible_proposals(page.store, page.caller).filter(
        state=state, id__lt=page.number("after") or OPEN
    )
    found = found.annotate(files=Count("changes"), first_path=Min("changes__path"))
    return page.render(
        "review/reviews.html", state=state, proposals=page_of(found[: _LISTED + 1], _LISTED, lambda p: p.id)
    )


@console_view(Target.STORE, "reviews")
def trial(page: StoreContext, proposal_id: int) -> HttpResponse:
    proposal, query, sides = lifecycle.find_proposal(page.store, proposal_id, by=page.caller), page.text("q"), []
    if query.strip():
        before, after = search_before_and_after(proposal, query, by=page.caller)
        ranks = [{hit.revision.path: rank for rank, hit in enumerate(side.hits, 1)} for side in (before, after)]
        sides = [(_("Today"), before, ranks[1]), (_("After the merge"), after, ranks[0])]
    return page.render(
        "review/trial.html", fragment="review/partials/trial.html", proposal=proposal, sides=sides, query=query
    )
