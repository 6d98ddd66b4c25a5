"""Writes committed revisions to their files. If that fails, the batch stays committed and the write stays pending."""

import os
from collections.abc import Callable, Collection
from contextlib import suppress

from django.db import transaction

from memory.core.errors import PastviewError
from memory.db import bulk
from memory.disk.obstructions import remove_empty_folder
from memory.disk.replace import WriteDeferred, check_replaceable, new_swap_name
from memory.ledger.models import Store, Swap
from memory.ledger.worktree import queries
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


def write_pending(store: Store, slots: Collection[PathState], checkpoint: Checkpoint = never_stop) -> None:
    """Write the pending files among the states, except those that another program has changed meanwhile."""
    due = [slot for slot in slots if slot.tracked.pending and slot.obstacle is None and not slot.changed]
    # A renamed memory keeps the mode and owner of its former file.
    former = {slot.path: slot.file.status for slot in due if slot.file}
    if arrivals := [slot for slot in due if slot.head and not slot.head.deleted and slot.file is None]:
        _make_room(store, arrivals, slots)
        due = [slot for slot in due if slot.tracked.pending]
    holders = [slot for slot in due if slot.head]
    for start in range(0, len(holders), _FILES_AT_ONCE):
        if start:
            checkpoint()
        _write(store, holders[start : start + _FILES_AT_ONCE], former)
    # A renamed memory's old file is removed only once its new file exists.
    awaited = {slot.head.former_path for slot in holders if slot.head and slot.tracked.pending}
    _write(store, [slot for slot in due if slot.head is None and slot.path not in awaited], former)


def _make_room(store: Store, arrivals: list[PathState], slots: Collection[PathState]) -> None:
    """Remove the former files and the empty folders that are in the way of new files."""
    _write(store, states_to_clear(store, arrivals, slots), {}, remove=True)
    for slot in arrivals:
        remove_empty_folder(store.directory, slot.path)


def _write(store: Store, slots: list[PathState], former: dict[str, os.stat_result], *, remove: bool = False) -> None:
    if not slots:
        return
    heads = [slot.head for slot in slots if slot.head]
    renderings = dict.fromkeys(head.id for head in heads) if remove else render(store, heads)
    work: list[tuple[PathState, Rendering | None, Swap]] = []
    for slot in slots:
        if slot.head and slot.head.id not in renderings:
            slot.tracked.delay = "its text is damaged in the ledger, which `pastview verify --repair` may mend"
            continue
        rendering = renderings[slot.head.id] if slot.head else None
        if slot.head and slot.head.deleted and slot.file is None and slot.tracked.revision_id is None:
            rendering = None
        if (rendering.data if rendering else None) == (slot.file.data if slot.file else None):
            slot.note_file(slot.head)
            slot.tracked.pending, slot.tracked.delay = False, ""
        elif swap := _plan_swap(store, slot, rendering):
            work.append((slot, rendering, swap))
    bulk.insert([swap for _, _, swap in work])
    done, failed = [], []
    for slot, rendering, swap in work:
        like = former.get(slot.head.former_path) if slot.head else None
        try:
            _carry_out(store, slot, rendering, swap, like or former.get(slot.path))
            done.append(swap)
        except (OSError, WriteDeferred, PastviewError) as error:
            slot.tracked.delay = getattr(error, "strerror", None) or str(error)
            failed.append(swap)
    with transaction.atomic():
        save_tracked(slot.tracked for slot in slots)
        queries.mark_swaps_done(swap for swap in done if swap.old_sha256)
        queries.delete_swaps(swap for swap in done if not swap.old_sha256)
    for swap in failed:
        # If even this fails, the row stays, and the next holder of the lock tries again.
        with suppress(OSError, PastviewError):
            recover(store, swap)


def _plan_swap(store: Store, slot: PathState, rendering: Rendering | None) -> Swap | None:
    try:
        if slot.file and rendering:
            check_replaceable(slot.file)
    except WriteDeferred as reason:
        slot.tracked.delay = str(reason)
        return None
    return Swap(
        store=store,
        path=slot.path,
        name=new_swap_name(),
        new_revision=slot.head if rendering else None,
        new_sha256=sha256(rendering.data) if rendering else "",
        new_size=len(rendering.data) if rendering else 0,
        old_revision_id=slot.tracked.revision_id,
        old_sha256=slot.tracked.sha256,
        old_size=slot.tracked.size,
    )


def _carry_out(
    store: Store, slot: PathState, rendering: Rendering | None, swap: Swap, like: os.stat_result | None
) -> None:
    files, tracked = replacement(store, swap), slot.tracked
    if rendering:
        tracked.inode = str(files.write(rendering.data, current=slot.file, like=like))
    else:
        files.remove()
    tracked.revision, tracked.sha256, tracked.size = swap.new_revision, swap.new_sha256, swap.new_size
    tracked.block_version = rendering.block_version if rendering else None
    tracked.stamp, tracked.pending, tracked.delay = "", False, ""
