"""Makes room for a file where a folder was, or for a folder where a file was.

The files in the way are removed first, if none of them is a live memory. The ledger has their texts. That includes
the files of an inline store that are marked deleted, which otherwise stay on disk.
"""

from collections.abc import Collection, Iterable, Sequence

from memory.disk.obstructions import files_in_the_way, is_folder
from memory.ledger.models import Store
from memory.ledger.worktree.path_state import PathState
from memory.ledger.write.staging import StagedRevision


def paths_to_clear(store: Store, states: Iterable[PathState]) -> set[str]:
    """Return the memory files that are in the way of creating these paths. A writer must lock them too."""
    paths: set[str] = set()
    for state in states:
        if state.file is None and not (state.obstacle or state.had_file):
            in_the_way = files_in_the_way(store.directory, state.path)
            if not any(map(store.directory.refusal, in_the_way)):
                paths.update(in_the_way)
    return paths


def require_room(
    store: Store, paths: Iterable[str], states: dict[str, PathState], staged: Sequence[StagedRevision]
) -> None:
    """Refuse a new path if its file can't be created, even after the batch has removed what it deletes or moves."""
    directory = store.directory
    leaving = {change.base.id for change in staged if change.base}
    arriving = {change.path for change in staged if not change.deleted}
    for path in paths:
        if obstacle := directory.obstacle_to_creating(path):
            in_the_way = files_in_the_way(directory, path)
            removable = all(other not in arriving and _is_removable(states.get(other), leaving) for other in in_the_way)
            # With neither a file nor a folder in the way, the obstacle is another spelling of the name.
            if not (removable and (in_the_way or is_folder(directory, path))):
                raise obstacle


def states_to_clear(store: Store, arrivals: Iterable[PathState], states: Iterable[PathState]) -> list[PathState]:
    """Return the states whose files must be removed before the files of `arrivals` can be created."""
    by_path, to_clear = {state.path: state for state in states}, dict[str, PathState]()
    for arrival in arrivals:
        in_the_way = files_in_the_way(store.directory, arrival.path)
        if all(_is_removable(by_path.get(path)) for path in in_the_way):
            to_clear |= {path: by_path[path] for path in in_the_way}
    return list(to_clear.values())


def _is_removable(state: PathState | None, leaving: Collection[int] = ()) -> bool:
    if state is None or state.file is None or state.obstacle or state.changed:
        return False
    return state.head is None or state.head.deleted or state.head.id in leaving
