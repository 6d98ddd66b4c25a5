"""Creates, changes, renames or deletes one memory, for callers that address memories by id.

Such a write is never merged. It applies to the head as it is under the lock, unless its precondition fails.
"""

from dataclasses import dataclass, replace
from datetime import timedelta

from django.db.models import Q
from django.utils import timezone

from memory.access.roles import Caller, Permission
from memory.core.errors import Conflict, PathTaken, PreconditionFailed
from memory.history.lifetimes import Lifetimes, MemoryId, UnknownMemory, find_head
from memory.ledger.batch import require_free
from memory.ledger.models import Ref, Revision
from memory.ledger.read.revisions import find_at_path
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import ViewRequest, head_of, open_view
from memory.ledger.worktree.path_state import PathState
from memory.ledger.write.idempotency import IdempotencyKey
from memory.ledger.write.requests import ChangeRequest, checked_paths, respelled
from memory.merging.inputs import MergeInput
from memory.merging.llm_merge import MergeResolution
from memory.merging.models import Proposal, ProposedChange, State
from memory.merging.submit import Submission
from memory.merging.three_way import Heads, MergeResult

# A client that syncs a folder through the memory stores API sends a refused write again every few seconds.
_REJECTION_LASTS = timedelta(days=1)


class NotAccepted(Conflict):
    """Nothing was written, because the change waits for review, or a reviewer has just rejected the same change."""

    def __init__(self, proposal: Proposal) -> None:
        self.extra, rejected = {"proposal": proposal.id}, proposal.state == State.REJECTED
        self.code = "rejected_in_review" if rejected else "held_for_review"
        if rejected:
            super().__init__("Nothing was written. A reviewer rejected this change in proposal {id}.", id=proposal.id)
        else:
            super().__init__("Nothing was written yet. The change waits for review as proposal {id}.", id=proposal.id)


@dataclass(frozen=True)
class Edit:
    memory: MemoryId | None
    """None to create a memory, which needs `path` and `text`."""
    path: str | None = None
    """The new path, or None to keep it."""
    text: bytes | None = None
    """The new text, or None to keep it."""
    deletes: bool = False
    expected_sha256: str | None = None
    is_retry: bool = False
    """An earlier attempt may have succeeded, so it is no error if the memory is already created or deleted."""


def apply_edit(ref: Ref, edit: Edit, *, by: Caller) -> Revision:
    """Write the edit, and return the memory's revision after it. Raise `NotAccepted` if it needs a review."""
    by.require(Permission.WRITE)
    head = None
    if edit.memory:
        with open_view(ref, by) as view:
            head = find_head(view, edit.memory, deleted=edit.deletes and edit.is_retry)
        by.require_writable(head.path)
    path = head.path if head and edit.path is None else edit.path or ""
    [request] = respelled([ChangeRequest("put", path, edit.text or b"")], Speller(ref, by.visibility))
    checked_paths([request], by)
    # This input only tells the submission which paths to lock.
    source, memory_id = (head.path, head.memory_id) if head else (request.path, None)
    locks = MergeInput(source, request.path, memory_id, 0, None, None)
    no_key = IdempotencyKey(ref.store, by, None, lambda: None)
    submission = _EditSubmission(ref, by, "", no_key, {locks.path: locks}, edit=edit)
    outcome = submission.run()
    if outcome.proposal and outcome.needs_review:
        raise NotAccepted(outcome.proposal)
    if edit.deletes and head:
        return head
    with open_view(ref, by, ViewRequest(outcome.data_version, include_legacy=True)) as view:
        return find_at_path(view, submission.path)


@dataclass(kw_only=True)
class _EditSubmission(Submission):
    """A submission that builds its one input from the locked head, so that there is never anything to merge."""

    edit: Edit
    path: str = ""
    """The path that the memory has after the write."""

    def _all_inputs(self, states: dict[str, PathState], heads: Heads) -> list[MergeInput]:
        edit, [locks] = self.edit, self.inputs.values()
        if not edit.deletes:
            self.ref.store.require_unarchived()
        head = self._locked_head(heads, locks.memory_id) if locks.memory_id else None
        if head and head.deleted:
            return []
        self.path = head.path if head and edit.path is None else locks.to
        base = heads.text(head) if head else None
        text = None if edit.deletes else base if edit.text is None else edit.text
        at_path = heads.at_path[self.path]
        occupant = at_path if at_path and not at_path.deleted else None
        # Nothing is written if the memory is already as asked, or if an earlier attempt has created it.
        if occupant and heads.text(occupant) == text and (occupant == head if head else edit.is_retry):
            return []
        if head and edit.expected_sha256 not in (None, head.sha256):
            raise PreconditionFailed(
                "{path} has changed: the SHA-256 of its text is now {sha256}.", path=head.path, sha256=head.sha256
            )
        if occupant and occupant != head:
            raise PathTaken("{path} already exists.", path=self.path)
        change = replace(locks, path=head.path if head else self.path, to=self.path, base=base, text=text)
        for path in {change.path, change.to}:
            require_free(ChangeRequest("put", path, edit.text or b""), states)
        return [replace(change, src_version=head_of(self.ref))]

    def _locked_head(self, heads: Heads, memory_id: int) -> Revision:
        """Return the memory's head, which may have been moved, deleted or created again while the write waited."""
        edit, head = self.edit, heads.of_memory.get(memory_id)
        if head is None or not self.by.visibility.allows(head.path):
            raise UnknownMemory
        is_gone = head.deleted and not (edit.deletes and edit.is_retry)
        if is_gone or (edit.memory and edit.memory.lifetime != Lifetimes(self.ref, [memory_id]).of(head)):
            raise UnknownMemory
        self.by.require_writable(head.path)
        return head

    def _save_proposal(
        self, files: list[tuple[MergeResult, MergeResolution]], needs_review: bool, version: int | None
    ) -> Proposal:
        """Return the caller's identical proposal if it is open or was just rejected, or else open a new one."""
        [(result, _)] = files
        rejected = Q(proposal__state=State.REJECTED, proposal__decided_at__gt=timezone.now() - _REJECTION_LASTS)
        same = ProposedChange.objects.filter(
            Q(proposal__state=State.OPEN) | rejected,
            proposal__store=self.ref.store,
            proposal__target=self.ref.branch_id,
            proposal__author_reference=self.by.actor.reference,
            erased=False,
            **{name: getattr(result.proposed, name) for name in ("path", "to", "base", "text")},
        )
        earlier = same.select_related("proposal").defer("base", "text").order_by("-proposal_id").first()
        return earlier.proposal if earlier else super()._save_proposal(files, needs_review, version)
