"""Decides whether a token with a prefix may read a batch's message, which can speak of every file in the batch."""

from memory.access.audit import Action
from memory.access.visibility import Visibility, visible_sql
from memory.db import sql
from memory.ledger.models import Batch
from memory.ledger.read.views import View

_WRITTEN_BY_PASTVIEW = (Action.FIRST_SCAN, Action.UPGRADE)
# A proposal also has the changes that its batch lacks, because the head was kept.
_REACHES_OUTSIDE = f"""
    SELECT EXISTS (
        SELECT FROM ledger_revision WHERE batch_id = %(batch)s
        AND NOT ({visible_sql()} AND (former_path = '' OR {visible_sql("former_path")}))
    ) OR EXISTS (
        SELECT FROM merging_proposal proposal JOIN merging_proposedchange change ON change.proposal_id = proposal.id
        WHERE proposal.store_id = (SELECT store_id FROM ledger_line WHERE id = %(branch)s)
        AND proposal.data_version = %(version)s
        AND NOT ({visible_sql("change.path")} AND {visible_sql('change."to"')})
    )
"""


def readable_message(batch: Batch, visibility: Visibility) -> str:
    """Returns the batch's message, or "" if the batch is also about a path that is not visible."""
    if not (visibility.restricted and batch.message) or batch.action in _WRITTEN_BY_PASTVIEW:
        return batch.message
    about = {"batch": batch.id, "branch": batch.branch_id, "version": batch.data_version, **visibility.parameters}
    return "" if sql.value(_REACHES_OUTSIDE, about) else batch.message


def message_in(view: View, batch: Batch) -> str:
    """Returns `readable_message` for the view's caller. It is cached, since many revisions can share a batch."""
    if view.visibility.restricted and batch.id not in view.messages:
        view.messages[batch.id] = readable_message(batch, view.visibility)
    return view.messages.get(batch.id, batch.message)
