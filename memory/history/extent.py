"""Reports how far back a store's history goes, which matters most for a store that was rebuilt from its files."""

from dataclasses import dataclass

from django.db.models import Count, Max, Min, Q

from memory.access.visibility import ALL_PATHS, Visibility
from memory.core.messages import Message
from memory.ledger.models import Before, Revision, Store
from memory.ledger.stores import require_scanned
from memory.text.versions import to_iso


@dataclass(frozen=True)
class HistoryExtent:
    imported_revisions: int
    oldest_version: int | None
    """The version of the oldest imported revision."""
    cut_short: int
    """The number of memories whose older history was dropped before the import."""
    whole_from: int | None
    """The version from which all the memories in `cut_short` have a complete history."""
    without_history: int
    """The number of memories whose history starts at the first scan."""

    @property
    def sentences(self) -> list[str]:
        if self.oldest_version is None:
            return [Message("No history was imported, so it starts at the first scan.")]
        count, time = self.imported_revisions, to_iso(self.oldest_version)
        parts = [Message("Revisions imported: {count:,}, back to {time}.", count=count, time=time)]
        if self.whole_from is not None:
            count, time = self.cut_short, to_iso(self.whole_from)
            parts.append(
                Message("Files whose history is cut short: {count:,}; all reach {time}.", count=count, time=time)
            )
        if self.without_history:
            parts.append(Message("Files with no earlier history: {count:,}.", count=self.without_history))
        return [*parts, Message("Files that were removed before the import are not known.")]

    @property
    def summary(self) -> str:
        return " ".join(self.sentences)


def history_extent(store: Store, visibility: Visibility = ALL_PATHS) -> HistoryExtent:
    scanned = require_scanned(store)
    early = Revision.objects.filter(visibility.q(), branch_id=store.main_branch_id, data_version__lte=scanned)
    imported, dropped = Q(data_version__lt=scanned), Q(before=Before.DROPPED)
    return HistoryExtent(
        **early.aggregate(
            imported_revisions=Count("id", filter=imported),
            oldest_version=Min("data_version", filter=imported),
            cut_short=Count("id", filter=dropped),
            whole_from=Max("data_version", filter=dropped),
            without_history=Count("id", filter=Q(before=Before.UNSEEN, data_version=scanned)),
        )
    )
