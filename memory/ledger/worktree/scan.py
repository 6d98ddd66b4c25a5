"""Scans a store's directory: finds the files that differ from the ledger, records them, and writes pending files."""

import logging
import time
from collections.abc import Collection, Iterable
from contextlib import suppress

from django.db import InterfaceError, OperationalError, transaction
from django.utils import timezone

from memory.access.roles import Caller, Permission, Source
from memory.core import heap
from memory.core.errors import Damaged, NotFound, PastviewError, Unavailable
from memory.core.messages import Message
from memory.disk.walk import DirectoryListing, stamped_files
from memory.ledger import coverage
from memory.ledger.models import Ref, SkippedFile, Store, Swap, TrackedFile
from memory.ledger.progress import Progress, Work, in_chunks, no_progress, published
from memory.ledger.read.views import head_of
from memory.ledger.stores import require_scanned
from memory.ledger.worktree import queries
from memory.ledger.worktree.lock import WaitCondition, lock_and_sync
from memory.ledger.worktree.queries import mark_pending, save_tracked
from memory.ledger.worktree.renames import likely_origins
from memory.ledger.worktree.root import close_root_alert, require_root
from memory.ledger.worktree.skipped import protected_among, report_skipped
from memory.ledger.worktree.swaps import GRACE_MS
from memory.ledger.worktree.writeback import Checkpoint, never_stop
from memory.ledger.write.alert_closing import close_finished_alerts
from memory.text import versions

logger = logging.getLogger(__name__)

PATHS_AT_ONCE, _STAMPS_AT_ONCE = 2000, 20_000
# Long enough for a writer that truncates, or moves the file aside, a moment before it writes.
SETTLE_SECONDS = 0.25


class Interrupted(Exception):
    """Raised by a checkpoint to end a scan early. The next scan does the rest."""


def request_scan(store: Store, *, by: Caller) -> int:
    """Scan the store for a caller with write permission, and return the head."""
    by.require(Permission.WRITE)
    return scan(store)


def scan(
    store: Store,
    *,
    paths: Collection[str] | None = None,
    progress: Progress = no_progress,
    checkpoint: Checkpoint = never_stop,
) -> int:
    """Record all outside edits, or only those of `paths`, and return the head."""
    started = versions.now()
    suspects = find_suspects(store) if paths is None else set(paths)
    if any(_perhaps_mid_save(store, path) for path in suspects):
        time.sleep(SETTLE_SECONDS)
    if paths is None:
        suspects |= unfinished_paths(store)
    with published(store, Work.SCAN, progress) as report:
        sync_paths(store, suspects, Source.SCAN, report, checkpoint=checkpoint)
    if paths is None:
        close_finished_alerts(store)
    head = head_of(store.main)
    if paths is None and head >= started:
        coverage.note_complete_scan(store, head)
    return head


def _perhaps_mid_save(store: Store, path: str) -> bool:
    """Return whether the file became empty or vanished a moment ago, as it does while an editor saves it."""
    status = store.directory.status(path)
    if status and status.st_size:
        return False
    status = status or store.directory.status(path.rpartition("/")[0])
    return status is not None and time.time() - status.st_ctime < SETTLE_SECONDS


def scan_if_main(ref: Ref, *, paths: Collection[str] | None = None) -> int:
    """Record outside changes to the ref's files and return its head. Only main has files."""
    return head_of(ref) if ref.branch else scan(ref.store, paths=paths)


def find_suspects(store: Store) -> set[str]:
    """Walk the directory, and return the paths that are new, gone, or have other metadata than at the last scan."""
    require_scanned(store)
    require_root(store)
    stamps, listing = _known_stamps(store), DirectoryListing()
    files, many = stamped_files(store.directory, stamps, listing), len(stamps) > _STAMPS_AT_ONCE
    suspects = {path for path, stamp in files if stamps.pop(path, None) != hash(stamp)}
    suspects |= {path for path in stamps if not store.directory.refusal(path)}
    listing.skipped |= _hidden_by_repositories(store, stamps.keys() - suspects)
    if queries.note_scan(store) or listing.skipped:
        with transaction.atomic():
            # This locks the store's row, so that scans which end together do not list the same file twice.
            Store.objects.filter(id=store.id).update(last_scan_at=timezone.now())
            close_root_alert(store)
            reported = set(SkippedFile.objects.filter(store=store).values_list("path", flat=True))
            report_skipped(store, reported - suspects, listing.skipped)
    if many:
        del stamps, files
        heap.malloc_trim()
    return suspects


def _hidden_by_repositories(store: Store, unwatched: set[str]) -> dict[str, str]:
    """Return a message for each protected memory that is no longer watched because its folder got a `.git`."""
    hidden = [path for path in unwatched if not store.directory.selection.refusal(path)] if store.protection else []
    return {
        path: Message("{path} is protected, and is no longer watched: it lies in a nested repository.", path=path)
        for path in protected_among(store, hidden)
    }


def _known_stamps(store: Store) -> dict[str, int]:
    """Return {path: hash of the file's last seen metadata}. Hashes and chunks save memory in a large store."""
    stamps, after = dict[str, int](), ""
    while rows := queries.stamps_after(store, after, _STAMPS_AT_ONCE):
        stamps.update((path, hash(stamp)) for path, stamp in rows)
        if len(rows) < _STAMPS_AT_ONCE:
            break
        after = rows[-1][0]
    return stamps


def pending_paths(store: Store) -> set[str]:
    return set(TrackedFile.objects.filter(store=store, pending=True).values_list("path", flat=True))


def unfinished_paths(store: Store, *, past_grace: bool = False) -> set[str]:
    """Return the paths that have a pending write, or a displaced file that is still watched for late writes.

    With `past_grace`, a displaced file counts only once its grace period is over.
    """
    swaps, now = Swap.objects.filter(store=store), versions.now()
    swaps = swaps.exclude(done_at__range=(now - GRACE_MS, now)) if past_grace else swaps
    return pending_paths(store).union(swaps.values_list("path", flat=True))


def without_own_writes(store: Store, paths: set[str]) -> set[str]:
    """Return the paths without those whose file Pastview has just replaced, and which still has the bytes it wrote.

    This takes no lock. Each path that it leaves out is among `unfinished_paths`, and so is synced within seconds.
    """
    unchanged = set()
    for path, digest in queries.just_written(store, paths, versions.now() - GRACE_MS).items():
        with suppress(PastviewError):
            if (file := store.directory.read(path)) and file.sha256 == digest:
                unchanged.add(path)
    return paths - unchanged


def sync_paths(
    store: Store,
    paths: Iterable[str],
    source: Source,
    progress: Progress = no_progress,
    wait_for: WaitCondition | None = None,
    checkpoint: Checkpoint = never_stop,
) -> None:
    """Record the outside edits of `paths` as one batch (several, for very many), and write their pending files."""
    # Existing files come first, so that a moved file is handled together with its former path.
    inodes = {path: status.st_ino if (status := store.directory.status(path)) else None for path in paths}
    ordered = sorted(inodes, key=lambda path: (inodes[path] is None, path))
    vanished = {path for path in ordered if inodes[path] is None}
    done: set[str] = set()
    for start in range(0, len(ordered), PATHS_AT_ONCE):
        if chunk := [path for path in ordered[start : start + PATHS_AT_ONCE] if path not in done]:
            if start:
                checkpoint()
            # Finding those paths only under the locks would mean locking and reading every file a second time.
            if vanished and len(ordered) > PATHS_AT_ONCE:
                arrived = [inode for path in chunk if (inode := inodes[path]) is not None]
                chunk += sorted(likely_origins(store, arrived) & vanished - done - set(chunk))
            _sync(store, chunk, source, wait_for, checkpoint)
            done.update(chunk)
        progress(min(start + PATHS_AT_ONCE, len(ordered)), len(ordered))


def _sync(
    store: Store, paths: list[str], source: Source, wait_for: WaitCondition | None, checkpoint: Checkpoint
) -> None:
    """Sync the paths. If that fails, split them until the failing file is found, and list that one as skipped."""
    try:
        with lock_and_sync(store.main, paths, source, wait_for=wait_for, checkpoint=checkpoint) as states:
            restamped = []
            for state in states.values():
                if state.file and not state.obstacle and state.tracked.stamp != state.file.trusted_stamp:
                    state.tracked.stamp, state.tracked.inode = state.file.trusted_stamp, str(state.file.status.st_ino)
                    restamped.append(state.tracked)
            save_tracked(restamped)
            reported = [state for state in states.values() if not state.quiet]
            obstacles = {state.path: state.obstacle.detail for state in reported if state.obstacle}
            report_skipped(store, [state.path for state in reported], obstacles)
    except (Interrupted, Unavailable, NotFound, OperationalError, InterfaceError):
        raise
    except Exception as error:
        # Whatever is wrong with one memory must not keep the others from being recorded.
        if len(paths) == 1:
            report_skipped(store, paths, {paths[0]: _why_not_recorded(error)})
        else:
            _sync(store, paths[: len(paths) // 2], source, wait_for, checkpoint)
            _sync(store, paths[len(paths) // 2 :], source, wait_for, checkpoint)


def drain(store: Store, seconds: float, paths: set[str] | None = None) -> set[str]:
    """Sync until no pending write or displaced file is left, or time runs out. Return the unfinished paths."""
    deadline = time.monotonic() + seconds
    while True:
        left = unfinished_paths(store) if paths is None else paths & unfinished_paths(store)
        if not left or time.monotonic() >= deadline:
            return left
        time.sleep(0.25)
        sync_paths(store, left, Source.SCAN)


def _why_not_recorded(error: Exception) -> str:
    if isinstance(error, Damaged):
        return f"{error.detail} `pastview verify --repair` may repair it."
    logger.error("A file could not be recorded", exc_info=error)
    return f"It could not be recorded ({type(error).__name__}). The log has the cause."


def rewrite_files(store: Store, paths: Iterable[str], progress: Progress = no_progress) -> None:
    """Write the files at `paths` again from the ledger, in the form that the store's mode gives them."""
    for chunk in in_chunks(sorted(paths), PATHS_AT_ONCE, progress):
        with lock_and_sync(store.main, chunk) as states:
            due = [state for state in states.values() if state.had_file and not state.quiet]
            mark_pending(store.main, [state.path for state in due])
            for state in due:
                state.tracked.pending = True


def tidy_up(store: Store, checkpoint: Checkpoint = never_stop) -> None:
    """Wait out the grace period and remove the displaced files. A process calls this before it exits."""
    if Swap.objects.filter(store=store).exists():
        time.sleep(GRACE_MS / 1000)
        with suppress(PastviewError, Interrupted):
            sync_paths(store, unfinished_paths(store), Source.SCAN, checkpoint=checkpoint)
