"""Reports how far the search index is behind the ledger."""

from dataclasses import dataclass

from memory.ledger.models import Revision
from memory.ledger.read.views import View
from memory.search.embedding.vectors import count_unembedded
from memory.search.index.queries import count_unindexed
from memory.search.models import Embedding


@dataclass(frozen=True)
class Backlog:
    waiting: int
    total: int

    @property
    def done(self) -> int:
        return self.total - self.waiting


@dataclass(frozen=True)
class IndexStatus:
    """How many revisions wait for the keyword index, and how many passages for a vector. None means none wait."""

    revisions: Backlog | None
    passages: Backlog | None


def index_status(view: View) -> IndexStatus:
    """Count the visible revisions that are not indexed yet, and the visible passages that lack a vector, as of now."""
    unindexed = count_unindexed(view.ref, visibility=view.visibility)
    unembedded = count_unembedded(view) - unindexed
    if view.visibility.restricted:
        # The totals are those of the whole store, so leave out what is done.
        return IndexStatus(*(Backlog(waiting, waiting) if waiting > 0 else None for waiting in (unindexed, unembedded)))
    return IndexStatus(
        Backlog(unindexed, Revision.objects.filter(branch_id=view.branch_id).count()) if unindexed else None,
        Backlog(unembedded, Embedding.objects.filter(store=view.store).count()) if unembedded > 0 else None,
    )
