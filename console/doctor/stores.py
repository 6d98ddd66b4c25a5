"""Checks a store's directory, locks, watcher and webhooks."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import psutil
from django.conf import settings

from console.doctor.findings import Finding, fault, ok, warning
from memory.access.roles import PASTVIEW
from memory.disk.locks import lacks_flock
from memory.ledger.models import Store
from memory.ledger.read.views import open_view
from memory.ledger.worktree.root import root_fault
from memory.stores.sharing import SHARED, is_shared
from memory.stores.status import store_status

_MIN_FREE_BYTES = 500_000_000
_NETWORK_TYPES = ("nfs", "cifs", "smb", "ceph", "9p", "virtiofs", "fuse.")


def check_space(subject: str, folder: Path) -> Iterator[Finding]:
    if (free := shutil.disk_usage(folder).free) < _MIN_FREE_BYTES:
        yield warning(subject, f"The volume of {folder} has only {free // 10**6} MB left. Free some space.")


def check_flock(subject: str, folder: Path, advice: str) -> Iterator[Finding]:
    """Check that the volume of `folder`, which need not exist yet, supports `flock`."""
    if lacks_flock(next(filter(os.path.isdir, [folder, *folder.parents]))):
        yield warning(subject, f"The volume of {folder} does not support flock, which keeps writers apart. {advice}")


def check_store(store: Store) -> list[Finding]:
    subject = f"store {store.name}"
    return list(_findings(store, subject)) or [ok(subject, f"{store.root} ({store.mode} mode)")]


def _findings(store: Store, subject: str) -> Iterator[Finding]:
    root, locks, command = Path(store.root), Path(store.lock_folder), f"pastview store set {store.name}"
    if not os.access(locks, os.W_OK | os.X_OK):
        yield fault(
            subject,
            f"This user can't write to its lock folder, {locks}. All servers must share that. "
            f"With them stopped, move it: {command} --lock-folder DIR",
        )
    yield from check_flock(subject, locks, f"With the servers stopped, move it: {command} --lock-folder DIR")
    if cause := root_fault(store):
        yield fault(subject, f"{cause} Mount it, or if it has moved: {command} --root DIR")
        return
    if not os.access(root, os.R_OK | os.X_OK):
        yield fault(subject, f"This user can't read {root}.")
        return
    if not os.access(root, os.W_OK):
        yield (fault if store.inline else warning)(
            subject, f"This user can't write to {root}, so its files can't be updated."
        )
    if is_shared(store):
        yield warning(subject, SHARED)
    yield from check_space(subject, root)
    if _volume_type(root).startswith(_NETWORK_TYPES) and not settings.WATCH_BY_POLLING:
        yield warning(subject, "On this volume, other machines' edits send no events. Set PASTVIEW_WATCH=poll.")
    if store.first_scan_version is None:
        yield warning(subject, "Its first scan has not finished.")
        return
    yield from _check_status(store, subject)


def _check_status(store: Store, subject: str) -> Iterator[Finding]:
    with open_view(store.main, PASTVIEW) as view:
        status = store_status(view)
    if status.watcher == "stopped":
        yield warning(subject, "Nothing watches it, so the history of this period may miss outside edits.")
    if status.watcher == "polling" and not settings.WATCH_BY_POLLING:
        yield warning(subject, "It is polled. If you did not intend that, raise fs.inotify.max_user_watches.")
    if status.write_protection != "leases":
        yield warning(subject, "Pastview can't tell when a program has a file open. Run it as the files' owner.")
    problems = [problem for problem in status.problems if problem.kind != "shared"]
    for problem in problems[:1]:
        yield warning(subject, f"Files with a problem: {len(problems):,}. {problem.path}: {problem.detail}")
    for webhook in store.webhooks.exclude(error=""):
        yield warning(subject, f"The webhook to {webhook.host} fails. {webhook.error}")


def _volume_type(folder: Path) -> str:
    above = [volume for volume in psutil.disk_partitions(all=True) if folder.is_relative_to(volume.mountpoint)]
    return max(above, key=lambda volume: len(volume.mountpoint)).fstype if above else ""
