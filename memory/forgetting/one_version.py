"""Finds the revisions that redacting one version of a memory erases, and those with the same text that stay."""

from collections.abc import Collection
from contextlib import suppress

from memory.access.roles import Caller, Permission
from memory.core.errors import NotFound, PastviewError, StillCurrent
from memory.core.messages import Message
from memory.forgetting.elsewhere import RemainingCopy
from memory.ledger.models import OPEN, CarriedHistory, Derivation, Erasure, Revision, Store
from memory.ledger.read.spelling import Speller
from memory.ledger.refs import revisions_of
from memory.ledger.worktree.path_state import current_heads
from memory.text import versions
from memory.text.encoding import sha256
from memory.text.format.file_history import file_versions
from memory.text.format.history_block import NewerFormat, Op
from memory.text.format.memory_file import parse_file
from memory.text.paths import check_path


def find_version(store: Store, path: str, data_version: int, *, by: Caller) -> Revision:
    """Return the revision that the batch of `data_version` wrote at `path`, on whichever branch."""
    by.require_whole_store(Permission.FORGET)
    paths = [check_path(path), Speller(store.main, version=data_version).path(path, deleted=True)]
    written = Revision.objects.filter(branch__store=store, path__in=paths, data_version=data_version)
    # A batch can delete one memory at a path and move another there.
    if revision := min(written, key=lambda each: (each.path != path, each.deleted), default=None):
        return revision
    raise NotFound("Version {version} did not change {path}.", version=data_version, path=path)


def revisions_to_redact(store: Store, revision: Revision) -> set[int]:
    """Return the ids of the revisions that store this version's text and are not forgotten yet.

    Those are the revision, its copies on other branches, and the deletes that follow them, since a delete keeps the
    text. Raise StillCurrent if one of them is the current text of a live memory on any branch.
    """
    same_text = Revision.objects.filter(memory=revision.memory_id, sha256=revision.sha256)
    refs = [store.ref(branch) for branch in store.branches.order_by("id")]
    carried = Derivation.objects.filter(kind=Derivation.Kind.CARRIED, revision__in=same_text, source__in=same_text)
    copies = list(carried.values_list("revision", "source"))
    # Each edge leads from a revision to one that must be erased with it.
    edges = [*copies, *((source, copy) for copy, source in copies)]
    for delete in same_text.filter(op=Op.DELETE).select_related("branch"):
        chain = revisions_of(store.ref(delete.branch)).filter(memory=delete.memory_id)
        edges += [
            (key, delete.id) for key in chain.filter(valid_until=delete.data_version).values_list("id", flat=True)
        ]
    ids = {revision.id}
    while reached := {end for start, end in edges if start in ids} - ids:
        ids |= reached
    for ref in refs:
        head = current_heads(ref, [revision.memory_id]).get(revision.memory_id)
        if head and head.id in ids and not head.deleted and not (ref.branch and ref.branch.deleted_at):
            raise StillCurrent(
                "This version is the current text of {path} on {branch}, so it can't be redacted. "
                "Change or delete the memory there first.",
                path=head.path,
                branch=ref.name,
            )
    kept = same_text.filter(id__in=ids).exclude(erasure=Erasure.FORGOTTEN).exclude(op=Op.DELETE, size=0)
    return set(kept.values_list("id", flat=True))


def identical_versions(revision: Revision, erased: Collection[int]) -> list[RemainingCopy]:
    """Return the memory's other versions that have the very same text, as after a rename or a restore."""
    others = Revision.objects.filter(memory=revision.memory_id, sha256=revision.sha256, erasure=Erasure.KEPT)
    copies = []
    for other in others.exclude(id__in=erased).select_related("branch").order_by("data_version"):
        detail = Message("The version of {time} has the same text.", time=versions.to_iso(other.data_version))
        if other.valid_until == OPEN and not (other.deleted or other.branch.deleted_at):
            detail = Message("Its current version on {branch} has the same text.", branch=other.branch.name)
        copies.append(RemainingCopy(other.path, detail))
    return copies


def blocks_with_version(revision: Revision, erased: Collection[int]) -> list[RemainingCopy]:
    """Return the memory's unimported history blocks that have the very same text."""
    detail = Message("A history block that arrived with the file has the same text. Forget it as a phrase.")
    blocks = CarriedHistory.objects.filter(revision__memory=revision.memory_id).exclude(revision__in=erased)
    paths = set()
    for path, file in blocks.values_list("revision__path", "file").iterator(50):
        with suppress(PastviewError, NewerFormat):
            if any(sha256(past.text) == revision.sha256 for past in file_versions(parse_file(bytes(file)))):
                paths.add(path)
    return [RemainingCopy(path, detail) for path in sorted(paths)]
