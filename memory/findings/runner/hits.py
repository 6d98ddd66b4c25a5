"""Calls a check, so that a text on which it fails stops no other, and gives each of its hits a fingerprint."""

import logging
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from django.db import InterfaceError, OperationalError, transaction
from psycopg.errors import ProgramLimitExceeded

from memory.findings.changes import Change, load_texts, main_revisions, short_hash
from memory.findings.registry import Check, Hit
from memory.ledger.models import Store

logger = logging.getLogger(__name__)

MOST_HITS_OF_A_KIND = 100
"""How many findings of one kind one revision can raise."""
_Result = TypeVar("_Result")


class CollectedHit(NamedTuple):
    hit: Hit
    fingerprint: str
    """The hash that is the same for all hits which belong to one finding."""
    other: Change | None
    """The text that has the second line of a pair."""


def collect_hits(store: Store, check: Check, changes: Sequence[Change]) -> tuple[list[CollectedHit], set[Change]]:
    """Return the check's distinct hits in the changes, and the changes on which it failed."""
    hits, failed = call_guarded(store, check, check.find, changes)
    texts = {change.revision.id: change for change in changes}
    missing = {hit.other[0] for hit in hits if hit.other} - texts.keys()
    texts |= load_texts(store, main_revisions(store).filter(id__in=missing))
    distinct: dict[tuple[Change, str], CollectedHit] = {}
    counts = Counter[tuple[Change, str]]()
    for hit in hits:
        other = texts.get(hit.other[0]) if hit.other else None
        if not _has_line(hit.change, hit.line) or (hit.other and not _has_line(other, hit.other[1])):
            continue
        fingerprint = _fingerprint(hit, other)
        if (hit.change, fingerprint) not in distinct and counts[hit.change, hit.kind] < MOST_HITS_OF_A_KIND:
            counts[hit.change, hit.kind] += 1
            distinct[hit.change, fingerprint] = CollectedHit(hit, fingerprint, other)
    return list(distinct.values()), failed


def call_guarded(
    store: Store,
    check: Check,
    method: Callable[[Store, Sequence[Change]], Iterable[_Result]],
    changes: Sequence[Change],
) -> tuple[list[_Result], set[Change]]:
    """Call a method of the check, and return its results and the changes on which it failed.

    If the method raises, it is called again for each change alone.
    """
    try:
        with transaction.atomic():
            return list(method(store, changes)) if changes else [], set()
    except Exception as error:
        if _is_outage(error):
            raise
        if len(changes) == 1:
            # The error's message could quote the text.
            trace = "".join(traceback.format_tb(error.__traceback__))
            message = "The check %s skipped revision %d, because it raised %s.\n%s"
            logger.error(message, check.name, changes[0].revision.id, type(error).__name__, trace)
            return [], set(changes)
    outcomes = [call_guarded(store, check, method, [change]) for change in changes]
    return [result for results, _ in outcomes for result in results], {c for _, failed in outcomes for c in failed}


def _is_outage(error: Exception) -> bool:
    """Return whether the database failed for a reason that a retry may cure, and not because of a text."""
    is_too_large = isinstance(error.__cause__, ProgramLimitExceeded)
    return isinstance(error, InterfaceError | OperationalError) and not is_too_large


def _has_line(change: Change | None, line: int) -> bool:
    return change is not None and 1 <= line <= len(change.lines)


def _fingerprint(hit: Hit, other: Change | None) -> str:
    """Hash the hit's kind, its memory, and its key or else its line. A pair's two sides can come in either order."""
    sides = [(hit.change.memory_id, hit.change.hash_at(hit.line) if hit.key is None else short_hash(hit.key))]
    if other and hit.other:
        sides.append((other.memory_id, other.hash_at(hit.other[1])))
    return short_hash(" ".join([hit.kind, *(f"{memory_id}:{digest}" for memory_id, digest in sorted(sides))]))
