"""Prunes history: drops old texts but keeps their revisions, so that reading a pruned version reports it as pruned."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum
from functools import reduce
from itertools import groupby, islice
from operator import attrgetter, itemgetter, or_
from typing import NamedTuple

from django.db import transaction
from django.db.models import Q, QuerySet
from django.db.models.functions import Coalesce, Length

from memory.access import audit
from memory.access.roles import Caller, Permission
from memory.core.errors import InvalidInput
from memory.db.retention import declarations, erase_derived_data
from memory.history.blame import keep_line_authors
from memory.history.holds import held_memories
from memory.ledger.models import OPEN, Branch, Erasure, Ref, Revision, Store
from memory.ledger.progress import Work, published
from memory.ledger.read.views import head_of, snapshot
from memory.ledger.stores import require_scanned
from memory.ledger.worktree.lock import lock_and_sync
from memory.ledger.worktree.path_state import PathState, current_heads, reload_ledger
from memory.ledger.worktree.queries import mark_pending
from memory.ledger.write.erase import erase
from memory.operations.base import Execution, Operation, Plan
from memory.text import versions
from memory.text.format.history_block import Op

_MEMORIES_AT_ONCE = 200


class Thinning(StrEnum):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"


_PERIOD_FORMATS = {Thinning.DAY: "%Y-%j", Thinning.WEEK: "%G-%V", Thinning.MONTH: "%Y-%m"}


@dataclass(frozen=True)
class Retention:
    """The rules for what pruning keeps. A text is dropped only if none of the given rules keeps it."""

    older_than_days: int | None = None
    """Keep every text that was current within this many days. The evidence of sessions expires by this rule alone."""
    keep: int | None = None
    """Keep this many of each memory's newest versions."""
    thin: Thinning | None = None
    """Keep the text that was current at the end of each day, week or month."""


@dataclass(frozen=True)
class PrunePlan(Plan):
    revisions: dict[tuple[int, int], list[int]]
    """The ids of the revisions whose texts are dropped, newest first, by branch id and memory id."""
    count: int
    """How many texts are dropped."""
    stored_bytes: int
    spared: int
    """The number of texts that the rules would drop, but that something still needs."""
    newest_version: int | None
    evidence: int
    """How many prompts and tool calls of sessions lose their content."""
    evidence_before: datetime | None

    @property
    def erases_something(self) -> bool:
        return bool(self.count or self.evidence)

    def identity(self) -> object:
        return [list(self.revisions.values()), self.evidence]


class _Row(NamedTuple):
    id: int
    branch_id: int
    memory_id: int
    data_version: int
    valid_until: int
    op: str
    sha256: str
    erasure: str
    stored_bytes: int


@dataclass(frozen=True)
class Prune(Operation[PrunePlan]):
    """Drop the texts that `retention` does not keep. If it is interrupted, it can be run again."""

    store: Store
    retention: Retention
    keeps_evidence: bool = False
    """Leave the evidence of sessions alone, as a retention policy does, which has its own rule for that."""

    permission = Permission.MANAGE
    whole_store = True
    applies_earlier_plans = True

    def plan(self, by: Caller) -> PrunePlan:
        return _plan(self.store, self.retention, self.keeps_evidence)

    def apply(self, execution: Execution[PrunePlan]) -> PrunePlan:
        plan, done, count = execution.checked_plan(), 0, 0
        with published(self.store, Work.PRUNE, execution.progress) as report:
            report(done, len(plan.revisions))
            for branch_id, keys in groupby(plan.revisions, itemgetter(0)):
                ref = self.store.ref(Branch.objects.get(id=branch_id))
                while chunk := list(islice(keys, _MEMORIES_AT_ONCE)):
                    count += self._prune(ref, {key[1]: plan.revisions[key] for key in chunk}, execution)
                    report(done := done + len(chunk), len(plan.revisions))
        evidence, rules = 0, vars(self.retention)
        if before := plan.evidence_before:
            evidence = prune_evidence(self.store, before, by=execution.by, reason=execution.reason, rules=rules)
        erase_derived_data(self.store)
        return replace(plan, count=count, evidence=evidence)

    def _prune(self, ref: Ref, by_memory: dict[int, list[int]], execution: Execution[PrunePlan]) -> int:
        """Drop the texts of some memories in one transaction, and return how many were dropped."""
        revisions = Revision.objects.filter(id__in=[key for ids in by_memory.values() for key in ids])
        with _lock_memories(ref, by_memory.keys()) as states:
            with transaction.atomic():
                erased = prune_unneeded(ref, revisions)
                facts = {"message": execution.reason, "rules": vars(self.retention), "revisions": erased}
                audit.note(audit.Action.PRUNE, execution.by, self.store.id, **facts)
                if self.store.inline:
                    mark_pending(ref, [path for path, state in states.items() if state.had_file and not state.quiet])
            reload_ledger(ref, states)
        return len(erased)


@transaction.atomic
def prune_evidence(store: Store, before: datetime, *, by: Caller, reason: str, rules: Mapping[str, object]) -> int:
    """Erase the evidence of sessions from before a time, and return the count. `rules` go into the audit entry."""
    count = sum(app.prune_evidence(store, before) for app in declarations())
    audit.note(audit.Action.TASK_PRUNE, by, store.id, message=reason, rules=rules, evidence=count)
    return count


@contextmanager
def _lock_memories(ref: Ref, memory_ids: Collection[int]) -> Iterator[dict[str, PathState]]:
    """Lock the memories' paths and yield their states. If a memory moves before it is locked, follow it."""
    if ref.branch and ref.branch.deleted_at:
        # Nobody writes to a deleted branch, so it needs no lock.
        yield {}
        return
    paths: set[str] = set()
    while True:
        with lock_and_sync(ref, paths) as states:
            paths |= {head.path for head in current_heads(ref, memory_ids).values()}
            if paths <= states.keys():
                yield states
                return


def _plan(store: Store, retention: Retention, keeps_evidence: bool) -> PrunePlan:
    require_scanned(store)
    _check(retention)
    size = Coalesce(Length("payload__reverse_diff"), 0) + Coalesce(Length("payload__full_text"), 0)
    revisions = Revision.objects.filter(branch__store=store)
    rows = (
        revisions.annotate(stored_bytes=size)
        .order_by("memory_id", "branch_id", "-data_version")
        .values_list(*_Row._fields)
    )
    chain_of = attrgetter("branch_id", "memory_id")
    with snapshot():
        deleted = set(store.branches.exclude(deleted_at=None).values_list("id", flat=True))
        past = revisions.filter(~Q(valid_until=OPEN) | Q(branch__in=deleted))
        referred = set(_referred_to(store, past).values_list("id", flat=True))
        dropped, spared = list[_Row](), 0
        for _, of_memory in groupby(map(_Row._make, rows.iterator(2000)), attrgetter("memory_id")):
            history = list(of_memory)
            expired = [
                row
                for branch_id, chain in groupby(history, attrgetter("branch_id"))
                for row in (chain if branch_id in deleted else _expired(list(chain), retention))
                if not row.erasure
            ]
            unneeded = [row for row in expired if row.id not in referred]
            spared += len(expired) - len(unneeded)
            dropped += _without_texts_that_stay(unneeded, history, deleted)
        head = head_of(store.main)
        keeps_evidence = keeps_evidence or retention.older_than_days is None
        before = None if keeps_evidence else versions.to_time(max(0, _cutoff(retention)))
        evidence = sum(app.count_evidence(store, before) for app in declarations()) if before else 0
    dropped.sort(key=chain_of)
    return PrunePlan(
        head=head,
        revisions={key: [row.id for row in rows] for key, rows in groupby(dropped, chain_of)},
        count=len(dropped),
        stored_bytes=sum(row.stored_bytes for row in dropped),
        spared=spared,
        newest_version=max((row.data_version for row in dropped), default=None),
        evidence=evidence,
        evidence_before=before if evidence else None,
    )


def most_pruned(plan: PrunePlan, limit: int) -> list[tuple[Revision, int]]:
    """Return the memories that lose the most texts, each as the newest revision that it loses and their number."""
    chains = sorted(plan.revisions.values(), key=len, reverse=True)[:limit]
    newest = Revision.objects.select_related("branch").in_bulk([ids[0] for ids in chains])
    return sorted(((newest[ids[0]], len(ids)) for ids in chains), key=lambda row: (-row[1], row[0].path))


def _check(retention: Retention) -> None:
    if retention == Retention():
        raise InvalidInput("Say what to keep: an age in days, a number of versions, or a period to thin to.")
    if (retention.older_than_days or 0) < 0 or (retention.keep is not None and retention.keep < 1):
        raise InvalidInput("The age must not be negative, and at least one version must be kept.")


def _cutoff(retention: Retention) -> int:
    return OPEN if retention.older_than_days is None else versions.now() - retention.older_than_days * versions.DAY_MS


def _expired(newest_first: list[_Row], retention: Retention) -> Iterator[_Row]:
    """Yield those of one memory's revisions that no retention rule keeps."""
    cutoff = _cutoff(retention)
    # The last live text is always kept, like the head, because restoring a deleted memory needs it.
    last_live = next((row for row in newest_first if row.op != Op.DELETE), None)
    for row in newest_first[retention.keep or 1 :]:
        if row is not last_live and not row.erasure and row.valid_until <= cutoff:
            period = _PERIOD_FORMATS[retention.thin] if retention.thin else ""
            if len({versions.to_time(end).strftime(period) for end in (row.data_version, row.valid_until)}) == 1:
                yield row


def _without_texts_that_stay(unneeded: list[_Row], history: list[_Row], deleted_branches: set[int]) -> list[_Row]:
    """Leave out the revisions whose text another revision of the memory keeps, as after a rename or a restore.

    Pruning those would not remove the text, and would only make their versions unreadable.
    """
    gone = {row.id for row in unneeded}
    staying = {
        row.sha256 for row in history if not (row.id in gone or row.erasure or row.branch_id in deleted_branches)
    }
    return [row for row in unneeded if row.branch_id in deleted_branches or row.sha256 not in staying]


def _referred_to(store: Store, revisions: QuerySet[Revision]) -> QuerySet[Revision]:
    """Return those of the revisions that are under a legal hold, or that some app has declared that it keeps."""
    kept = (app.keeps(store) for app in declarations())
    return revisions.filter(reduce(or_, kept, Q(memory__in=held_memories(store))))


def prune_unneeded(ref: Ref, revisions: QuerySet[Revision]) -> list[int]:
    """Drop the texts of those revisions that nothing needs any more, and return their ids."""
    dropped = revisions.filter(erasure=Erasure.KEPT).exclude(id__in=_referred_to(ref.store, revisions))
    ids = set(dropped.values_list("id", flat=True))
    keep_line_authors(ref.store, ids)
    return erase(ref, ids, Erasure.PRUNED)
