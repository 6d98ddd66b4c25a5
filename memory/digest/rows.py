"""Finds what to show of each change in a list: its first files, with a few of their lines, and its task."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from memory.access.roles import Caller
from memory.core.limits import MIB
from memory.digest import queries
from memory.digest.files import FileLines, Gap, RevisionPair, compare_pairs, is_present
from memory.history.log import BatchSummary
from memory.ledger.models import Revision
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import View
from memory.tasks.writers import Writer, writers_of

_FILES_IN_A_ROW, _LINES_IN_A_ROW = 3, 6
_LINES_OF_A_REVISION = 4
_BYTES_IN_A_LIST = 8 * MIB


@dataclass(frozen=True)
class BatchPreview:
    files: list[FileLines]
    more_files: int
    writer: Writer | None


def preview_batches(
    view: View, summaries: Sequence[BatchSummary], prefix: str = "", *, by: Caller
) -> dict[int, BatchPreview]:
    """Return a preview of each batch, by its version, with files under `prefix`. The number of queries is fixed."""
    versions, prefix = [s.batch.data_version for s in summaries], Speller.of(view).prefix(prefix, deleted=True)
    revisions = queries.first_revisions(view, versions, prefix, _FILES_IN_A_ROW)
    pairs, writers = _pairs(view, revisions), writers_of(view.store, revisions, by=by)
    in_batch = defaultdict(list)
    for revision in revisions:
        in_batch[revision.data_version].append(revision.id)
    previews = {}
    for summary in summaries:
        own = in_batch[summary.batch.data_version]
        files = [_described(pairs[key], _LINES_IN_A_ROW // len(own)) for key in own]
        writer = next((writers[key] for key in own if key in writers), None)
        previews[summary.batch.data_version] = BatchPreview(files, summary.changes - len(own), writer)
    return previews


def preview_revisions(view: View, revisions: Sequence[Revision]) -> dict[int, FileLines]:
    """Return the lines that each revision changed, by its id. The number of queries is fixed."""
    pairs = _pairs(view, sorted(set(revisions), key=lambda revision: revision.id))
    return {key: _described(pair, _LINES_OF_A_REVISION) for key, pair in pairs.items()}


def _described(pair: RevisionPair, limit: int) -> FileLines:
    return pair.describe(pair.changes.lines() if pair.changes else [], limit)


def _pairs(view: View, revisions: list[Revision]) -> dict[int, RevisionPair]:
    """Compare each revision with the one that it replaced, newest first, until the texts exceed the list's budget."""
    replaced, pairs, compared, budget = queries.replaced_revisions(view, revisions), {}, [], _BYTES_IN_A_LIST
    for revision in sorted(revisions, key=lambda revision: -revision.data_version):
        sides = replaced.get((revision.memory_id, revision.data_version)), revision
        old, new = (side if side and is_present(view, side) else None for side in sides)
        path = revision.path if view.visibility.allows(revision.path) else revision.former_path
        pair = pairs[revision.id] = RevisionPair(old, new, path, revision.data_version)
        if revision.before:
            pair.gap = Gap.FIRST_SEEN
        elif not (old and new and old.sha256 == new.sha256):
            if (size := sum(side.size for side in pair.sides)) > budget // 2:
                pair.gap = Gap.TOO_LARGE
            else:
                compared.append(pair)
                budget -= size
    compare_pairs(view, compared, {})
    return pairs
