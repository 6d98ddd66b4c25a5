"""Locks paths for a write, records their outside edits first, and writes their files after the caller commits."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from memory.access.roles import Source
from memory.core.errors import Conflict, PastviewError
from memory.db.locks import LockSpace, locked
from memory.disk.locks import lock_paths
from memory.ledger.models import Branch, Ref
from memory.ledger.stores import require_scanned
from memory.ledger.worktree import ingest, queries, swaps
from memory.ledger.worktree.path_collisions import paths_to_clear
from memory.ledger.worktree.path_state import PathState, current_heads, load_states, reload_ledger
from memory.ledger.worktree.renames import find_origins, possible_destinations
from memory.ledger.worktree.root import require_root, set_location
from memory.ledger.worktree.writeback import Checkpoint, never_stop, write_pending

WaitCondition = Callable[[PathState], bool]
"""Returns whether a changed file may still be being saved, and so should be left alone."""


class _NeedsLocks(Exception):
    def __init__(self, paths: set[str]) -> None:
        self.paths = paths


@contextmanager
def lock_and_sync(
    ref: Ref,
    paths: Iterable[str],
    source: Source = Source.SCAN,
    *,
    wait_for: WaitCondition | None = None,
    checkpoint: Checkpoint = never_stop,
) -> Iterator[dict[str, PathState]]:
    """Lock the paths, record any outside edits of them, and yield their states. On exit, write the pending files.

    A moved file can make it lock more paths than were asked for; the states include those. A changed file for which
    `wait_for` returns True is neither recorded nor written. On a branch, this locks the whole branch.
    """
    require_scanned(ref.store)
    wanted = set(paths)
    if ref.branch:
        with lock_branch(ref.branch):
            yield load_states(ref, wanted)
        return
    while True:
        with lock_paths(Path(ref.store.lock_folder), wanted):
            try:
                states = _record_outside_edits(ref, wanted, source, wait_for)
            except _NeedsLocks as more:
                wanted |= more.paths
                continue
            try:
                yield states
            except PastviewError:
                write_pending(ref.store, states.values())
                raise
            write_pending(ref.store, states.values(), checkpoint)
            return


@contextmanager
def lock_branch(branch: Branch) -> Iterator[None]:
    """Lock a branch, which has no files and so needs only one lock. It is reentrant. Take it before any path lock."""
    with locked(LockSpace.BRANCH, branch.id):
        branch.refresh_from_db()
        if branch.deleted_at:
            raise Conflict("The branch {name} was deleted.", name=branch.name)
        yield


def _record_outside_edits(
    ref: Ref, locked: set[str], source: Source, wait_for: WaitCondition | None
) -> dict[str, PathState]:
    """Record the outside edits of the locked paths and return their states, or raise `_NeedsLocks` for more paths."""

    def require_locks(paths: Iterable[str]) -> None:
        if lacking := set(paths) - locked:
            raise _NeedsLocks(lacking)

    location, open_swaps, rows = queries.location_swaps_and_rows(ref.store, locked)
    set_location(ref.store, location)
    require_root(ref.store)
    # A write to a displaced file is older than the file that is at its path now, so it is recorded first.
    if open_swaps:
        # A memory is usually still at the path from which its file was displaced.
        owners = {swap.old_revision.memory_id for swap in open_swaps if swap.old_revision}
        moved = owners - {head.memory_id for head in rows.heads.values()}
        require_locks(head.path for head in current_heads(ref, moved).values())
        interrupted = [swap for swap in open_swaps if swap.done_at is None]
        for swap in interrupted:
            swaps.recover(ref.store, swap)
        had_late_writes = swaps.drain(ref, [swap for swap in open_swaps if swap.done_at is not None], source)
        if interrupted or had_late_writes:
            rows = queries.path_rows(ref, locked)

    states = load_states(ref, locked, rows)
    require_locks(paths_to_clear(ref.store, states.values()))
    for state in states.values():
        if wait_for and state.changed and wait_for(state):
            state.obstacle, state.quiet = Conflict("{path} is being saved.", path=state.path), True
    if appended_late := [state for state in states.values() if state.lagging and state.only_appended]:
        for state in appended_late:
            assert state.tracked.revision is not None
            [head] = current_heads(ref, [state.tracked.revision.memory_id]).values()
            require_locks([head.path])
            ingest.ingest_late_append(ref, state, head, source)
        reload_ledger(ref, states)

    if any(state.changed for state in states.values()):
        origins = find_origins(ref.store, states)
        require_locks(origin.path for origin in origins.values())
        require_locks(possible_destinations(ref.store, states, origins))
        # If the root went away while the files were read, their absence means nothing.
        require_root(ref.store)
        ingest.ingest_changes(ref, states, origins, source)
        reload_ledger(ref, states)
    return states
