"""Previews what agents would retrieve if a proposal were merged."""

from memory.access.roles import Caller
from memory.ledger.read.views import ViewRequest, head_of
from memory.merging.models import Proposal
from memory.merging.proposals.lifecycle import require_open
from memory.merging.proposals.plan import plan_proposal
from memory.search.query.modes import SearchMode
from memory.search.query.search import Results, search


def search_before_and_after(
    proposal: Proposal, query: str, *, by: Caller, mode: SearchMode = SearchMode.HYBRID, limit: int = 10
) -> tuple[Results, Results]:
    """Run a search twice: on the current head, and on that head with the proposal's merged texts in place."""
    require_open(proposal)
    view = ViewRequest(head_of(proposal.ref), include_legacy=True)
    before, after = (
        search(proposal.ref, query, by=by, view=view, mode=mode, limit=limit, own=own)
        for own in (None, plan_proposal(proposal, by=by).overlay())
    )
    return before, after
