"""Finds what redacting one version of a memory erases, and erases what proposals, tasks and messages keep of it."""

from collections.abc import Collection

from django.db import transaction
from django.db.models import Q

from memory.access.roles import Caller, Permission
from memory.core.errors import NotFound, StillCurrent
from memory.core.messages import Message
from memory.forgetting.elsewhere import RemainingCopy
from memory.forgetting.sessions import erase_revealing_evidence
from memory.forgetting.whole_memories import Quotes, erase_messages
from memory.ledger.models import Alert, Derivation, Erasure, Provenance, Revision, Store
from memory.ledger.read.content import iter_texts
from memory.ledger.read.spelling import Speller
from memory.ledger.refs import revisions_of
from memory.ledger.worktree.path_state import current_heads
from memory.merging.models import Decider, ProposedChange, State
from memory.tasks.models import TaskStep, TaskWrite
from memory.text import versions
from memory.text.format.history_block import Op
from memory.text.paths import check_path
from memory.text.phrases.redaction import FORGOTTEN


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
    rows = others.exclude(id__in=erased).order_by("data_version").values_list("path", "data_version")
    return [
        RemainingCopy(path, Message("The version of {time} has the same text.", time=versions.to_iso(version)))
        for path, version in rows
    ]


@transaction.atomic
def erase_version_records(store: Store, revision: Revision, ids: Collection[int]) -> None:
    """Erase the rows that copy or quote the revisions `ids`. Call it while their text can still be read."""
    history = Revision.objects.filter(memory=revision.memory_id)
    revisions, text, kept_lines = history.filter(id__in=ids), None, set[bytes]()
    for each, each_text in iter_texts(history.order_by("branch_id", "-data_version").iterator()):
        if each.id not in ids:
            kept_lines.update((each_text or b"").splitlines())
        elif each_text is not None:
            text = each_text
    written_at, paths = revisions.values("data_version"), revisions.values("path")
    of_memory = Q(memory=revision.memory_id) | Q(memory=None, path__in=paths)
    proposed = ProposedChange.objects.filter(of_memory, proposal__store=store)
    changes = proposed.filter(Q(proposal__data_version__in=written_at) | (Q(text=text) if text else Q()))
    steps = TaskStep.objects.filter(task__store=store)
    writers = steps.filter(Q(data_version__in=written_at) | Q(proposal_id__in=changes.values("proposal")))
    task_writes = TaskWrite.objects.filter(of_memory, task__in=writers.values("task")).exclude(text=None)
    writes = task_writes.filter(Q(step__in=writers) | (Q(text=text) if text else Q()))

    lost = b"\n".join(line for line in (text or b"").splitlines() if line not in kept_lines)
    quotes = Quotes(set(), [lost], store.encodings, [b"\n".join(kept_lines)])
    # The change that replaced the version may say what it removed.
    around = history.filter(Q(id__in=ids) | Q(data_version__in=revisions.values("valid_until")))
    erase_messages(store, around, writes, changes, quotes)
    erase_revealing_evidence(store, revisions, changes, [lost], Q(revision__in=ids))
    about = Q(memory=revision.memory_id) | Q(other_memory=revision.memory_id) | Q(revisions__in=around)
    for key, reason in Alert.items.filter(about, store=store).exclude(reason="").values_list("id", "reason"):
        if quotes.may_be_in(reason):
            Alert.items.filter(id=key).update(reason=FORGOTTEN)
    Provenance.objects.filter(revision__in=ids).delete()
    writes.update(text=b"", op="delete", origin={})
    proposed.filter(head__in=ids, decided_by=Decider.MODEL).update(reason=FORGOTTEN)
    changes.update(base=None, text=None, origin={}, reason="", erased=True)
    if text:
        # An open proposal that started from this version keeps its own text, and a person has to merge it.
        proposed.filter(base=text, proposal__state=State.OPEN).update(base=None)
        proposed.filter(base=text).update(base=None, text=None, erased=True)
