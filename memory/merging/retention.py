"""What pruning and forgetting erase of proposals."""

from memory.db.retention import Columns, declare
from memory.ledger.models import Erasure, Store
from memory.merging.models import Proposal, ProposedChange, ReviewNote, State


def _erase_pruned_changes(store: Store) -> None:
    """Drop the texts of each decided change once the revision that it was merged with has been pruned."""
    decided = ProposedChange.objects.filter(proposal__store=store, erased=False).exclude(proposal__state=State.OPEN)
    decided.filter(head__erasure=Erasure.PRUNED).update(base=None, text=None, erased=True)


declare(
    on_erased=_erase_pruned_changes,
    columns=[
        Columns(
            Proposal, "store", "message reason author decider author_prefix author_read_prefixes author_write_prefixes"
        ),
        Columns(ProposedChange, "proposal__store", "base text reason origin", paths="path to"),
        Columns(ReviewNote, "proposal__store", "text author", paths="path"),
    ],
)
