"""Checks of the directory against the ledger. They take the paths' locks, and change nothing."""

import time
from collections.abc import Iterator
from pathlib import Path

from memory.core.errors import Damaged
from memory.disk.locks import lock_paths
from memory.disk.walk import walk
from memory.ledger import coverage
from memory.ledger.models import OPEN, Revision, Store, Swap, TrackedFile
from memory.ledger.progress import Progress
from memory.ledger.worktree.path_state import PathState, load_states
from memory.stores.verify.findings import Damage
from memory.text.encoding import printable, sha256
from memory.text.format.file_history import file_versions
from memory.text.format.history_block import NewerFormat, Op

_FILES_AT_ONCE = 200
# How long a running watcher gets to record a change before that counts as a finding.
_WATCHER_SECONDS = 3


def check_files(store: Store, *, deep: bool, progress: Progress) -> list[Damage]:
    """Quick skips the files whose stamps are unchanged; deep reads all, and replays their blocks."""
    rows = TrackedFile.objects.filter(store=store)
    stamps = dict(rows.values_list("path", "stamp"))
    listing = walk(store.directory, known=stamps)
    live = Revision.objects.filter(branch_id=store.main_branch_id, path_until=OPEN).exclude(op=Op.DELETE)
    paths = {*stamps, *listing.stamps, *live.values_list("path", flat=True)}
    if not deep:
        current = rows.filter(pending=False, revision__valid_until=OPEN).values_list("path", flat=True)
        paths -= {path for path in current if path in stamps and stamps[path] == listing.stamps.get(path)}
    found = list(_examine(store, sorted(paths), deep, progress))
    if found and coverage.running_period(store):
        time.sleep(_WATCHER_SECONDS)
        again = _examine(store, sorted({finding.path for finding in found}), deep, progress)
        found = [finding for finding in again if not _just_changed(store, finding.path)]
    named = set(Swap.objects.filter(store=store).values_list("name", flat=True))
    return found + [
        Damage("temporary", printable(path), "No write is under way that this temporary file belongs to.")
        for path in listing.temporaries
        if Path(path).stem not in named and store.directory.status(path)
    ]


def _just_changed(store: Store, path: str) -> bool:
    status = store.directory.status(path)
    return status is not None and time.time() - status.st_ctime < _WATCHER_SECONDS / 2


def _examine(store: Store, paths: list[str], deep: bool, progress: Progress) -> Iterator[Damage]:
    for start in range(0, len(paths), _FILES_AT_ONCE):
        chunk = paths[start : start + _FILES_AT_ONCE]
        with lock_paths(Path(store.lock_folder), chunk):
            faults = [(path, _fault(store, slot, deep)) for path, slot in load_states(store.main, chunk).items()]
        yield from (Damage("file", path, fault) for path, fault in faults if fault)
        progress(start + len(chunk), len(paths))


def _fault(store: Store, slot: PathState, deep: bool) -> str | None:
    head = slot.head
    if slot.obstacle:
        # What never was a memory is one of the store's problems, but no damage.
        return slot.obstacle.detail if slot.had_file and not slot.quiet else None
    if slot.changed:
        change = "is missing" if slot.file is None else "has changed" if slot.had_file else "is new"
        return f"The file {change}, and that is not recorded yet."
    if slot.tracked.pending:
        return f"A write is pending: {slot.tracked.delay or 'it was interrupted'}."
    if slot.file is None:
        return "The memory is live, but has no file." if head and not head.deleted else None
    if head is None or slot.lagging:
        return "The file stands for an older version than the head."
    return _block_fault(store, slot, head) if deep else None


def _block_fault(store: Store, slot: PathState, head: Revision) -> str | None:
    try:
        file = slot.parsed
        if sha256(file.text) != head.sha256:
            return "The file's text is not the head's."
        if store.inline and file.block and file.block.memory_id == head.memory.uid and not head.problem:
            chain = Revision.objects.filter(branch_id=head.branch_id, memory=head.memory_id)
            hashes = dict(chain.filter(data_version__in=file.block.versions).values_list("data_version", "sha256"))
            for past in file_versions(file):
                if hashes.get(past.data_version) not in (None, sha256(past.text)):
                    return f"Version {past.data_version} in the file's block is not the ledger's."
    except (Damaged, NewerFormat) as error:
        return f"The file's history can't be rebuilt. {error}"
    return None
