"""Writing a file where a folder was, or a folder where a file was.

The files in the way are removed first, if none of them is a live memory. The ledger has their texts. That includes
the files of an inline store that are marked deleted, which otherwise stay on disk.
"""

from collections.abc import Collection, Iterable, Sequence

from memory.disk.obstructions import files_in_the_way, is_folder
from memory.ledger.models import Store
from memory.ledger.worktree.path_state import PathState
from memory.ledger.write.staging import StagedRevision


def paths_to_clear(store: Store, slots: Iterable[PathState]) -> set[str]:
    """Return the memory files that are in the way of creating these paths. A writer must lock them too."""
    paths: set[str] = set()
    for slot in slots:
        if slot.file is None and not (slot.obstacle or slot.had_file):
            in_the_way = files_in_the_way(store.directory, slot.path)
            if not any(map(store.directory.refusal, in_the_way)):
                paths.update(in_the_way)
    return paths


def require_room(
    store: Store, paths: Iterable[str], slots: dict[str, PathState], steps: Sequence[StagedRevision]
) -> None:
    """Refuse a new path if its file can't be created, even after the batch has removed what it deletes or moves."""
    directory = store.directory
    leaving = {step.base.id for step in steps if step.base}
    arriving = {step.path for step in steps if not step.deleted}
    for path in paths:
        if obstacle := directory.obstacle_to_creating(path):
            in_the_way = files_in_the_way(directory, path)
            removable = all(other not in arriving and _is_removable(slots.get(other), leaving) for other in in_the_way)
            # With neither a file nor a folder in the way, the obstacle is another spelling of the name.
            if not (removable and (in_the_way or is_folder(directory, path))):
                raise obstacle


def states_to_clear(store: Store, arrivals: Iterable[PathState], slots: Iterable[PathState]) -> list[PathState]:
    """Return the states whose files must be removed before the files of `arrivals` can be created."""
    by_path, found = {slot.path: slot for slot in slots}, dict[str, PathState]()
    for arrival in arrivals:
        in_the_way = files_in_the_way(store.directory, arrival.path)
        if all(_is_removable(by_path.get(path)) for path in in_the_way):
            found |= {path: by_path[path] for path in in_the_way}
    return list(found.values())


def _is_removable(slot: PathState | None, leaving: Collection[int] = ()) -> bool:
    if slot is None or slot.file is None or slot.obstacle or slot.changed:
        return False
    return slot.head is None or slot.head.deleted or slot.head.id in leaving
