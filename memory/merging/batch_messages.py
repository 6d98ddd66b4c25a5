"""Decides whether a token with a prefix may read a batch's message, which can mention any file in the batch."""

from django.db.models import Q

from memory.access.audit import Action
from memory.access.visibility import Visibility
from memory.ledger.models import Batch
from memory.ledger.read.views import View
from memory.merging.models import ProposedChange

_WRITTEN_BY_PASTVIEW = (Action.FIRST_SCAN, Action.UPGRADE)


def readable_message(batch: Batch, visibility: Visibility) -> str:
    """Return the batch's message, or "" if the batch is also about a path that is not visible."""
    if not (visibility.restricted and batch.message) or batch.action in _WRITTEN_BY_PASTVIEW:
        return batch.message
    revisions = batch.revisions.exclude(visibility.q() & (Q(former_path="") | visibility.q("former_path")))
    # The message can also mention proposed changes that are not in the batch, because the head was kept.
    proposed = ProposedChange.objects.filter(
        proposal__store__branches=batch.branch_id, proposal__data_version=batch.data_version
    ).exclude(visibility.q() & visibility.q("to"))
    return "" if revisions.values("id").union(proposed.values("id"), all=True).exists() else batch.message


def message_in(view: View, batch: Batch) -> str:
    """Return `readable_message` for the view's caller. It is cached, since many revisions can share a batch."""
    if view.visibility.restricted and batch.id not in view.messages:
        view.messages[batch.id] = readable_message(batch, view.visibility)
    return view.messages.get(batch.id, batch.message)
