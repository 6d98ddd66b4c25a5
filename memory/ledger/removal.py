"""Removing a store: its directory is left with the texts alone, and its ledger is dropped."""

import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from django.db import transaction

from memory.access import audit
from memory.access.advisory import LockSpace, lock_until_commit
from memory.access.roles import Caller, Permission, Source
from memory.access.tokens import withdraw_access
from memory.disk.directory import Directory
from memory.errors import Conflict, PastviewError
from memory.ledger.mirror.root import root_fault
from memory.ledger.mirror.swaps import GRACE_WITHOUT_LEASES_MS
from memory.ledger.models import Mode, Revision, Store, Swap, TrackedFile
from memory.ledger.scan import Progress, no_progress, rewrite_files, scan, sync_paths, unfinished_paths
from memory.text.block import NewerFormat
from memory.text.memory_file import parse_file
from memory.text.paths import Selection

_DRAIN_SECONDS = GRACE_WITHOUT_LEASES_MS / 1000 + 5


@dataclass(frozen=True)
class RemovalPlan:
    revisions: int
    stripped: list[str]
    """Files that lose a block which Pastview wrote."""
    removed: list[str]
    """Files that Pastview had marked deleted."""


def plan_removal(store: Store, *, by: Caller, keep_files: bool = False) -> RemovalPlan:
    by.require_whole_store(Permission.MANAGE)
    plan = RemovalPlan(Revision.objects.filter(line__store=store).count(), [], [])
    if keep_files or store.first_scan_version is None:
        return plan
    if fault := root_fault(store):
        raise Conflict(f"{fault} To remove the store all the same, pass --keep-files.")
    scan(store)
    # Another program's block is not Pastview's to strip, so each file is looked at.
    for path in TrackedFile.objects.filter(store=store).order_by("path").values_list("path", flat=True):
        with suppress(PastviewError, NewerFormat):
            file = store.directory.read(path)
            if file and (block := parse_file(file.data).block) and block.memory_id:
                (plan.removed if block.deleted else plan.stripped).append(path)
    return plan


def remove_store(store: Store, *, by: Caller, keep_files: bool = False, progress: Progress = no_progress) -> None:
    """If a file can't be cleaned, this raises Conflict and keeps the store, now observed."""
    by.require_whole_store(Permission.MANAGE)
    if not keep_files and store.first_scan_version is not None:
        _clean_directory(store, by, progress)
    with transaction.atomic():
        lock_until_commit(LockSpace.WORD_INDEX, store.id)
        # With the row locked, nothing can add rows that refer to it while they are collected.
        Store.objects.select_for_update().get(id=store.id)
        audit.note(audit.Action.STORE_REMOVE, by, store.id, name=store.name)
        withdraw_access(store.id)
        Store.objects.filter(id=store.id).delete()
    with suppress(OSError):
        for lock in Path(store.lock_folder).glob("*.lock"):
            lock.unlink()
        Path(store.lock_folder).rmdir()


def _clean_directory(store: Store, by: Caller, progress: Progress) -> None:
    scan(store)
    if store.inline:
        with transaction.atomic():
            Store.objects.filter(id=store.id).update(mode=Mode.OBSERVE)
            audit.note(audit.Action.STORE_MODE, by, store.id, mode=Mode.OBSERVE)
    plan = plan_removal(store, by=by)
    # Files that were excluded after they got a block are cleaned too.
    store.directory = Directory(Path(store.root), Selection(["*"], []), skip_repositories=False)
    rewrite_files(store, [*plan.stripped, *plan.removed], progress)
    deadline = time.monotonic() + _DRAIN_SECONDS
    while Swap.objects.filter(store=store).exists() and time.monotonic() < deadline:
        time.sleep(0.25)
        sync_paths(store, unfinished_paths(store), Source.SCAN)
    if stuck := sorted(unfinished_paths(store)):
        delay = TrackedFile.objects.filter(store=store, path=stuck[0]).values_list("delay", flat=True).first()
        raise Conflict(
            f"The store is kept, because {stuck[0]} can't be cleaned: {delay or 'another program has it open'}. "
            f"Files in that state: {len(stuck):,}. Try again, or pass --keep-files."
        )
