"""Replaces, creates and removes files without losing a write that another program makes at the same time.

The old file is never overwritten. It is moved aside, and then compared with the text that it should have. Anything
else in it was written during the replacement, and goes to the outbox. Each step can be finished after a crash.
"""

import os
import shutil
import sys
import time
import uuid
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pastview_client.command.sync import system
from pastview_client.command.sync.folder import Unusable, locate, read
from pastview_client.command.sync.listing import cause_of
from pastview_client.command.sync.state import Edit, State, Swap, Tracked

# Where open files can't be detected, a write that has just begun gets this long to finish.
_GRACE_SECONDS = 0.2


def new_id() -> str:
    return uuid.uuid4().hex


class _Files:
    """A swap's target, and its hidden files beside it: the text being written, the finished text, the old file."""

    def __init__(self, root: Path, swap: Swap) -> None:
        self.target = root / swap.path
        self.partial, self.new, self.old = (
            self.target.with_name(f".pastview-{swap.name}.{suffix}") for suffix in ("tmp", "new", "old")
        )


def carry_out(root: Path, state: State, swaps: Sequence[Swap]) -> dict[str, str]:
    """Carry out the swaps, and commit the state. Return the reasons, by path, for those that failed."""
    for swap in swaps:
        state.save(swap)
    state.commit()
    problems = {}
    for swap in swaps:
        try:
            placed = _replace(root, swap)
        except OSError as error:
            problems[swap.path], placed = cause_of(error), _was_placed(_Files(root, swap), swap)
        _record(root, state, swap, placed)
    if swaps and sys.platform not in ("linux", "win32"):
        time.sleep(_GRACE_SECONDS)
    _finish(root, state)
    return problems


def recover(root: Path, state: State) -> None:
    """Finish the swaps that a crash interrupted, and those whose old file was still open."""
    for swap in state.rows(Swap):
        if not swap.done:
            _record(root, state, swap, _was_placed(_Files(root, swap), swap))
    _finish(root, state)


def _replace(root: Path, swap: Swap) -> bool:
    """Put the swap's text in place, and return True. Return False if the file is not as it was expected to be."""
    files, target = _Files(root, swap), locate(root, swap.path)
    if swap.text is not None:
        target.parent.mkdir(parents=True, exist_ok=True)
        with open(files.partial, "wb") as output:
            if swap.expected is not None:
                shutil.copymode(target, files.partial)
            output.write(swap.text)
            output.flush()
            os.fsync(output.fileno())
        files.partial.rename(files.new)
    if read(root, swap.path) != swap.expected:
        return False
    if swap.expected is not None:
        if system.has_writer(target):
            raise Unusable("another program has it open for writing")
        if swap.text is not None and system.exchange(files.new, target):
            files.new.rename(files.old)
            return True
        target.rename(files.old)
    return swap.text is None or system.place_if_free(files.new, target)


def _was_placed(files: _Files, swap: Swap) -> bool:
    """Work out from its hidden files how far an interrupted swap got. Finish it if the old file is already gone."""
    moved_aside = os.path.exists(files.old)
    if not os.path.exists(files.new):
        return moved_aside
    if files.new.stat().st_nlink > 1 and (moved_aside or swap.expected is None):
        return True
    if files.new.read_bytes() != swap.text:
        files.new.rename(files.old)
        return True
    return moved_aside and system.place_if_free(files.new, files.target)


def _record(root: Path, state: State, swap: Swap, placed: bool) -> None:
    """Save the file's base after the swap. The swap takes the old base's ids, for any write to the old file."""
    before = state.file(swap.path)
    if placed and swap.pulled:
        state.set_base(Tracked(swap.path, memory=swap.memory, version=swap.version), swap.text)
    elif not placed and os.path.exists(_Files(root, swap).old):
        # A program created the file anew in the moment in which it was missing.
        state.set_base(Tracked(swap.path, outdated=True), None)
    swap.memory, swap.version, swap.text, swap.done = before.memory, before.version, None, True
    state.save(swap)


def _finish(root: Path, state: State) -> None:
    """Queue what was written to the old files, and remove the hidden files. One that is still open stays for later."""
    if not (swaps := state.rows(Swap)):
        return
    for folder in {(root / swap.path).parent for swap in swaps}:
        with suppress(OSError):
            system.flush_folder(folder)
    closed = [swap for swap in swaps if not (os.path.exists(old := _Files(root, swap).old) and system.has_writer(old))]
    for swap in closed:
        if os.path.exists(old := _Files(root, swap).old) and (text := old.read_bytes()) != swap.expected:
            ids = (swap.memory, swap.version)
            state.save(Edit(new_id(), swap.path, swap.path, swap.expected, text, *ids, old.stat().st_mtime, True))
            swap.expected = text
            state.save(swap)
    state.commit()
    for swap in closed:
        files = _Files(root, swap)
        for hidden in filter(os.path.lexists, (files.partial, files.new, files.old)):
            hidden.unlink()
        with suppress(OSError):
            for folder in files.target.parents[: swap.path.count("/")]:
                folder.rmdir()
        state.remove(swap)
    state.commit()
