"""Switching a store between inline and observe. Only the files' form changes, and no past view."""

import os
from dataclasses import dataclass

from django.db import transaction

from memory.access import audit
from memory.access.roles import PASTVIEW, Caller, Permission
from memory.core.errors import InvalidInput
from memory.ledger.models import Mode, Store, TrackedFile
from memory.ledger.progress import Progress, Work, no_progress, published
from memory.ledger.worktree.root import require_root
from memory.ledger.worktree.scan import rewrite_files, scan
from memory.stores.upgrade import upgrade_legacy
from memory.text.format.history_block import Op, is_markdown


@dataclass(frozen=True)
class SwitchPlan:
    mode: Mode
    rewrites: int = 0
    """Files that gain or lose their history block."""
    removals: int = 0
    """Files that are marked deleted, and leave the directory."""
    upgrades: int = 0
    """Legacy files, which get a version."""

    @property
    def summary(self) -> str:
        if self.mode == Mode.INLINE:
            return f"Files that get a history block: {self.rewrites:,}."
        return (
            f"Files that lose their history block: {self.rewrites:,}. Files marked deleted, which are removed: "
            f"{self.removals:,}. Legacy files that get a version: {self.upgrades:,}."
        )


def plan_switch(store: Store, mode: Mode, *, by: Caller) -> SwitchPlan:
    by.require_whole_store(Permission.MANAGE)
    if mode == store.mode and not store.switching:
        return SwitchPlan(mode)
    scan(store)
    rows = TrackedFile.objects.filter(store=store).exclude(sha256="")
    described = rows.values_list("path", "block_version", "revision__op", "revision__legacy")
    by_path = {path: row for path, *row in described if not store.directory.refusal(path)}
    if mode == Mode.INLINE:
        return SwitchPlan(mode, rewrites=sum(map(is_markdown, by_path)))
    files = by_path.values()
    return SwitchPlan(
        mode,
        rewrites=sum(block is not None and op != Op.DELETE for block, op, _ in files),
        removals=sum(op == Op.DELETE for _, op, _ in files),
        upgrades=sum(bool(legacy) for *_, legacy in files),
    )


def switch_mode(store: Store, mode: Mode, *, by: Caller, progress: Progress = no_progress) -> None:
    by.require_whole_store(Permission.MANAGE)
    require_root(store)
    if mode != store.mode:
        if not os.access(store.root, os.W_OK):
            raise InvalidInput("{root} is not writable, and a switch of mode rewrites its files.", root=store.root)
        with transaction.atomic():
            store.mode, store.switching, store.has_been_inline = mode, True, True
            store.save(update_fields=["mode", "switching", "has_been_inline"])
            audit.note(audit.Action.STORE_MODE, by, store.id, mode=mode)
    finish_switch(store, progress, by=by)


def finish_switch(store: Store, progress: Progress = no_progress, *, by: Caller = PASTVIEW) -> None:
    """Safe to repeat, so a watcher that finds a switch interrupted goes on with it."""
    if store.switching:
        mode = store.mode
        if mode == Mode.OBSERVE:
            upgrade_legacy(store, by=by)
        with published(store, Work.REWRITE, progress) as report:
            rewrite_files(store, TrackedFile.objects.filter(store=store).values_list("path", flat=True), report)
        Store.objects.filter(id=store.id, mode=mode).update(switching=False)
        store.switching = False
