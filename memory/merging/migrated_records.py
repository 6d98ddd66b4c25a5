"""Refuses stale deletes and renames of records that a release has since copied to a new schema."""

from collections.abc import Iterable

from memory.access.audit import Action
from memory.access.visibility import Visibility
from memory.core.errors import Conflict
from memory.core.messages import Message
from memory.ledger.models import Derivation, RecordEntry, Ref
from memory.ledger.schemas import rules_at
from memory.ledger.worktree.path_state import current_heads
from memory.merging.three_way import MergeResult
from memory.records.record import Record


def require_not_copied(ref: Ref, results: Iterable[MergeResult], visibility: Visibility) -> None:
    """Refuse to delete or move a record whose writer has not seen its copy.

    Readers are served the copy, so the write would succeed and change nothing for them. An edit needs no such check,
    since the schema refuses the original's kind.
    """
    if not ref.store.has_schema or ref.branch:
        return
    removals = {
        result.head.memory_id: result.proposed
        for result in results
        if result.head and not result.is_noop and result.proposed.op != "put"
    }
    copies = Derivation.objects.filter(
        kind=Derivation.Kind.DECLARED,
        source_memory_id__in=removals,
        revision__branch=ref.branch_id,
        revision__batch__action__in=(Action.RELEASE, Action.MIGRATE),
    )
    for original, copy, copied_at in copies.values_list(
        "source_memory_id", "revision__memory", "revision__data_version"
    ):
        head = current_heads(ref, [copy])[copy] if copied_at > removals[original].src_version else None
        # A rollback can turn a copy that was edited into a record of its own.
        if head and not head.deleted and _is_retired(ref, original):
            raise Conflict(
                "A release has copied {path} to {copy} since it was read. Change the copy.",
                path=removals[original].path,
                copy=head.path if visibility.allows(head.path) else Message("another folder"),
            )


def _is_retired(ref: Ref, memory_id: int) -> bool:
    rules, entry = rules_at(ref), RecordEntry.objects.filter(revision=current_heads(ref, [memory_id])[memory_id])
    return rules is not None and any(Record(row.fields).kind in rules.retired for row in entry)
