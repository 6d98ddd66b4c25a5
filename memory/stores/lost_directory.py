"""The two things that an owner can do about a missing directory: write it again, or confirm the loss."""

from dataclasses import dataclass, replace
from pathlib import Path

from django.db import transaction

from memory.access import audit
from memory.access.roles import Caller, Permission, Source
from memory.core.errors import Conflict
from memory.ledger.models import Store, TrackedFile
from memory.ledger.progress import Work, in_chunks, published
from memory.ledger.read.views import head_of
from memory.ledger.stores import make_directory, require_scanned
from memory.ledger.worktree.root import adopt_root, missing_paths, root_fault
from memory.ledger.worktree.scan import PATHS_AT_ONCE, scan, sync_paths, unfinished_paths
from memory.operations.base import Execution, Operation
from memory.stores.upgrade import PathsPlan


@dataclass(frozen=True)
class _MissingFilesOperation(Operation[PathsPlan]):
    store: Store

    permission = Permission.MANAGE
    whole_store = True
    needs_reason = False

    def plan(self, by: Caller) -> PathsPlan:
        return PathsPlan(missing_paths(self.store), head=head_of(self.store.main))


class RewriteDirectory(_MissingFilesOperation):
    """Write each missing file from the ledger. This creates no version, and leaves existing files alone."""

    def apply(self, execution: Execution[PathsPlan]) -> PathsPlan:
        store = self.store
        require_scanned(store)
        plan = execution.checked_plan()
        make_directory(Path(store.root))
        # Adopt the root and reset its tracked files in one transaction, or a watcher would record deletes.
        with transaction.atomic():
            for chunk in in_chunks(plan.paths, PATHS_AT_ONCE):
                rows = TrackedFile.objects.filter(store=store, path__in=chunk)
                rows.update(sha256="", size=0, inode="", stamp="", block_version=None, pending=True)
            adopt_root(store)
            audit.note(audit.Action.STORE_REWRITE, execution.by, store.id, files=len(plan.paths))
        with published(store, Work.REWRITE, execution.progress) as report:
            sync_paths(store, unfinished_paths(store), Source.SCAN, report)
        return replace(plan, head=head_of(store.main))


class ConfirmLoss(_MissingFilesOperation):
    """Accept the directory as it is now, and record the missing files as deleted."""

    def apply(self, execution: Execution[PathsPlan]) -> PathsPlan:
        store = self.store
        if root_fault(store) is None:
            raise Conflict("The directory is in place, so there is nothing to confirm.")
        plan = execution.checked_plan()
        make_directory(Path(store.root))
        with transaction.atomic():
            adopt_root(store)
            audit.note(audit.Action.STORE_CONFIRM_LOSS, execution.by, store.id, files=len(plan.paths))
        scan(store)
        return replace(plan, head=head_of(store.main))
