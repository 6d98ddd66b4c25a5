"""Applies a plan to forget. Every step is safe to repeat, so running it again finishes an interrupted one."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from memory.access import audit
from memory.access.models import AuditDetail
from memory.access.roles import Caller, Permission
from memory.core.errors import Conflict
from memory.db.locks import LockSpace, locked
from memory.db.retention import declarations, erase_derived_data
from memory.disk.leftovers import remove_empty_folders
from memory.forgetting.audit_entries import entries_containing
from memory.forgetting.elsewhere import with_files_left
from memory.forgetting.models import ForgetReceipt, ForgottenText
from memory.forgetting.plan import ForgetPlan, ForgetRequest, plan_forgetting
from memory.forgetting.records import NewPaths, redact_records
from memory.forgetting.synced_copies import note_proposed_texts, note_revisions
from memory.forgetting.version_records import VersionRecords
from memory.forgetting.whole_memories import erase_records
from memory.ledger.models import OPEN, CarriedHistory, Erasure, Ref, Revision, Store, Swap
from memory.ledger.read.content import readable_texts
from memory.ledger.read.views import head_of
from memory.ledger.worktree.lock import lock_and_sync
from memory.ledger.worktree.path_state import PathState, current_heads, reload_ledger
from memory.ledger.worktree.queries import mark_pending
from memory.ledger.worktree.root import require_root
from memory.ledger.worktree.scan import drain, rewrite_files
from memory.ledger.write.alert_closing import close_finished_alerts
from memory.ledger.write.commit import CommitMetadata, commit_batch
from memory.ledger.write.erase import erase
from memory.ledger.write.provenance import Origin
from memory.ledger.write.staging import StagedRevision
from memory.operations.base import Execution, Operation
from memory.releases.replay.scratch_store import remove_abandoned

_MEMORIES_AT_ONCE, _DRAIN_SECONDS = 500, 5


def receipts_of(revisions: Collection[Revision]) -> dict[int, ForgetReceipt]:
    """Return the receipt of the forgetting that erased each revision, by revision id, where it is known."""
    ids = [revision.id for revision in revisions if revision.erasure == Erasure.FORGOTTEN]
    rows = ForgottenText.objects.filter(revision__in=ids).select_related("receipt").order_by("-id")
    return {row.revision_id: row.receipt for row in rows if row.revision_id}


def list_receipts(store: Store, *, by: Caller) -> QuerySet[ForgetReceipt]:
    by.require_whole_store(Permission.FORGET)
    return ForgetReceipt.objects.filter(store=store).order_by("-id")


@dataclass(frozen=True)
class Forget(Operation[ForgetPlan]):
    store: Store
    request: ForgetRequest

    permission = Permission.FORGET
    whole_store = True

    def plan(self, by: Caller) -> ForgetPlan:
        return plan_forgetting(self.store, self.request, by=by)

    def apply(self, execution: Execution[ForgetPlan]) -> ForgetPlan:
        store, by = self.store, execution.by
        require_root(store)
        # Wait for replays and releases, which keep traces and texts in memory and could write them back.
        with (
            locked(LockSpace.FORGETTING, store.id),
            locked(LockSpace.RUN, store.id),
            locked(LockSpace.RELEASES, store.id),
        ):
            remove_abandoned()
            plan = execution.checked_plan()
            if plan.held:
                raise Conflict("{path} is under a hold, so nothing was forgotten.", path=plan.held[0])
            if not plan.found:
                # An interrupted forgetting may have erased everything but the index.
                erase_derived_data(store)
                return plan
            reason = plan.redaction.without(execution.reason) if plan.redaction else execution.reason
            counts = {"memories": len(plan.memories), "revisions": plan.revisions, "by_phrase": bool(plan.redaction)}
            version = self.request.revision
            facts = {"path": version.path, "redacted_version": version.data_version} if version else {}
            with transaction.atomic():
                receipt = ForgetReceipt.objects.create(
                    store=store, actor=by.actor.name, actor_kind=by.actor.kind, reason=reason, **counts
                )
                audit.note(audit.Action.FORGET, by, store.id, receipt=receipt.id, message=reason, **counts, **facts)
            metadata = CommitMetadata(audit.Action.REDACT, by.actor, by.source, reason, {"receipt": receipt.id})
            left = _Forgetting(receipt, plan, metadata, by).run()
            close_finished_alerts(store)
        plan = replace(plan, elsewhere=with_files_left(store, plan.elsewhere, left))
        receipt.finished_at, receipt.files_left = timezone.now(), len(plan.files_left)
        receipt.save(update_fields=["finished_at", "files_left"])
        return replace(plan, receipt=receipt, head=head_of(store.main))


class _Forgetting:
    def __init__(self, receipt: ForgetReceipt, plan: ForgetPlan, metadata: CommitMetadata, by: Caller) -> None:
        self._store, self._plan, self._metadata, self._redaction = receipt.store, plan, metadata, plan.redaction
        self._receipt, self._by = receipt, by
        self._new_paths = NewPaths(self._store, self._redaction) if self._redaction else None
        self._whole = [key for key, memory in plan.memories.items() if memory.whole]
        self._touched: set[str] = set()

    def run(self) -> set[str]:
        """Erase everything in the plan. Return the paths whose files are still to be rewritten or drained."""
        store = self._store
        if self._plan.request.paths:
            # This comes first, since it needs the texts to tell which messages quote them.
            erase_records(store, self._whole, self._plan.request.paths)
        if revision := self._plan.request.revision:
            VersionRecords(store, revision, self._plan.memories[revision.memory_id].revisions).erase()
        former_paths = Revision.objects.filter(memory__in=self._whole).values_list("path", flat=True)
        for app in declarations():
            app.on_forget(store, self._whole, {*self._plan.request.paths, *former_paths})
        CarriedHistory.objects.filter(pk__in=self._plan.carried).delete()
        # Branches come before main, since they need main's texts to redact those that they inherit.
        for branch in store.branches.order_by("-id"):
            memories = iter(self._plan.memories)
            while chunk := list(islice(memories, _MEMORIES_AT_ONCE)):
                self._forget_on(store.ref(branch), chunk)
        if self._redaction and self._new_paths:
            with transaction.atomic():
                note_proposed_texts(self._receipt, self._redaction)
                redact_records(store, self._redaction, self._new_paths)
                entries = entries_containing(store, self._redaction, by=self._by)
                AuditDetail.objects.filter(pk__in=entries.erasable).delete()
            # The files are rewritten after that, since history blocks also have former paths and other programs' keys.
            rewrite_files(store, self._touched)
        erase_derived_data(store)
        return self._drain()

    def _forget_on(self, ref: Ref, memories: list[int]) -> None:
        if ref.branch and ref.branch.deleted_at:
            with transaction.atomic():
                self._erase(ref, memories)
            return None
        paths: set[str] = set()
        while True:
            with lock_and_sync(ref, paths) as states:
                heads = list(current_heads(ref, memories).values())
                paths |= {path for head in heads for path in (head.path, self._path_for(head))}
                if paths <= states.keys():
                    return self._replace_heads(ref, heads, states)

    def _path_for(self, head: Revision) -> str:
        return self._new_paths.of(head.path) if self._new_paths and head.path_until == OPEN else head.path

    def _replace_heads(self, ref: Ref, heads: list[Revision], states: dict[str, PathState]) -> None:
        texts = readable_texts(heads)
        replacements = (self._replacement(head, texts.get(head.id)) for head in heads)
        staged = [revision for revision in replacements if revision and revision.alters_something]
        with commit_batch(ref, staged, self._metadata) if staged else transaction.atomic():
            self._erase(ref, [head.memory_id for head in heads])
            changed = {path for revision in staged for path in revision.paths}
            due = {path for path, state in states.items() if (state.had_file or path in changed) and not state.obstacle}
            mark_pending(ref, due)
        reload_ledger(ref, states)
        self._touched |= set() if ref.branch else due

    def _replacement(self, head: Revision, text: bytes | None) -> StagedRevision | None:
        """Stage the revision that replaces a head: an empty delete if all its text goes, or else its redacted text."""
        memory = self._plan.memories[head.memory_id]
        if memory.whole or (self._plan.request.revision and head.id in memory.revisions):
            return StagedRevision(head, None if head.size else b"", self._path_for(head), b"", deleted=True)
        if text is None or self._redaction is None:
            return None
        redacted, origin = self._redaction.without(text), Origin(redacts=head.id)
        return StagedRevision(head, text, self._path_for(head), redacted, head.deleted, origin=origin)

    def _erase(self, ref: Ref, memories: list[int]) -> None:
        revisions = Revision.objects.filter(branch_id=ref.branch_id, memory__in=memories)
        ids = set(revisions.filter(memory__in=self._whole).exclude(op="delete", size=0).values_list("id", flat=True))
        planned = [key for memory in memories for key in self._plan.memories[memory].revisions]
        ids.update(revisions.filter(id__in=planned).values_list("id", flat=True))
        if self._redaction:
            later = readable_texts(revisions.filter(id__gt=self._plan.last_revision))
            ids.update(key for key, text in later.items() if self._redaction.is_in(text))
        if self._plan.request.revision:
            # The memory's other erased revisions have nothing to do with this version.
            revisions = revisions.filter(id__in=ids)
        note_revisions(self._receipt, revisions, ids, self._redaction, whole=self._whole)
        erase(ref, ids, Erasure.FORGOTTEN)

    def _drain(self) -> set[str]:
        """Wait for the displaced files, which still have the old texts, to be removed. Return the unfinished paths."""
        store = self._store
        swaps = Swap.objects.filter(store=store, old_revision__memory__in=self._plan.memories)
        left = drain(store, _DRAIN_SECONDS, {*self._touched, *swaps.values_list("path", flat=True)})
        if self._redaction:
            remove_empty_folders(Path(store.root), self._redaction.is_in)
        return left
