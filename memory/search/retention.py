"""The search index is derived from the ledger, so it only has to drop what the ledger has erased."""

from memory.db.retention import declare
from memory.search.index.erase import drop_erased

declare(on_erased=drop_erased)
