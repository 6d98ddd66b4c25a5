"""Turns the edits that someone made in an exported folder into a proposal."""

import re
from dataclasses import dataclass
from pathlib import Path

from memory.access import audit
from memory.access.models import AuditEntry
from memory.access.roles import Caller
from memory.branches.exchange import propose_branch
from memory.branches.lifecycle import create_branch, delete_branch
from memory.core.errors import InvalidInput, PastviewError
from memory.disk.directory import Directory
from memory.disk.walk import walk
from memory.ledger.batch import check_reason, write_batch
from memory.ledger.models import Store
from memory.ledger.read.views import ViewRequest, open_view
from memory.ledger.write.requests import ChangeRequest
from memory.merging.models import Proposal
from memory.text.encoding import printable, sha256
from memory.text.format.memory_file import parse_file


@dataclass(frozen=True)
class Export:
    version: int
    prefix: str = ""


def find_export(store: Store, folder: Path) -> Export | None:
    """Find the export that a folder came from in the audit log, by the folder's path or by the version in its name."""
    entries = AuditEntry.objects.filter(chain=store.id, action=audit.Action.EXPORT).order_by("-sequence")
    named = re.fullmatch(rf"{re.escape(store.name)}-([0-9]{{1,18}})", folder.resolve().name)
    by_name = [{"exported_version": int(named[1])}] if named else []
    for wanted in [{"directory": printable(str(folder.resolve()))}, *by_name]:
        if facts := entries.filter(detail__facts__contains=wanted).values_list("detail__facts", flat=True).first():
            return Export(facts["exported_version"], facts["prefix"])
    return None


def edits_in(store: Store, folder: Path, export: Export, *, by: Caller) -> list[ChangeRequest]:
    """Return how a folder differs from its export. A missing file whose text is at a new path counts as renamed."""
    if not folder.is_dir():
        raise InvalidInput(f"{folder} is not a directory.")
    directory = Directory(folder, store.directory.selection, store.skip_repositories)
    listing = walk(directory)
    if listing.skipped:
        raise InvalidInput("{} can't be read: {}".format(*min(listing.skipped.items())))
    with open_view(store.main, by, ViewRequest(export.version, include_legacy=True)) as view:
        exported = dict(view.memories(prefix=export.prefix).values_list("path", "sha256"))
    gone = {
        path: digest for path, digest in exported.items() if path not in listing.stamps and not directory.refusal(path)
    }
    by_digest, changes = {digest: path for path, digest in gone.items()}, []
    for path in sorted(listing.stamps):
        file = directory.read(path)
        if not file or file.sha256 == exported.get(path):
            continue
        digest = sha256(text := parse_file(file.data).text)
        if path not in exported and (former := by_digest.pop(digest, None)):
            del gone[former]
            changes.append(ChangeRequest("rename", former, to=path))
        elif digest != exported.get(path):
            changes.append(ChangeRequest("put", path, text))
    return [*changes, *(ChangeRequest("delete", path) for path in sorted(gone))]


def propose_edits(
    store: Store, changes: list[ChangeRequest], version: int, *, by: Caller, name: str, message: str
) -> Proposal:
    """Write the changes to a new branch that forks at `version`, and propose it. On an error, delete the branch."""
    check_reason(message)
    on_branch = store.ref(create_branch(store, name, ViewRequest(version), by=by))
    try:
        write_batch(on_branch, changes, by=by, message=message)
        return propose_branch(on_branch, by=by, message=message)
    except PastviewError:
        delete_branch(on_branch, by=by)
        raise
