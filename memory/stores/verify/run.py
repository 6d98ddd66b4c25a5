"""Verifies a whole store, and optionally repairs it."""

from dataclasses import dataclass
from pathlib import Path

from memory.access import audit
from memory.access.roles import Caller, Permission
from memory.ledger.models import Store
from memory.ledger.progress import Progress, Work, no_progress, published
from memory.ledger.read.views import snapshot
from memory.ledger.stores import require_scanned
from memory.ledger.worktree.root import root_fault
from memory.ledger.worktree.scan import scan
from memory.stores.verify import ledger_checks, repairs
from memory.stores.verify.file_checks import check_files
from memory.stores.verify.ledger_checks import Damage


@dataclass(frozen=True)
class Report:
    findings: list[Damage]
    """The damage that remains."""
    repaired: list[Damage]


def verify(
    store: Store, *, by: Caller, deep: bool = False, repair: bool = False, progress: Progress = no_progress
) -> Report:
    """Check the store for damage. Without `repair`, this changes nothing."""
    by.require_whole_store(Permission.MANAGE)
    require_scanned(store)
    with published(store, Work.VERIFY, progress) as report:
        findings = _examine(store, deep, report)
    if not (repair and findings):
        return Report(findings, [])
    paths = sorted({finding.path for finding in findings if finding.path})
    audit.note(audit.Action.STORE_REPAIR, by, store.id, paths=paths)
    _repair(store, findings)
    with published(store, Work.VERIFY, progress) as report:
        remaining = _examine(store, deep, report)
    still = {(finding.kind, finding.path) for finding in remaining}
    return Report(remaining, [finding for finding in findings if (finding.kind, finding.path) not in still])


def _examine(store: Store, deep: bool, progress: Progress) -> list[Damage]:
    with snapshot():
        findings = [
            *ledger_checks.check_structure(store),
            *ledger_checks.check_texts(store, deep=deep, progress=progress),
            *ledger_checks.check_audit(store, deep=deep),
        ]
    if fault := _directory_fault(store):
        return [*findings, Damage("root", "", fault)]
    return findings + check_files(store, deep=deep, progress=progress)


def _directory_fault(store: Store) -> str | None:
    """Return why the store's files can't be checked, or None if they can."""
    if not Path(store.lock_folder).is_dir():
        return f"The lock folder {store.lock_folder} is missing. Name one with `pastview store set --lock-folder`."
    return root_fault(store)


def _repair(store: Store, findings: list[Damage]) -> None:
    if not Path(store.lock_folder).is_dir():
        return
    repairs.repair_texts(store, {finding.revision.memory_id for finding in findings if finding.revision})
    if root_fault(store) is None:
        temporaries = [finding.path for finding in findings if finding.kind == "temporary"]
        repairs.remove_unfinished_temporaries(store, temporaries)
        repairs.repair_files(store, [finding.path for finding in findings if finding.kind == "file"])
        scan(store)
