"""Removes a store: strips Pastview's history blocks from its files, and deletes its ledger."""

import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from django.db import transaction

from memory.access import audit
from memory.access.roles import Caller, Permission
from memory.access.tokens import withdraw_access
from memory.core.errors import Conflict, PastviewError
from memory.db.locks import LockSpace, lock_until_commit
from memory.disk.directory import Directory
from memory.ledger.batch import write_batch
from memory.ledger.models import OPEN, Hold, Mode, Revision, Store, TrackedFile
from memory.ledger.progress import Progress
from memory.ledger.read.content import text_of
from memory.ledger.read.views import head_of
from memory.ledger.worktree.root import root_fault
from memory.ledger.worktree.scan import drain, rewrite_files, scan, unfinished_paths
from memory.ledger.worktree.swaps import GRACE_WITHOUT_LEASES_MS
from memory.ledger.write.requests import ChangeRequest
from memory.operations.base import Execution, Operation, Plan
from memory.text.format.history_block import NewerFormat, Op
from memory.text.format.memory_file import parse_file
from memory.text.paths import PathSelection

_DRAIN_SECONDS = GRACE_WITHOUT_LEASES_MS / 1000 + 5


@dataclass(frozen=True)
class RemovalPlan(Plan):
    revisions: int
    stripped: list[str]
    """The files that lose a history block which Pastview wrote."""
    removed: list[str]
    """The files that are marked deleted, and so are removed from the directory."""
    revived: list[str]
    """The files that were edited while marked deleted. They stay, because that text would have no other copy."""
    kept_directory: str = ""
    """The directory that is deleted with all its files, because the server created it for this store."""

    def identity(self) -> object:
        return [self.revisions, self.stripped, self.removed, self.revived, self.kept_directory]


@dataclass(frozen=True)
class RemoveStore(Operation[RemovalPlan]):
    """Remove a store. If a file can't be cleaned, raise Conflict and keep the store, now in observe mode."""

    store: Store
    keep_files: bool = False

    permission = Permission.MANAGE
    whole_store = True
    needs_reason = False

    def plan(self, by: Caller) -> RemovalPlan:
        return _plan(self.store, keep_files=self.keep_files)

    def apply(self, execution: Execution[RemovalPlan]) -> RemovalPlan:
        store, plan = self.store, execution.checked_plan()
        scanned = store.first_scan_version is not None
        skips_cleaning = self.keep_files or store.root_is_kept
        if scanned and not skips_cleaning and (store.has_been_inline or unfinished_paths(store)):
            _clean_directory(store, plan, execution.by, execution.progress)
        with transaction.atomic():
            lock_until_commit(LockSpace.FINDINGS, store.id)
            lock_until_commit(LockSpace.WORD_INDEX, store.id)
            # Lock the store's row, so that nothing adds rows that refer to it while Django collects them to delete.
            Store.objects.select_for_update().get(id=store.id)
            audit.note(audit.Action.STORE_REMOVE, execution.by, store.id, name=store.name)
            withdraw_access(store.id)
            Store.objects.filter(id=store.id).delete()
        with suppress(OSError):
            for lock in Path(store.lock_folder).glob("*.lock"):
                lock.unlink()
            Path(store.lock_folder).rmdir()
        if plan.kept_directory and Path(plan.kept_directory).exists():
            try:
                shutil.rmtree(plan.kept_directory)
            except OSError as error:
                raise Conflict(
                    f"The store is removed, but {store.root} remains: {error}. Delete it by hand."
                ) from error
        return plan


def _plan(store: Store, *, keep_files: bool = False) -> RemovalPlan:
    if Hold.objects.filter(store=store).exists():
        raise Conflict(f"The store {store.name} has a legal hold. Release it first.")
    deletes_directory = store.root_is_kept and not keep_files
    cleans_files = (
        not (keep_files or deletes_directory) and store.has_been_inline and store.first_scan_version is not None
    )
    if cleans_files:
        if fault := root_fault(store):
            raise Conflict(f"{fault} To remove the store all the same, pass --keep-files.")
        # Scan before counting, or the revisions that the scan records would outdate this very preview.
        scan(store)
    plan = RemovalPlan(Revision.objects.filter(branch__store=store).count(), [], [], [], head=head_of(store.main))
    if not cleans_files:
        return replace(plan, kept_directory=store.root if deletes_directory else "")
    # Read each file, because a block that another program wrote must not be stripped.
    for tracked in TrackedFile.objects.filter(store=store).select_related("revision").order_by("path"):
        try:
            file = store.directory.read(tracked.path)
            block = parse_file(file.data).block if file else None
        except (PastviewError, NewerFormat) as error:
            if tracked.block_version is None:
                continue
            raise Conflict(f"{tracked.path} can't be cleaned. {error} Fix that, or pass --keep-files.") from error
        if block and block.memory_id and tracked.revision:
            deleted = plan.revived if _edited_while_deleted(tracked.revision) else plan.removed
            (deleted if tracked.revision.deleted else plan.stripped).append(tracked.path)
    return plan


def _edited_while_deleted(revision: Revision) -> bool:
    live = Revision.objects.filter(branch_id=revision.branch_id, memory=revision.memory_id).exclude(op=Op.DELETE)
    last_live = live.order_by("data_version").last() if revision.deleted else None
    return last_live is not None and last_live.sha256 != revision.sha256


def _clean_directory(store: Store, plan: RemovalPlan, by: Caller, progress: Progress) -> None:
    """Switch to observe mode, and rewrite the files without history blocks. Raise Conflict if that fails."""
    if store.inline:
        with transaction.atomic():
            Store.objects.filter(id=store.id).update(mode=Mode.OBSERVE)
            audit.note(audit.Action.STORE_MODE, by, store.id, mode=Mode.OBSERVE)
        # Plan again, to include the blocks that were written before the mode changed.
        plan = _plan(store)
    # Files that were excluded after they got a block are cleaned too.
    store.directory = Directory(Path(store.root), PathSelection(["*"], []), skip_repositories=False)
    heads = Revision.objects.filter(branch_id=store.main_branch_id, path__in=plan.revived, path_until=OPEN)
    kept = [ChangeRequest("put", head.path, text_of(head)) for head in heads]
    write_batch(store.main, kept, by=by, message="Keep what was written to deleted files")
    rewrite_files(store, [*plan.stripped, *plan.removed], progress)
    if stuck := sorted(drain(store, _DRAIN_SECONDS)):
        delay = TrackedFile.objects.filter(store=store, path=stuck[0]).values_list("delay", flat=True).first()
        raise Conflict(
            f"The store is kept, because {stuck[0]} can't be cleaned: {delay or 'another program has it open'}. "
            f"Files in that state: {len(stuck):,}. Try again, or pass --keep-files."
        )
