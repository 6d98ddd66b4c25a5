"""The raw SQL that reads and updates the search index.

A branch's index has only the branch's own passages, and uses main's for the rest. Its occurrence ids (`number`)
continue from main's at the fork. When the branch first writes a memory, its posting logs get entries that cancel that
memory's occurrences on main. So a search of the branch reads the posting logs of both.

A store can have an index for each version of the tokenizer, and the parameter `tokenizer` says which is meant. Where it
is optional, the default is the index that *serves*: the one that answers searches at present.
"""

from memory.search.index.queries.common import serving_tokenizer, tokenizer_sql
from memory.search.index.queries.cursors import (
    IndexState,
    StepStart,
    UnindexedRevision,
    commit_without_waiting,
    count_unindexed,
    finish_step,
    index_state,
    next_unindexed,
    step_start,
)
from memory.search.index.queries.embeddings import delete_unused_embeddings, queue_embeddings, queue_embeddings_at
from memory.search.index.queries.erasures import (
    delete_erased_occurrences,
    has_outdated_labels,
    other_indexes_with_erased_texts,
)
from memory.search.index.queries.occurrences import (
    index_rows,
    occurrences_at_fork,
    open_occurrences,
    save_occurrences,
    save_passages,
)
from memory.search.index.queries.posting_logs import append_postings, posting_blocks

__all__ = [
    "IndexState",
    "StepStart",
    "UnindexedRevision",
    "append_postings",
    "commit_without_waiting",
    "count_unindexed",
    "delete_erased_occurrences",
    "delete_unused_embeddings",
    "finish_step",
    "has_outdated_labels",
    "index_rows",
    "index_state",
    "next_unindexed",
    "occurrences_at_fork",
    "open_occurrences",
    "other_indexes_with_erased_texts",
    "posting_blocks",
    "queue_embeddings",
    "queue_embeddings_at",
    "save_occurrences",
    "save_passages",
    "serving_tokenizer",
    "step_start",
    "tokenizer_sql",
]
