"""Reports lines that were written again after they were rolled back, reverted, restored away or rejected."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby

from django.db.models import Exists, OuterRef

from memory.access.audit import Action
from memory.core.messages import Message
from memory.db import bulk
from memory.findings.changes import Change, main_revisions
from memory.findings.keys import erased_keys, key_of, rows_with, save_keys
from memory.findings.models import KeyKind, MemoryKey, RejectedKey
from memory.findings.registry import Check, Hit, Reads, register
from memory.ledger.models import Alert, FindingKind, Store
from memory.merging.models import Cause, Proposal, State
from memory.text import versions
from memory.text.checks.resurrected import statements
from memory.text.encoding import decode

_UNDOING = (Action.ROLLBACK, Action.REVERT, Action.RESTORE)
_WRITING = (Action.WRITE, Action.OUTSIDE_EDIT, Action.MERGE)


@register
class Resurrected(Check):
    """A hit's `reference` is the version that undid the line, or the id of the proposal that was rejected."""

    name = "resurrected"
    kinds = (FindingKind.RESURRECTED,)
    reads = Reads.ADDED_LINES

    def index(self, store: Store, heads: Sequence[Change]) -> Iterable[int]:
        undoing = (change for change in heads if change.revision.batch.action in _UNDOING)
        for version, changes in groupby(undoing, lambda change: change.revision.data_version):
            _index_undoing(store, version, [change for change in changes if change.previous_text is not None])
        _index_rejections(store)
        return ()

    def find(self, store: Store, changes: Sequence[Change]) -> Iterable[Hit]:
        any_undone = MemoryKey.objects.filter(store=store, kind=KeyKind.UNDONE).exists()
        if not (any_undone or RejectedKey.objects.filter(store=store).exists()):
            return
        written = [
            (change, line, statement, key_of(store, statement))
            for change in changes
            if change.revision.batch.action in _WRITING and change.added
            for line, statement in statements(change.text, sentences=True)
            if line in change.added
        ]
        keys, removals = {key for *_, key in written}, defaultdict(list)
        for key, version in rows_with(KeyKind.UNDONE, keys).values_list("key", "revision__valid_until"):
            removals[key].append((version, "undone", version))
        for rejection in RejectedKey.objects.filter(key__in=keys):
            removals[rejection.key].append((rejection.rejected_at, "rejected", rejection.proposal_id))
        reported = set()
        for change, line, statement, key in written:
            batch = change.revision.batch
            # A reviewer may reject a proposal for one of its lines, and approve the others in a second one.
            rules = ("undone",) if batch.approved_by else ("undone", "rejected")
            earlier = [removal for removal in removals[key] if removal[0] < batch.data_version and removal[1] in rules]
            if earlier and (change, line) not in reported:
                reported.add((change, line))
                _, rule, reference = max(earlier)
                yield Hit(change, FindingKind.RESURRECTED, line, rule, key=statement, reference=reference)

    def describe(self, finding: Alert) -> str:
        if finding.rule == "rejected":
            return Message("This line was in a proposal that was rejected, and it has been written again.")
        return Message("This line was rolled back, and it has been written again.")

    def drop_erased(self, store: Store) -> None:
        erased_keys(store, KeyKind.UNDONE).delete()


def _keys_in(store: Store, text: str) -> set[int]:
    return {key_of(store, statement) for _, statement in statements(text)}


def _index_undoing(store: Store, version: int, changes: list[Change]) -> None:
    """Save the keys of the statements that a batch removed, and delete the keys of those that it brought back."""
    replaced = main_revisions(store).filter(memory__in=[change.memory_id for change in changes], valid_until=version)
    previous = {revision.memory_id: revision for revision in replaced if not revision.deleted}
    removed, returned = [], set()
    for change in changes:
        before = _keys_in(store, change.previous_text or "") if change.memory_id in previous else set()
        after = set() if change.revision.deleted else _keys_in(store, change.text)
        removed += [(previous[change.memory_id], key) for key in before - after]
        returned |= after - before
    save_keys(store, KeyKind.UNDONE, removed)
    rows_with(KeyKind.UNDONE, returned).filter(revision__valid_until__lte=version).delete()


def _index_rejections(store: Store) -> None:
    """Save the statements that each newly rejected proposal would have added to main."""
    rejected = Proposal.objects.filter(store=store, state=State.REJECTED, target=store.main_branch_id)
    indexed = RejectedKey.objects.filter(proposal_id=OuterRef("id"), key=0)
    for proposal in rejected.filter(~Exists(indexed)).exclude(cause=Cause.SYNC).exclude(source__managed=True):
        before, after = set[int](), set[int]()
        for base, text in proposal.changes.values_list("base", "text").iterator(50):
            before |= _keys_in(store, decode(bytes(base or b""), store.encodings).text)
            after |= _keys_in(store, decode(bytes(text or b""), store.encodings).text)
        rejected_at = versions.from_time(proposal.decided_at or proposal.created_at)
        keys = {0} | (after - before)
        bulk.insert([RejectedKey(store=store, proposal_id=proposal.id, key=k, rejected_at=rejected_at) for k in keys])
