"""Checks a store's directory against the ledger. The checks lock the paths, and change nothing."""

import time
from collections.abc import Iterator
from pathlib import Path

from memory.core.errors import Damaged
from memory.disk.locks import lock_paths
from memory.disk.walk import walk
from memory.ledger import coverage
from memory.ledger.models import OPEN, Revision, Store, Swap, TrackedFile
from memory.ledger.progress import Progress, in_chunks
from memory.ledger.worktree.path_state import PathState, load_states
from memory.stores.verify.ledger_checks import Damage
from memory.text.encoding import printable, sha256
from memory.text.format.file_history import file_versions
from memory.text.format.history_block import NewerFormat, Op

_FILES_AT_ONCE = 200
# How long a running watcher gets to record a change before that counts as a finding.
_WATCHER_SECONDS = 3


def check_files(store: Store, *, deep: bool, progress: Progress) -> list[Damage]:
    """Return the damage to the files. If `deep`, also read unchanged files and check their history blocks."""
    rows = TrackedFile.objects.filter(store=store)
    stamps = dict(rows.values_list("path", "stamp"))
    listing = walk(store.directory, known=stamps)
    live = Revision.objects.filter(branch_id=store.main_branch_id, path_until=OPEN).exclude(op=Op.DELETE)
    paths = {*stamps, *listing.stamps, *live.values_list("path", flat=True)}
    if not deep:
        current = rows.filter(pending=False, revision__valid_until=OPEN).values_list("path", flat=True)
        paths -= {path for path in current if path in stamps and stamps[path] == listing.stamps.get(path)}
    findings = list(_examine(store, sorted(paths), deep, progress))
    if findings and coverage.running_period(store):
        time.sleep(_WATCHER_SECONDS)
        again = _examine(store, sorted({finding.path for finding in findings}), deep, progress)
        findings = [finding for finding in again if not _just_changed(store, finding.path)]
    named = set(Swap.objects.filter(store=store).values_list("name", flat=True))
    return findings + [
        Damage("temporary", printable(path), "No write is under way that this temporary file belongs to.")
        for path in listing.temporaries
        if Path(path).stem not in named and store.directory.status(path)
    ]


def _just_changed(store: Store, path: str) -> bool:
    status = store.directory.status(path)
    return status is not None and time.time() - status.st_ctime < _WATCHER_SECONDS / 2


def _examine(store: Store, paths: list[str], deep: bool, progress: Progress) -> Iterator[Damage]:
    for chunk in in_chunks(paths, _FILES_AT_ONCE, progress):
        with lock_paths(Path(store.lock_folder), chunk):
            faults = [(path, _fault(store, state, deep)) for path, state in load_states(store.main, chunk).items()]
        yield from (Damage("file", path, fault) for path, fault in faults if fault)


def _fault(store: Store, state: PathState, deep: bool) -> str | None:
    head = state.head
    if state.obstacle:
        # A file that was never recorded is listed in the store's status, and does not count as damage.
        return state.obstacle.detail if state.had_file and not state.quiet else None
    if state.changed:
        change = "is missing" if state.file is None else "has changed" if state.had_file else "is new"
        return f"The file {change}, and that is not recorded yet."
    if state.tracked.pending:
        return f"A write is pending: {state.tracked.delay or 'it was interrupted'}."
    if state.file is None:
        return "The memory is live, but has no file." if head and not head.deleted else None
    if head is None or state.lagging:
        return "The file stands for an older version than the head."
    return _block_fault(store, state, head) if deep else None


def _block_fault(store: Store, state: PathState, head: Revision) -> str | None:
    try:
        file = state.parsed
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
