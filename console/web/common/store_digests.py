"""The short digests that the pages about all stores show."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from memory.access.roles import Caller
from memory.core.errors import NotFound
from memory.digest.digest import Digest, Selection, read_digest
from memory.digest.periods import Period
from memory.findings.inbox.listing import open_kinds_by_path
from memory.ledger.models import Ref, Store


class StoreDigest(NamedTuple):
    store: Store
    digest: Digest
    flagged: dict[str, list[str]]
    """The kinds of the open findings of the listed memories, by path."""

    @property
    def more_files(self) -> int:
        return self.digest.totals.files + self.digest.uncounted_files - len(self.digest.files.items)


def store_digests(readable: Sequence[tuple[Ref, Caller]], period: Period, wanted: Selection) -> list[StoreDigest]:
    """Return the first page of each store's digest. A store that was removed meanwhile is left out."""
    digests = []
    for ref, caller in readable:
        with suppress(NotFound):
            digest = read_digest(ref, period, wanted, by=caller)
            flagged = open_kinds_by_path(ref.store, caller, [file.path for file in digest.files.items])
            digests.append(StoreDigest(ref.store, digest, flagged))
    return digests
