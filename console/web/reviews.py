"""The list of proposals, and searching both sides of one."""

from django.db.models import Count, Min
from django.http import HttpResponse
from django.utils.translation import gettext as _

from console.web.pages import PAGE_SIZE, StorePage
from console.web.screens import screen
from memory.branches.trial import search_both_sides
from memory.ledger.models import OPEN
from memory.ledger.pages import page_of
from memory.merging import proposals
from memory.merging.models import State

_LISTED = PAGE_SIZE // 2


@screen("reviews", timeless=True)
def reviews(page: StorePage) -> HttpResponse:
    state = page.choice("state", State.values)
    found = proposals.visible_proposals(page.store, page.caller).filter(
        state=state, id__lt=page.number("after") or OPEN
    )
    found = found.annotate(files=Count("changes"), first_path=Min("changes__path"))
    return page.render("reviews.html", state=state, proposals=page_of(found[: _LISTED + 1], _LISTED, lambda p: p.id))


@screen("reviews", timeless=True)
def trial(page: StorePage, proposal_id: int) -> HttpResponse:
    proposal, query, sides = proposals.find_proposal(page.store, proposal_id, by=page.caller), page.text("q"), []
    if query.strip():
        before, after = search_both_sides(proposal, query, by=page.caller)
        ranks = [{hit.revision.path: rank for rank, hit in enumerate(side.hits, 1)} for side in (before, after)]
        sides = [(_("Today"), before, ranks[1]), (_("After the merge"), after, ranks[0])]
    return page.render("trial.html", fragment="parts/trial.html", proposal=proposal, sides=sides, query=query)
