"""Cleans up the findings and the checks' tables after texts were pruned or forgotten."""

from itertools import islice

from django.db import transaction

from memory.db.locks import LockSpace, lock_until_commit
from memory.findings.changes import REVISIONS_AT_ONCE, erased_revisions, heads_of, load_texts, main_revisions
from memory.findings.models import CheckCursor
from memory.findings.registry import Reads, all_checks
from memory.findings.runner.tracking import Tracker
from memory.ledger.models import TRACKED_FINDINGS, Alert, Erasure, Store


def drop_erased(store: Store) -> None:
    """Move each finding on an erased revision to another that has its line, or else close it and erase its hashes."""
    erased = erased_revisions(store)
    with transaction.atomic():
        # Wait for a running step, which may have read the texts before they were erased.
        lock_until_commit(LockSpace.FINDINGS, store.id)
        erasures, trackers = erased.count(), []
        cursors = CheckCursor.objects.filter(store=store, name__in=all_checks()).exclude(erasures=erasures)
        for cursor in cursors:
            check = all_checks()[cursor.name]
            check.drop_erased(store)
            findings = Alert.findings.filter(TRACKED_FINDINGS, store=store, kind__in=check.kinds)
            memory_ids = {
                *findings.filter(seen_in__in=erased).values_list("memory", flat=True),
                *findings.filter(other_seen_in__in=erased).values_list("other_memory", flat=True),
            }
            tracker, remaining = Tracker(store, check, cursor), iter(sorted(memory_ids))
            while chunk := list(islice(remaining, REVISIONS_AT_ONCE)):
                tracker.load(chunk)
                if check.reads == Reads.HISTORY:
                    _search_history(store, tracker, chunk)
                else:
                    _move_to_heads(store, tracker, chunk)
            tracker.save()
            trackers.append(tracker)
        cursors.update(erasures=erasures)
        for tracker in trackers:
            tracker.write_audit_entries()


def _move_to_heads(store: Store, tracker: Tracker, memory_ids: list[int]) -> None:
    heads = {head.memory_id: head for head in load_texts(store, heads_of(store, memory_ids)).values()}
    for memory_id in memory_ids:
        for finding in tracker.findings_in(memory_id):
            tracker.follow(finding, memory_id, heads.get(memory_id))


def _search_history(store: Store, tracker: Tracker, memory_ids: list[int]) -> None:
    """Check what is left of the memories' history again, and close the findings that it does not contain."""
    kept = main_revisions(store).filter(memory__in=memory_ids, erasure=Erasure.KEPT)
    tracker.examine_all(kept)
    for memory_id in memory_ids:
        for finding in tracker.findings_in(memory_id):
            if finding.seen_in and finding.seen_in.erasure:
                tracker.close(finding)
