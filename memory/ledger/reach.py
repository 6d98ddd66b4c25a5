"""How far back a store's history reaches. This matters most for one that was rebuilt from its files."""

from dataclasses import dataclass

from django.db.models import Count, Max, Min, Q

from memory.ledger.models import Before, Revision, Store
from memory.ledger.stores import require_scanned
from memory.text.versions import to_iso


@dataclass(frozen=True)
class Reach:
    imported_revisions: int
    oldest_version: int | None
    """Of the imported revisions."""
    cut_short: int
    """Memories whose older history was dropped before the store got them."""
    whole_from: int | None
    """The version from which none of those lacks anything."""
    without_history: int
    """Memories that start at the first scan."""

    @property
    def summary(self) -> str:
        if self.oldest_version is None:
            return "No history was imported, so it starts at the first scan."
        parts = [f"Revisions imported: {self.imported_revisions:,}, back to {to_iso(self.oldest_version)}."]
        if self.whole_from is not None:
            parts.append(f"Files whose history is cut short: {self.cut_short:,}; all reach {to_iso(self.whole_from)}.")
        if self.without_history:
            parts.append(f"Files with no earlier history: {self.without_history:,}.")
        return " ".join([*parts, "Files that were removed before the import are not known."])


def history_reach(store: Store, scope: str = "") -> Reach:
    scanned = require_scanned(store)
    early = Revision.objects.filter(line_id=store.main_line_id, data_version__lte=scanned, path__startswith=scope)
    imported, dropped = Q(data_version__lt=scanned), Q(before=Before.DROPPED)
    return Reach(
        **early.aggregate(
            imported_revisions=Count("id", filter=imported),
            oldest_version=Min("data_version", filter=imported),
            cut_short=Count("id", filter=dropped),
            whole_from=Max("data_version", filter=dropped),
            without_history=Count("id", filter=Q(before=Before.UNSEEN, data_version=scanned)),
        )
    )
