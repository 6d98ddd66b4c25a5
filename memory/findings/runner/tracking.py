"""Turns the hits of one check into findings: opens new ones, moves them with their lines, and closes them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from django.db import connection
from django.db.models import Q, QuerySet
from django.utils import timezone

from memory.access import audit
from memory.access.roles import PASTVIEW
from memory.findings.changes import Change, heads_of, load_changes, load_texts, revisions_after
from memory.findings.models import CheckCursor
from memory.findings.registry import Check, Hit, Reads
from memory.findings.runner.hits import call_guarded, collect_hits
from memory.history.line_origins import LineOrigin, trace_lines
from memory.ledger.models import OPEN, SEVERITIES, TRACKED_FINDINGS, Alert, Revision, Store
from memory.ledger.read.views import whole_view

_PLACE = ("written_in", "data_version", "seen_in", "line", "span_start", "span_end", "rule", "reference", "line_hash")
_OTHER_PLACE = ("other_memory", "other_seen_in", "other_line", "other_line_hash")
_STATE = ("fingerprint", "closed_at", "dismissed_by", "reason")


class Tracker:
    """The findings of one check during one step. Nothing is written to them before `save`."""

    def __init__(self, store: Store, check: Check, cursor: CheckCursor) -> None:
        self._store, self._check, self._cursor = store, check, cursor
        self._tracked: dict[str, Alert] = {}
        """The loaded findings by fingerprint. A finding loses its fingerprint when it closes."""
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

    def examine_all(self, revisions: QuerySet[Revision]) -> None:
        """Check all of these revisions in the ledger's order, loading only one step's texts at a time."""
        position = (-1, OPEN)
        while step := revisions_after(revisions, *position):
            self.examine(load_changes(self._store, step))
            position = step[-1].data_version, step[-1].id

    def load(self, memory_ids: Collection[int]) -> None:
        """Load the open and dismissed findings that have a line in one of these memories."""
        if not (wanted := set(memory_ids) - self._loaded_memories):
            return
        self._loaded_memories |= wanted
        findings = Alert.findings.filter(TRACKED_FINDINGS, Q(memory__in=wanted) | Q(other_memory__in=wanted))
        for finding in findings.filter(kind__in=self._check.kinds).select_related("seen_in"):
            if finding.fingerprint not in self._tracked and finding.id not in self._changed:
                self._track(finding)

    def findings_in(self, memory_id: int) -> list[Alert]:
        """Return the loaded findings that have a line in this memory, without those that have closed since."""
        return [finding for finding in self._of_memory[memory_id] if finding.fingerprint]

    def _track(self, finding: Alert) -> None:
        self._tracked[finding.fingerprint] = finding
        for memory_id in {finding.memory_id, finding.other_memory_id} - {None}:
            self._of_memory[memory_id].append(finding)

    def _examine_heads(self, heads: list[Change], rechecked: Sequence[Change]) -> None:
        """Open or update a finding for each hit in the current texts, and close the findings that have none."""
        affected, _ = call_guarded(self._store, self._check, self._check.index, heads)
        examined = {change.memory_id: change for change in (*rechecked, *heads)}
        live = [change for change in examined.values() if not change.revision.deleted]
        hits, failed = collect_hits(self._store, self._check, live)
        reported = set()
        for hit, fingerprint, other in hits:
            reported.add(fingerprint)
            finding = self._tracked.get(fingerprint)
            # A pair keeps the order of its two sides, so a hit from its other side changes nothing.
            if finding is None or (finding.memory_id, finding.other_memory_id) == _memory_ids(hit, other):
                is_unchanged = finding and finding.line_hash == hit.change.hash_at(hit.line)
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
        """Examine the other memory of each pair that is no longer reported, and return the fingerprints of its hits.

        A pair is reported on its newer line, and erasing history can change which line counts as newer.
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
        hits, _ = collect_hits(self._store, self._check, heads)
        return {found.fingerprint for found in hits}

    def _examine_added_lines(self, changes: Sequence[Change]) -> None:
        """Open a finding for each hit in the added lines, and then follow all findings to the current texts."""
        call_guarded(self._store, self._check, self._check.index, changes)
        comparable = [change for change in changes if change.previous_text is not None and not change.revision.deleted]
        hits, failed = collect_hits(self._store, self._check, comparable)
        self._close_unreported(set(comparable) - failed, {found.fingerprint for found in hits})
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
        """Open a finding for each hit, and move each finding to the newest revision that has its line."""
        hits, failed = collect_hits(self._store, self._check, changes)
        self._close_unreported(set(changes) - failed, {found.fingerprint for found in hits})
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
                self._set(finding, line_hash=head.hash_at(line), span_start=None, span_end=None)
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
        """Open a finding for the hit, or update its existing one. `origin` wrote the line, or is None if unchanged."""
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
        self._set(finding, line_hash=change.hash_at(hit.line), rule=hit.rule[:64], reference=hit.reference)
        self._set(finding, span_start=start, span_end=end)
        if origin:
            self._set(finding, written_in_id=origin.id, data_version=origin.data_version)
        if other and hit.other:
            other_line = hit.other[1]
            self._set(finding, other_seen_in_id=other.revision.id, other_line=other_line)
            self._set(finding, other_line_hash=other.hash_at(other_line))

    def _origin(self, hit: Hit) -> Revision:
        """Return the revision that wrote the hit's line, as blame does."""
        change = hit.change
        if not change.previous_text and change.revision.op == "create":
            return change.revision
        if change not in self._origins:
            self._origins[change] = trace_lines(whole_view(self._store.main), change.revision, change.text)
        return self._origins[change][hit.line - 1].revision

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
        self._cursor.queue_rechecks(sorted(self._rechecks))

    def write_audit_entries(self) -> None:
        """Write an entry for each kind that was raised or closed. Call it last: its lock blocks the store's writes."""
        if self._new or self._closed:
            # Deferred foreign keys would lock the store's row after the audit lock, against the lock order.
            connection.check_constraints()
        for action, findings in ((audit.Action.FINDING_RAISE, self._new), (audit.Action.FINDING_CLOSE, self._closed)):
            for kind, count in Counter(finding.kind for finding in findings).items():
                audit.note(action, PASTVIEW, self._store.id, kind=kind, severity=SEVERITIES[kind], count=count)


def _memory_ids(hit: Hit, other: Change | None) -> tuple[int, int | None]:
    return hit.change.memory_id, other.memory_id if other else None


def _is_behind(finding: Alert, change: Change) -> bool:
    """Return whether the finding should move to `change`, because its own revision is erased or not newer."""
    seen_in = finding.seen_in
    return seen_in is None or bool(seen_in.erasure) or seen_in.data_version <= change.revision.data_version
