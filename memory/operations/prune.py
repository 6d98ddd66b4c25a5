"""Dropping old texts. The revisions stay, so a pruned version says so and is never taken for its neighbour."""

import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from enum import StrEnum
from functools import reduce
from itertools import groupby, islice
from operator import attrgetter, itemgetter, or_
from typing import NamedTuple

from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce, Length

from memory.access import audit
from memory.access.roles import Caller, Permission
from memory.core.errors import InvalidInput
from memory.history.blame import keep_line_authors
from memory.history.holds import held_memories
from memory.ledger.batch import check_reason
from memory.ledger.models import (
    OPEN,
    Alert,
    Branch,
    Erasure,
    Ref,
    Revision,
    Store,
    Swap,
    Tag,
    TrackedFile,
)
from memory.ledger.progress import Progress, Work, no_progress, published
from memory.ledger.read.views import head_of, snapshot
from memory.ledger.refs import branches_of
from memory.ledger.stores import require_scanned
from memory.ledger.worktree.lock import lock_and_sync
from memory.ledger.worktree.path_state import current_heads, mark_pending, reload_ledger
from memory.ledger.write.erase import erase, history_erased
from memory.text import versions
from memory.text.encoding import sha256
from memory.text.format.history_block import Op

also_spared: list[Callable[[], Exists | Q]] = []
"""Conditions on a revision, from the apps above the ledger."""

_MEMORIES_AT_ONCE = 200


class Thinning(StrEnum):
    DAY = "day"
    WEEK = "week"
    MONTH = "month"


_PERIOD_FORMATS = {Thinning.DAY: "%Y-%j", Thinning.WEEK: "%G-%V", Thinning.MONTH: "%Y-%m"}


@dataclass(frozen=True)
class Retention:
    """A text is dropped only if each rule that is given lets it go."""

    older_than_days: int | None = None
    """Keep every text that still held within this many days."""
    keep: int | None = None
    """Keep this many of each memory's newest."""
    thin: Thinning | None = None
    """Keep what held at the end of each such period."""


@dataclass(frozen=True)
class PrunePlan:
    retention: Retention
    head: int
    revisions: dict[tuple[int, int], list[int]]
    """By line and memory."""
    stored_bytes: int
    spared: int
    """Revisions that the rules would drop, but that something still refers to."""
    newest_version: int | None

    @property
    def count(self) -> int:
        return sum(map(len, self.revisions.values()))

    @property
    def fingerprint(self) -> str:
        return sha256(json.dumps(list(self.revisions.values())).encode())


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


def plan_prune(store: Store, retention: Retention, *, by: Caller) -> PrunePlan:
    by.require_whole_store(Permission.MANAGE)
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
    dropped.sort(key=chain_of)
    return PrunePlan(
        retention=retention,
        head=head,
        revisions={key: [row.id for row in rows] for key, rows in groupby(dropped, chain_of)},
        stored_bytes=sum(row.stored_bytes for row in dropped),
        spared=spared,
        newest_version=max((row.data_version for row in dropped), default=None),
    )


def _check(retention: Retention) -> None:
    if retention == Retention():
        raise InvalidInput("Say what to keep: an age in days, a number of versions, or a period to thin to.")
    if (retention.older_than_days or 0) < 0 or (retention.keep is not None and retention.keep < 1):
        raise InvalidInput("The age must not be negative, and at least one version must be kept.")


def _expired(newest_first: list[_Row], retention: Retention) -> Iterator[_Row]:
    cutoff = OPEN if retention.older_than_days is None else versions.now() - retention.older_than_days * versions.DAY_MS
    # A restore to just before a delete needs the last live text, so that one counts as the head does.
    last_live = next((row for row in newest_first if row.op != Op.DELETE), None)
    for row in newest_first[retention.keep or 1 :]:
        if row is not last_live and not row.erasure and row.valid_until <= cutoff:
            period = _PERIOD_FORMATS[retention.thin] if retention.thin else ""
            if len({versions.to_time(end).strftime(period) for end in (row.data_version, row.valid_until)}) == 1:
                yield row


def _without_texts_that_stay(unneeded: list[_Row], history: list[_Row], deleted_branches: set[int]) -> list[_Row]:
    """Leave out the revisions whose text another revision of the memory keeps, as after a rename or a restore.

    Dropping those would remove no text, and would make a past that is known unreadable.
    """
    gone = {row.id for row in unneeded}
    staying = {
        row.sha256 for row in history if not (row.id in gone or row.erasure or row.branch_id in deleted_branches)
    }
    return [row for row in unneeded if row.branch_id in deleted_branches or row.sha256 not in staying]


def _showing(column: str) -> Q:
    return Q(**{f"{column}__gte": OuterRef("data_version"), f"{column}__lt": OuterRef("valid_until")})


def _referred_to(store: Store, revisions: QuerySet[Revision]) -> QuerySet[Revision]:
    """What a hold, a tag, a branch, an open alert or a file on disk still needs."""
    tags, branches = Tag.objects.filter(store=store), branches_of(store)
    flagged = Alert.revisions.through.objects.filter(alert__closed_at=None)
    follows = flagged.filter(revision__memory=OuterRef("memory"), revision__data_version=OuterRef("valid_until"))
    return revisions.filter(
        Exists(flagged.filter(revision=OuterRef("id")))
        | Exists(follows)
        | Q(Exists(tags.filter(_showing("data_version"))), branch_id=store.main_branch_id)
        | Exists(branches.filter(_showing("fork_version"), parent=OuterRef("branch")))
        | Exists(branches.filter(_showing("synced_version"), parent=OuterRef("branch")))
        | Exists(branches.filter(_showing("merged_version"), id=OuterRef("branch")))
        | Q(memory__in=held_memories(store))
        | Exists(TrackedFile.objects.filter(revision=OuterRef("id")))
        | Exists(Swap.objects.filter(new_revision=OuterRef("id"), done_at=None))
        | reduce(or_, (condition() for condition in also_spared), Q())
    )


def apply_prune(
    store: Store,
    plan: PrunePlan,
    *,
    by: Caller,
    reason: str,
    progress: Progress = no_progress,
) -> int:
    """Returns how many texts were dropped. It works memory by memory, and can be run again if interrupted."""
    by.require_whole_store(Permission.MANAGE)
    check_reason(reason)
    done = total = 0
    with published(store, Work.PRUNE, progress) as report:
        for branch_id, chains in groupby(plan.revisions, itemgetter(0)):
            ref = store.ref(Branch.objects.get(id=branch_id))
            while chunk := list(islice(chains, _MEMORIES_AT_ONCE)):
                total += _prune(ref, plan, chunk, by, reason)
                report(done := done + len(chunk), len(plan.revisions))
    history_erased.send(sender=Store, store=store)
    return total


def _prune(ref: Ref, plan: PrunePlan, chains: list[tuple[int, int]], by: Caller, reason: str) -> int:
    paths = [head.path for head in current_heads(ref, [memory for _, memory in chains]).values()]
    # Nobody writes to a deleted branch, so it needs no lock.
    with ExitStack() as locks:
        slots = {} if ref.branch and ref.branch.deleted_at else locks.enter_context(lock_and_sync(ref, paths))
        with transaction.atomic():
            erased = prune_unneeded(
                ref, Revision.objects.filter(id__in=[key for chain in chains for key in plan.revisions[chain]])
            )
            audit.note(
                audit.Action.PRUNE, by, ref.store.id, message=reason, rules=vars(plan.retention), revisions=erased
            )
            if ref.store.inline:
                mark_pending(ref, [path for path, slot in slots.items() if slot.had_file and not slot.quiet])
        reload_ledger(ref, slots)
    return len(erased)


def prune_unneeded(ref: Ref, revisions: QuerySet[Revision]) -> list[int]:
    dropped = revisions.filter(erasure=Erasure.KEPT).exclude(id__in=_referred_to(ref.store, revisions))
    ids = set(dropped.values_list("id", flat=True))
    keep_line_authors(ref.store, ids)
    return erase(ref, ids, Erasure.PRUNED)
