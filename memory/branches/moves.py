"""Weighing a sync in which memories move to paths that others leave."""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import replace

from memory.access.visibility import ALL_PATHS
from memory.ledger.write.staging import StagedRevision
from memory.merging.inputs import MergeInput
from memory.merging.three_way import Heads, merge_all


def steps_following_moves(candidates: Sequence[MergeInput], heads: Heads) -> list[StagedRevision] | None:
    """Return the steps for candidates that may name a path twice, or None if any of them has a conflict."""
    leaving = {candidate.memory_id for candidate in candidates if candidate.renames or candidate.text is None}
    steps = []
    for candidate in candidates:
        occupant = heads.at_path.get(candidate.to)
        arrives = candidate.renames or candidate.base is None
        freed = arrives and occupant and occupant.memory_id in leaving and occupant.memory_id != candidate.memory_id
        seen = replace(heads, at_path=ChainMap({candidate.to: None}, heads.at_path)) if freed else heads  # type: ignore[arg-type]
        [item] = merge_all([candidate], seen, ALL_PATHS)
        if item.conflict:
            return None
        steps += [] if item.is_noop else item.stage(item.text)
    return None if _collide(steps, heads) else steps


def _collide(steps: Sequence[StagedRevision], heads: Heads) -> bool:
    """Whether two steps write one memory, or two live memories would end at one path."""
    written = [step.base.memory_id for step in steps if step.base]
    moving = set(written)
    paths = [step.path for step in steps if not step.deleted]
    paths += [
        path for path, head in heads.at_path.items() if head and not head.deleted and head.memory_id not in moving
    ]
    return len(moving) < len(written) or len(set(paths)) < len(paths)
