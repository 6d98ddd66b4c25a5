"""Runs the checks over main's ledger, one bounded step at a time."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from django.db import transaction
from django.db.models import Exists, OuterRef

from memory.db.locks import LockSpace, lock_until_commit
from memory.findings.changes import (
    REVISIONS_AT_ONCE,
    Change,
    heads_of,
    load_changes,
    main_revisions,
    revisions_after,
    within_one_step,
)
from memory.findings.models import CheckCursor, Recheck
from memory.findings.registry import Check, Reads, all_checks
from memory.findings.runner.tracking import Tracker
from memory.ledger.models import MAIN, OPEN, Branch, Revision, Store
from memory.ledger.read.views import head_of
from memory.text import versions

# A write this shortly before a store's first step counts as new, so that its findings get a notice.
_RECENT_MS = 10 * 60_000
# Checking this much takes some tenths of a second.
_MANY_REVISIONS, _MANY_BYTES = 40, 100_000


def stores_behind(stores: Collection[Store]) -> list[Store]:
    """Return those of the scanned stores in which some check has work left."""
    heads = dict(Branch.objects.filter(store__in=stores, name=MAIN, parent=None).values_list("store", "head"))
    idle = CheckCursor.objects.filter(~Exists(Recheck.objects.filter(cursor=OuterRef("id"))), store__in=stores)
    columns = "store", "name", "rules_version", "data_version", "checkpoint"
    finished = set(idle.filter(revision_id=OPEN).values_list(*columns))
    checkpoints = {check: check.checkpoints(stores) for check in all_checks().values()}
    return [
        store
        for store in stores
        if store.first_scan_version is not None and store.id in heads
        if any(
            (store.id, check.name, check.rules_version, heads[store.id], by_store.get(store.id, "")) not in finished
            for check, by_store in checkpoints.items()
        )
    ]


def has_caught_up(store: Store) -> bool:
    """Return whether the store has had its first scan, and no check has work left in it."""
    return store.first_scan_version is not None and not stores_behind([store])


def unchecked_since(store: Store) -> int | None:
    """Return the version of the oldest revision that some check has yet to examine, or None if there is none."""
    cursors = {(cursor.name, cursor.rules_version): cursor for cursor in CheckCursor.objects.filter(store=store)}
    own = [cursors.get((check.name, check.rules_version)) for check in all_checks().values()]
    version, revision_id = min((cursor.position if cursor else (-1, OPEN) for cursor in own), default=(OPEN, OPEN))
    if revision_id != OPEN:
        return version
    later = Revision.objects.filter(branch_id=store.main_branch_id, data_version__gt=version)
    return later.order_by("data_version").values_list("data_version", flat=True).first()


def has_large_backlog(stores: Collection[Store]) -> bool:
    """Return whether these stores together have many revisions to check, or a large text."""
    count, size = Recheck.objects.filter(cursor__store__in=stores)[:_MANY_REVISIONS].count(), 0
    for store in stores:
        if (since := unchecked_since(store)) is not None:
            unchecked = main_revisions(store).filter(data_version__gte=since)
            sizes = unchecked.values_list("size", flat=True)[:_MANY_REVISIONS]
            count, size = count + len(sizes), size + sum(sizes)
    return count >= _MANY_REVISIONS or size >= _MANY_BYTES


@transaction.atomic
def check_some(store: Store, *, most: int | None = None) -> None:
    """Advance each check by one step of up to `most` revisions. Checks that are at the same place share the texts."""
    most = most or REVISIONS_AT_ONCE
    lock_until_commit(LockSpace.FINDINGS, store.id)
    try:
        store.refresh_from_db(fields=["encodings"])
    except Store.DoesNotExist:
        return
    head, trackers = head_of(store.main), []
    groups: dict[tuple[int, int], list[tuple[Check, CheckCursor]]] = defaultdict(list)
    for check, cursor in _cursors(store):
        groups[cursor.position].append((check, cursor))
    for position, group in groups.items():
        unchecked = main_revisions(store).filter(data_version__lte=head)
        revisions = revisions_after(unchecked, *position, most=most)
        reached = (revisions[-1].data_version, revisions[-1].id) if revisions else position
        if not revisions or not revisions_after(unchecked, *reached, most=1):
            reached = head, OPEN
        needs_history = any(check.reads != Reads.HEADS for check, _ in group)
        changes = load_changes(store, [revision for revision in revisions if needs_history or revision.is_head])
        for check, cursor in group:
            tracker = Tracker(store, check, cursor)
            _examine_outdated(store, check, cursor, tracker)
            tracker.examine(changes, _take_rechecks(store, cursor, most) if check.reads == Reads.HEADS else [])
            tracker.save()
            trackers.append(tracker)
        cursors = CheckCursor.objects.filter(id__in=[cursor.id for _, cursor in group])
        cursors.update(data_version=reached[0], revision_id=reached[1])
    for tracker in trackers:
        tracker.write_audit_entries()


def _cursors(store: Store) -> Iterable[tuple[Check, CheckCursor]]:
    """Yield each check with its cursor. A check that is new, or whose rules have changed, starts from the beginning."""
    cursors = {cursor.name: cursor for cursor in CheckCursor.objects.filter(store=store)}
    for check in all_checks().values():
        cursor = cursors.get(check.name) or CheckCursor(store=store, name=check.name)
        if cursor.rules_version != check.rules_version:
            recent = cursor.data_version if cursor.id else versions.now() - _RECENT_MS
            cursor.backfill_until = max(store.first_scan_version or 0, cursor.backfill_until or 0, recent)
            cursor.rules_version, cursor.data_version, cursor.revision_id = check.rules_version, -1, OPEN
            cursor.checkpoint = ""
            cursor.save()
        yield check, cursor


def check_again(store: Store, **signal: object) -> None:
    """Make every check start from the beginning of the store's history. It receives `encodings_changed`."""
    CheckCursor.objects.filter(store=store).update(rules_version=0)


def _examine_outdated(store: Store, check: Check, cursor: CheckCursor, tracker: Tracker) -> None:
    """Examine again, or queue for that, the revisions whose hits may have changed although their texts have not."""
    if (checkpoint := check.checkpoints([store]).get(store.id, "")) == cursor.checkpoint:
        return
    outdated = check.outdated(store, cursor.checkpoint).filter(data_version__lte=cursor.data_version)
    if check.reads == Reads.HEADS:
        cursor.queue_rechecks(outdated.values_list("memory", flat=True))
    else:
        tracker.examine_all(outdated)
    CheckCursor.objects.filter(id=cursor.id).update(checkpoint=checkpoint)


def _take_rechecks(store: Store, cursor: CheckCursor, most: int) -> list[Change]:
    """Take as many memories from the cursor's queue as fit into one step, and return their heads."""
    waiting = list(cursor.rechecks.order_by("memory_id").values_list("memory_id", flat=True)[:most])
    if not waiting:
        return []
    heads = list(heads_of(store, waiting))
    taken = within_one_step(heads)
    cursor.rechecks.filter(memory__in=set(waiting) - {head.memory_id for head in heads[len(taken) :]}).delete()
    return load_changes(store, taken)
