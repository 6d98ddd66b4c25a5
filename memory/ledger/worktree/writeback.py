"""Writes committed revisions to their files. If that fails, the batch stays committed and the write stays pending."""

import os
from collections.abc import Callable, Collection
from contextlib import suppress

from memory.core.errors import PastviewError
from memory.db import bulk
from memory.disk.obstructions import remove_empty_folder
from memory.disk.replace import WriteDeferred, check_replaceable, new_swap_name
from memory.ledger.models import Store, Swap
from memory.ledger.worktree.path_collisions import states_to_clear
from memory.ledger.worktree.path_state import PathState
from memory.ledger.worktree.queries import save_tracked
from memory.ledger.worktree.render import Rendering, render
from memory.ledger.worktree.swaps import recover, replacement
from memory.text.encoding import sha256

_FILES_AT_ONCE = 200

Checkpoint = Callable[[], None]
"""A callback that long work calls wherever it could safely stop. It may raise to end the work."""


def never_stop() -> None:
    pass


def write_pending(store: Store, states: Collection[PathState], checkpoint: Checkpoint = never_stop) -> None:
    """Write the pending files among the states, except those that another program has changed meanwhile."""
    due = [state for state in states if state.tracked.pending and state.obstacle is None and not state.changed]
    # A renamed memory keeps the mode and owner of its former file.
    former = {state.path: state.file.status for state in due if state.file}
    if arrivals := [state for state in due if state.head and not state.head.deleted and state.file is None]:
        _make_room(store, arrivals, states)
        due = [state for state in due if state.tracked.pending]
    with_head = [state for state in due if state.head]
    for start in range(0, len(with_head), _FILES_AT_ONCE):
        if start:
            checkpoint()
        _write(store, with_head[start : start + _FILES_AT_ONCE], former)
    # A renamed memory's old file is removed only once its new file exists.
    awaited = {state.head.former_path for state in with_head if state.head and state.tracked.pending}
    _write(store, [state for state in due if state.head is None and state.path not in awaited], former)


def _make_room(store: Store, arrivals: list[PathState], states: Collection[PathState]) -> None:
    """Remove what blocks the new files: empty folders, and the files of memories that were deleted or moved."""
    _write(store, states_to_clear(store, arrivals, states), {}, remove=True)
    for state in arrivals:
        remove_empty_folder(store.directory, state.path)


def _write(store: Store, states: list[PathState], former: dict[str, os.stat_result], *, remove: bool = False) -> None:
    if not states:
        return
    heads = [state.head for state in states if state.head]
    known = {state.head.id: state.committed_text for state in states if state.head and state.committed_text is not None}
    renderings = dict.fromkeys(head.id for head in heads) if remove else render(store, heads, known)
    work: list[tuple[PathState, Rendering | None, Swap]] = []
    for state in states:
        if state.head and state.head.id not in renderings:
            state.tracked.delay = "its text is damaged in the ledger, which `pastview verify --repair` may repair"
            continue
        rendering = renderings[state.head.id] if state.head else None
        if state.head and state.head.deleted and state.file is None and state.tracked.revision_id is None:
            rendering = None
        if (rendering.data if rendering else None) == (state.file.data if state.file else None):
            state.note_file(state.head)
            state.tracked.pending, state.tracked.delay = False, ""
        elif swap := _plan_swap(store, state, rendering):
            work.append((state, rendering, swap))
    bulk.insert([swap for _, _, swap in work])
    done, failed = [], []
    for state, rendering, swap in work:
        like = former.get(state.head.former_path) if state.head else None
        try:
            _carry_out(store, state, rendering, swap, like or former.get(state.path))
            done.append(swap)
        except (OSError, WriteDeferred, PastviewError) as error:
            state.tracked.delay = getattr(error, "strerror", None) or str(error)
            failed.append(swap)
    save_tracked((state.tracked for state in states), done=done)
    for swap in failed:
        # If even this fails, the row stays, and whoever locks the path next tries again.
        with suppress(OSError, PastviewError):
            recover(store, swap)


def _plan_swap(store: Store, state: PathState, rendering: Rendering | None) -> Swap | None:
    try:
        if state.file and rendering:
            check_replaceable(state.file)
    except WriteDeferred as reason:
        state.tracked.delay = str(reason)
        return None
    return Swap(
        store_id=store.id,
        path=state.path,
        name=new_swap_name(),
        new_revision=state.head if rendering else None,
        new_sha256=sha256(rendering.data) if rendering else "",
        new_size=len(rendering.data) if rendering else 0,
        old_revision_id=state.tracked.revision_id,
        old_sha256=state.tracked.sha256,
        old_size=state.tracked.size,
    )


def _carry_out(
    store: Store, state: PathState, rendering: Rendering | None, swap: Swap, like: os.stat_result | None
) -> None:
    files, tracked = replacement(store, swap), state.tracked
    if rendering:
        tracked.inode = str(files.write(rendering.data, current=state.file, like=like))
    else:
        files.remove()
    tracked.revision, tracked.sha256, tracked.size = swap.new_revision, swap.new_sha256, swap.new_size
    tracked.block_version = rendering.block_version if rendering else None
    tracked.stamp, tracked.pending, tracked.delay = "", False, ""
