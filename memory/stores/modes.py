"""Switches a store between inline and observe mode. This changes the files' form, but no past view."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace

from django.db import transaction

from memory.access import audit
from memory.access.roles import PASTVIEW, Caller, Permission
from memory.core.errors import InvalidInput
from memory.ledger.models import Mode, Store, TrackedFile
from memory.ledger.progress import Progress, Work, no_progress, published
from memory.ledger.read.views import head_of
from memory.ledger.worktree.root import require_root
from memory.ledger.worktree.scan import rewrite_files, scan
from memory.operations.base import Execution, Operation, Plan, execute
from memory.stores.upgrade import UpgradeLegacy
from memory.text.format.history_block import Op, is_markdown


@dataclass(frozen=True)
class SwitchPlan(Plan):
    mode: Mode
    rewrites: int = 0
    """The number of files that gain or lose their history block."""
    removed: Sequence[str] = ()
    """The files that are marked deleted, and so are removed from the directory."""
    upgrades: int = 0
    """The number of legacy files that get a version."""

    def identity(self) -> object:
        # Every other file only changes its form. If those counted, each new file would outdate the preview.
        return self.removed

    @property
    def removals(self) -> int:
        return len(self.removed)

    @property
    def summary(self) -> str:
        if self.mode == Mode.INLINE:
            return f"Files that get a history block: {self.rewrites:,}."
        return (
            f"Files that lose their history block: {self.rewrites:,}. Files marked deleted, which are removed: "
            f"{self.removals:,}. Legacy files that get a version: {self.upgrades:,}."
        )


@dataclass(frozen=True)
class SwitchMode(Operation[SwitchPlan]):
    store: Store
    mode: Mode

    permission = Permission.MANAGE
    whole_store = True
    needs_reason = False

    def plan(self, by: Caller) -> SwitchPlan:
        store, mode = self.store, self.mode
        if mode == store.mode and not store.switching:
            return SwitchPlan(mode, head=head_of(store.main))
        scan(store)
        rows = TrackedFile.objects.filter(store=store).exclude(sha256="").order_by("path")
        described = rows.values_list("path", "block_version", "revision__op", "revision__legacy")
        files, head = [row for row in described if not store.directory.refusal(row[0])], head_of(store.main)
        if mode == Mode.INLINE:
            return SwitchPlan(mode, rewrites=sum(is_markdown(path) for path, *_ in files), head=head)
        rewritten = [path for path, block, op, _ in files if block is not None and op != Op.DELETE]
        removed = [path for path, _, op, _ in files if op == Op.DELETE]
        upgraded = [path for path, *_, legacy in files if legacy]
        return SwitchPlan(mode, len(rewritten), removed, len(upgraded), head=head)

    def apply(self, execution: Execution[SwitchPlan]) -> SwitchPlan:
        store = self.store
        require_root(store)
        plan = execution.checked_plan()
        if self.mode != store.mode:
            if not os.access(store.root, os.W_OK):
                raise InvalidInput("{root} is not writable, and a switch of mode rewrites its files.", root=store.root)
            with transaction.atomic():
                store.mode, store.switching, store.has_been_inline = self.mode, True, True
                store.save(update_fields=["mode", "switching", "has_been_inline"])
                audit.note(audit.Action.STORE_MODE, execution.by, store.id, mode=self.mode)
        finish_switch(store, execution.progress, by=execution.by)
        return replace(plan, head=head_of(store.main))


def finish_switch(store: Store, progress: Progress = no_progress, *, by: Caller = PASTVIEW) -> None:
    """Rewrite the files if a switch of mode is unfinished. It is safe to repeat, so the watcher calls it on start."""
    if store.switching:
        mode = store.mode
        if mode == Mode.OBSERVE:
            execute(UpgradeLegacy(store), by=by)
        with published(store, Work.REWRITE, progress) as report:
            rewrite_files(store, TrackedFile.objects.filter(store=store).values_list("path", flat=True), report)
        Store.objects.filter(id=store.id, mode=mode).update(switching=False)
        store.switching = False
