"""Turns the hits of one check into findings: opens new ones, moves them with their lines, and closes them."""

import logging
import traceback
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import TypeVar

from django.db import InterfaceError, OperationalError, connection, transaction
from django.db.models import Q
from django.utils import timezone
from psycopg.errors import ProgramLimitExceeded

from memory.access import audit
from memory.access.roles import PASTVIEW
from memory.findings.changes import Change, heads_of, load_changes, load_texts, main_revisions, short_hash
from memory.findings.models import CheckCursor, Recheck
from memory.findings.registry import Check, Hit, Reads
from memory.history.line_origins import LineOrigin, trace_lines
from memory.ledger.models import SEVERITIES, TRACKED, Alert, Revision, Store
from memory.ledger.read.views import whole_view

logger = logging.getLogger(__name__)

MOST_HITS_OF_A_KIND = 100
"""How many findings of one kind one revision can raise."""
_PLACE = ("written_in", "data_version", "seen_in", "line", "span_start", "span_end", "rule", "reference", "line_hash")
_OTHER_PLACE = ("other_memory", "other_seen_in", "other_line", "other_line_hash")
_STATE = ("fingerprint", "closed_at", "dismissed_by", "reason")
_Result = TypeVar("_Result")


class Tracker:
    """The findings of one check during one step. Nothing is written to them before `save`."""

    def __init__(self, store: Store, check: Check, cursor: CheckCursor) -> None:
        self._store, self._check, self._cursor = store, check, cursor
        self._tracked: dict[str, Alert] = {}
        self._of_memory: dict[int | None, list[Alert]] = defaultdict(list)
        self._loaded_memories: set[int] = set()
        self._changed: dict[int, Alert] = {}
        self._new: list[Alert] = []
        self._closed: list[Alert] = []
        self._rechecks: set[int] = set()
        self._origins: dict[Change, list[LineOrigin]] = {}

    def examine(self, changes: Sequence[Change], rechecked: Sequence[Change] = ()) -> None:
        """Check `changes`, which are in the ledger's order, and the unchanged heads `rechecked`."""
        self.load({change.memory_id for change in (*changes, *rechecked)})
        if self._check.reads == Reads.HEADS:
            self._examine_heads([change for change in changes if change.revision.is_head], rechecked)
        elif self._check.reads == Reads.ADDED_LINES:
            self._examine_added_lines(changes)
        else:
            self._examine_history(changes)

    def load(self, memory_ids: Collection[int]) -> None:
        """Load the open and dismissed findings that have a line in one of these memories."""
        if not (wanted := set(memory_ids) - self._loaded_memories):
            return
        self._loaded_memories |= wanted
        findings = Alert.findings.filter(TRACKED, Q(memory__in=wanted) | Q(other_memory__in=wanted))
        for finding in findings.filter(kind__in=self._check.kinds).select_related("seen_in"):
            if finding.fingerprint not in self._tracked and finding.id not in self._changed:
                self._track(finding)

    def findings_in(self, memory_id: int) -> list[Alert]:
        return [finding for finding in self._of_memory[memory_id] if finding.fingerprint]

    def _track(self, finding: Alert) -> None:
        self._tracked[finding.fingerprint] = finding
        for memory_id in {finding.memory_id, finding.other_memory_id} - {None}:
            self._of_memory[memory_id].append(finding)

    def _examine_heads(self, heads: list[Change], rechecked: Sequence[Change]) -> None:
        affected, _ = self._guarded(self._check.index, heads)
        examined = {change.memory_id: change for change in (*rechecked, *heads)}
        hits, failed = self._hits([change for change in examined.values() if not change.revision.deleted])
        reported = set()
        for hit, fingerprint, other in hits:
            reported.add(fingerprint)
            finding = self._tracked.get(fingerprint)
            if finding is None or (finding.memory_id, finding.other_memory_id) == _memory_ids(hit, other):
                is_unchanged = finding and finding.line_hash == _hash_at(hit.change, hit.line)
                # The line may have been removed and written again since the last step.
                keeps_origin = is_unchanged and not (hit.change.previous_text and hit.line in hit.change.added)
                self._record(hit, fingerprint, other, None if keeps_origin else self._origin(hit))
        reported |= self._reported_by_partners(examined, reported)
        for memory_id, head in examined.items():
            for finding in self.findings_in(memory_id):
                if finding.memory_id == memory_id and finding.fingerprint not in reported and head not in failed:
                    self.close(finding)
                else:
                    self.follow(finding, memory_id, head)
        self._rechecks = (self._rechecks | set(affected)) - examined.keys()

    def _reported_by_partners(self, examined: dict[int, Change], reported: Collection[str]) -> set[str]:
        """Return the fingerprints that the other memories of unreported pairs report.

        Erasing history can change which line of a pair counts as newer, and so from which side it is reported.
        """
        partners = {
            finding.other_memory_id
            for memory_id, head in examined.items()
            for finding in self.findings_in(memory_id)
            if finding.memory_id == memory_id and finding.other_memory_id and finding.fingerprint not in reported
            if not head.revision.deleted and head.locate(finding.line_hash, finding.line)
        }
        if not (partners := partners - examined.keys()):
            return set()
        heads = load_changes(self._store, [head for head in heads_of(self._store, partners) if not head.deleted])
        return {fingerprint for _, fingerprint, _ in self._hits(heads)[0]}

    def _examine_added_lines(self, changes: Sequence[Change]) -> None:
        self._guarded(self._check.index, changes)
        comparable = [change for change in changes if change.previous_text is not None and not change.revision.deleted]
        hits, failed = self._hits(comparable)
        self._close_unreported(set(comparable) - failed, {fingerprint for _, fingerprint, _ in hits})
        for hit, fingerprint, other in hits:
            self._record(hit, fingerprint, other, hit.change.revision)
        heads = {change.memory_id: change for change in changes if change.revision.is_head}
        # A line that a later revision has already removed must not be reported.
        outdated = {hit.change.memory_id for hit, _, _ in hits} - heads.keys()
        heads |= {head.memory_id: head for head in load_texts(self._store, heads_of(self._store, outdated)).values()}
        for memory_id, head in heads.items():
            for finding in self.findings_in(memory_id):
                self.follow(finding, memory_id, head)

    def _examine_history(self, changes: Sequence[Change]) -> None:
        hits, failed = self._hits(changes)
        self._close_unreported(set(changes) - failed, {fingerprint for _, fingerprint, _ in hits})
        hits_in = defaultdict(list)
        for hit, fingerprint, _ in hits:
            hits_in[hit.change].append((hit, fingerprint))
        for change in changes:
            for hit, fingerprint in hits_in[change]:
                finding = self._tracked.get(fingerprint)
                if finding is None or _is_behind(finding, change):
                    self._record(hit, fingerprint, None, None if finding else change.revision)
            for finding in self.findings_in(change.memory_id) if not change.revision.deleted else ():
                if _is_behind(finding, change) and (line := change.locate(finding.line_hash, finding.line)):
                    self._move(finding, change, line)

    def _close_unreported(self, changes: Collection[Change], reported: Collection[str]) -> None:
        """Close the findings that earlier rules raised about these revisions, and that the current rules do not."""
        for change in changes:
            for finding in self.findings_in(change.memory_id):
                if finding.written_in_id == change.revision.id and finding.fingerprint not in reported:
                    self.close(finding)

    def follow(self, finding: Alert, memory_id: int, head: Change | None) -> None:
        """Move the finding to where its line is in the memory's head, or close it if the line is gone."""
        if head is None or head.revision.deleted:
            return self.close(finding, recheck=True)
        if finding.memory_id == memory_id:
            if not (line := head.locate(finding.line_hash, finding.line)):
                if not (line := self._check.find_reworded(self._store, finding, head)):
                    return self.close(finding)
                self._set(finding, line_hash=_hash_at(head, line), span_start=None, span_end=None)
            self._move(finding, head, line)
        if finding.other_memory_id == memory_id:
            if not (line := head.locate(finding.other_line_hash, finding.other_line)):
                return self.close(finding, recheck=True)
            self._set(finding, other_seen_in_id=head.revision.id, other_line=line)
        return None

    def close(self, finding: Alert, *, recheck: bool = False) -> None:
        """Close a finding whose cause is gone. With `recheck`, look for another partner for the line of a pair."""
        if recheck and finding.memory_id and finding.other_memory_id:
            self._rechecks.add(finding.memory_id)
        if finding.id and finding.closed_at is None:
            self._closed.append(finding)
        del self._tracked[finding.fingerprint]
        emptied = dict.fromkeys(("fingerprint", "line_hash", "other_line_hash", "dismissed_by", "reason"), "")
        self._set(finding, closed_at=timezone.now(), **emptied)

    def _move(self, finding: Alert, change: Change, line: int) -> None:
        self._set(finding, seen_in=change.revision, line=line)

    def _set(self, finding: Alert, **values: object) -> None:
        for name, value in values.items():
            if getattr(finding, name) != value:
                setattr(finding, name, value)
                if finding.id:
                    self._changed[finding.id] = finding

    def _record(self, hit: Hit, fingerprint: str, other: Change | None, origin: Revision | None) -> None:
        """Open a finding for the hit, or update the one that it has. Without `origin`, that one keeps its own."""
        change = hit.change
        if (finding := self._tracked.get(fingerprint)) is None:
            memory_id, other_memory_id = _memory_ids(hit, other)
            finding = Alert(
                store=self._store,
                kind=hit.kind,
                memory_id=memory_id,
                other_memory_id=other_memory_id,
                seen_in=change.revision,
                fingerprint=fingerprint,
                backfilled=max(change.revision.data_version, self._cursor.data_version) <= self._cursor.backfill_until,
            )
            self._new.append(finding)
            self._track(finding)
        self._move(finding, change, hit.line)
        start, end = hit.span or (None, None)
        self._set(finding, line_hash=_hash_at(change, hit.line), rule=hit.rule[:64], reference=hit.reference)
        self._set(finding, span_start=start, span_end=end)
        if origin:
            self._set(finding, written_in_id=origin.id, data_version=origin.data_version)
        if other and hit.other:
            other_line = hit.other[1]
            self._set(finding, other_seen_in_id=other.revision.id, other_line=other_line)
            self._set(finding, other_line_hash=_hash_at(other, other_line))

    def _origin(self, hit: Hit) -> Revision:
        """Return the revision that wrote the hit's line, as blame does."""
        change = hit.change
        if not change.previous_text and change.revision.op == "create":
            return change.revision
        if change not in self._origins:
            self._origins[change] = trace_lines(whole_view(self._store.main), change.revision, change.text)
        return self._origins[change][hit.line - 1].revision

    def _hits(self, changes: Sequence[Change]) -> tuple[list[tuple[Hit, str, Change | None]], set[Change]]:
        """Return each distinct hit with its fingerprint and its second text, and the changes that raised."""
        hits, failed = self._guarded(self._check.find, changes)
        texts = {change.revision.id: change for change in changes}
        missing = {hit.other[0] for hit in hits if hit.other} - texts.keys()
        texts |= load_texts(self._store, main_revisions(self._store).filter(id__in=missing))
        distinct: dict[tuple[Change, str], tuple[Hit, str, Change | None]] = {}
        counts = Counter[tuple[Change, str]]()
        for hit in hits:
            other = texts.get(hit.other[0]) if hit.other else None
            if not _has_line(hit.change, hit.line) or (hit.other and not _has_line(other, hit.other[1])):
                continue
            fingerprint = _fingerprint(hit, other)
            if (hit.change, fingerprint) not in distinct and counts[hit.change, hit.kind] < MOST_HITS_OF_A_KIND:
                counts[hit.change, hit.kind] += 1
                distinct[hit.change, fingerprint] = hit, fingerprint, other
        return list(distinct.values()), failed

    def _guarded(
        self, method: Callable[[Store, Sequence[Change]], Iterable[_Result]], changes: Sequence[Change]
    ) -> tuple[list[_Result], set[Change]]:
        """Call a method of the check. Return its results, and the changes for which it raises even when alone."""
        try:
            with transaction.atomic():
                return list(method(self._store, changes)) if changes else [], set()
        except Exception as error:
            if _is_outage(error):
                raise
            if len(changes) == 1:
                # The error's message could quote the text.
                trace = "".join(traceback.format_tb(error.__traceback__))
                message = "The check %s skipped revision %d, because it raised %s.\n%s"
                logger.error(message, self._check.name, changes[0].revision.id, type(error).__name__, trace)
                return [], set(changes)
        outcomes = [self._guarded(method, [change]) for change in changes]
        return [result for results, _ in outcomes for result in results], {c for _, failed in outcomes for c in failed}

    def save(self) -> None:
        """Write the findings and the rechecks."""
        self._new = [finding for finding in self._new if finding.fingerprint]
        # A finding that only moved keeps its stored reason, which forgetting may have redacted since it was loaded.
        moved = [finding for finding in self._changed.values() if finding.fingerprint]
        closed = [finding for finding in self._changed.values() if not finding.fingerprint]
        for findings, columns in ((moved, _PLACE + _OTHER_PLACE), (closed, _PLACE + _OTHER_PLACE + _STATE)):
            # An upsert is much quicker than `bulk_update`, which builds a CASE for every value.
            Alert.items.bulk_create(findings, 500, update_conflicts=True, update_fields=columns, unique_fields=["id"])
        Alert.items.bulk_create(self._new, 500)
        rechecks = [Recheck(cursor=self._cursor, memory_id=memory_id) for memory_id in sorted(self._rechecks)]
        Recheck.objects.bulk_create(rechecks, 5000, ignore_conflicts=True)

    def write_audit_entries(self) -> None:
        """Write one entry for each kind that was raised or closed. Call it last, since every commit needs that lock."""
        if self._new or self._closed:
            # Deferred foreign keys would lock the store's row after the audit lock, against the lock order.
            connection.check_constraints()
        for action, findings in ((audit.Action.FINDING_RAISE, self._new), (audit.Action.FINDING_CLOSE, self._closed)):
            for kind, count in Counter(finding.kind for finding in findings).items():
                audit.note(action, PASTVIEW, self._store.id, kind=kind, severity=SEVERITIES[kind], count=count)


def _is_outage(error: Exception) -> bool:
    """Return whether the database failed for a reason that a retry may cure, and not because of a text."""
    return isinstance(error, InterfaceError | OperationalError) and not isinstance(
        error.__cause__, ProgramLimitExceeded
    )


def _has_line(change: Change | None, line: int) -> bool:
    return change is not None and 1 <= line <= len(change.lines)


def _hash_at(change: Change, line: int) -> str:
    return change.line_hashes[line - 1]


def _memory_ids(hit: Hit, other: Change | None) -> tuple[int, int | None]:
    return hit.change.memory_id, other.memory_id if other else None


def _fingerprint(hit: Hit, other: Change | None) -> str:
    sides = [(hit.change.memory_id, _hash_at(hit.change, hit.line) if hit.key is None else short_hash(hit.key))]
    if other and hit.other:
        sides.append((other.memory_id, _hash_at(other, hit.other[1])))
    return short_hash(" ".join([hit.kind, *(f"{memory_id}:{digest}" for memory_id, digest in sorted(sides))]))


def _is_behind(finding: Alert, change: Change) -> bool:
    """Return whether the finding should move to `change`, because its own revision is erased or not newer."""
    seen_in = finding.seen_in
    return seen_in is None or bool(seen_in.erasure) or seen_in.data_version <= change.revision.data_version
