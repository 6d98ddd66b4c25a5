"""Reports how far the search index is behind the ledger."""

from dataclasses import dataclass

from memory.ledger.models import Revision
from memory.ledger.read.views import View
from memory.search.embedding.vectors import count_unembedded
from memory.search.index.queries import count_unindexed
from memory.search.index.upgrade import is_upgrading
from memory.search.models import Embedding
from memory.text.tokenizer import CURRENT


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
    reindexing: Backlog | None
    """The revisions that the index of the current tokenizer lacks, while an earlier one serves."""


def index_status(view: View) -> IndexStatus:
    """Count the visible revisions that are not indexed yet, and the visible passages that lack a vector, as of now."""
    unindexed = count_unindexed(view.ref, visibility=view.visibility)
    unembedded = count_unembedded(view) - unindexed
    to_reindex = count_to_reindex(view)
    if view.visibility.restricted:
        # The totals are those of the whole store, so leave out what is done.
        counts = (unindexed, unembedded, to_reindex)
        return IndexStatus(*(Backlog(waiting, waiting) if waiting > 0 else None for waiting in counts))
    on_ref, on_main = (Revision.objects.filter(branch_id=ref.branch_id) for ref in (view.ref, view.store.main))
    return IndexStatus(
        Backlog(unindexed, on_ref.count()) if unindexed else None,
        Backlog(unembedded, Embedding.objects.filter(store=view.store).count()) if unembedded > 0 else None,
        Backlog(to_reindex, on_main.count()) if to_reindex else None,
    )


def count_to_reindex(view: View) -> int:
    """Count the visible revisions of main that the new index lacks. It is at least 1 until that index serves."""
    if not is_upgrading(view.store):
        return 0
    return max(count_unindexed(view.store.main, visibility=view.visibility, tokenizer=CURRENT.version), 1)
