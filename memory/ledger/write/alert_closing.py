"""Closes an alert once its damage is undone, whether by a restore or by any other write."""

from collections import defaultdict
from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from memory.access import audit
from memory.access.roles import PASTVIEW, Actor, Source
from memory.db.locks import LockSpace, lock_until_commit
from memory.ledger.models import Alert, AlertKind, Revision, Store
from memory.ledger.read.content import readable_texts
from memory.ledger.write import queries
from memory.ledger.write.staging import RevisionRows

_LIVE, _DELETED = "live", "deleted"
_PATHS_IN_THE_AUDIT_LOG = 20


@dataclass(frozen=True)
class _Flag:
    """One revision that an open alert names."""

    alert_id: int
    kind: str
    memory_id: int
    version: int
    before: Revision | None
    """The revision that it replaced, or None if it created the memory."""

    @property
    def wanted_states(self) -> set[Hashable]:
        """The states of the memory that count as undoing the flagged revision, in the form of `_states_of`."""
        before = self.before
        if self.kind in (AlertKind.MASS_DELETE, AlertKind.RETURNED_WHILE_DELETED):
            return {_LIVE}
        if self.kind == AlertKind.EDITED_WHILE_DELETED and before:
            return {_LIVE, (_DELETED, before.sha256)}
        if before is None or before.deleted:
            return {_DELETED}
        if self.kind == AlertKind.PROTECTED_EDIT:
            return {(_LIVE, before.sha256, before.path)}
        return {(_LIVE, before.sha256)}


def _states_of(revision: Revision) -> set[Hashable]:
    status = _DELETED if revision.deleted else _LIVE
    return {status, (status, revision.sha256), (status, revision.sha256, revision.path)}


def close_undone_alerts(store: Store, batch_rows: list[RevisionRows], actor: Actor, source: Source) -> set[int]:
    """Close the alerts whose damage a batch undoes. Call it in the batch's transaction.

    Return the ids of the batch's revisions that exactly undo such outside edits, so that they raise no new alert.
    """
    written = {rows.revision.memory_id: rows.revision for rows in batch_rows if rows.base}
    flags = [_Flag(*row) for row in queries.flags(store, written.keys())]
    regained = _with_lines_back(flags, written)
    undone = [flag for flag in flags if flag in regained or flag.wanted_states & _states_of(written[flag.memory_id])]
    if not undone:
        return set()
    version = batch_rows[0].revision.data_version
    close_alerts(store, _finished_alerts(store, {flag.memory_id for flag in undone}), actor, source, version)
    return _exact_undos(store, undone, written)


def close_finished_alerts(store: Store) -> None:
    """Close every alert that has nothing left to restore, such as one whose texts were forgotten."""
    if finished := _finished_alerts(store):
        close_alerts(store, finished)


def close_alerts(
    store: Store,
    alert_ids: Collection[int],
    actor: Actor = PASTVIEW.actor,
    source: Source = PASTVIEW.source,
    restored_by: int | None = None,
    reason: str = "",
) -> None:
    """Close those of the alerts that are still open, each with an audit entry."""
    if not alert_ids:
        return
    with transaction.atomic(savepoint=False):
        # A commit takes the audit lock before it extends an alert, so take the locks in the same order.
        lock_until_commit(LockSpace.AUDIT, store.id)
        still_open = list(Alert.objects.filter(id__in=alert_ids, closed_at=None).values_list("id", flat=True))
        Alert.objects.filter(id__in=still_open).update(closed_at=timezone.now())
        for alert_id in sorted(still_open):
            facts: dict[str, Any] = {"alert": alert_id, "restored_by": restored_by}
            if reason:
                paths = Revision.objects.filter(alerts=alert_id).order_by("path").values_list("path", flat=True)
                # Forgetting finds the entry by its paths, in case the reason quotes a memory.
                facts |= {"message": reason, "paths": list(paths.distinct()[:_PATHS_IN_THE_AUDIT_LOG])}
            audit.record(audit.Action.ALERT_CLOSE, actor=actor, source=source, chain=store.id, **facts)


def _finished_alerts(store: Store, memory_ids: set[int] | None = None) -> set[int]:
    """Return the ids of the open alerts whose damage is all undone, among those about `memory_ids` if given."""
    flags = [_Flag(*row) for row in queries.flags(store)]
    candidates = {flag.alert_id for flag in flags if memory_ids is None or flag.memory_id in memory_ids}
    concerned = {flag.memory_id for flag in flags if flag.alert_id in candidates}
    remaining = _not_undone(store, [flag for flag in flags if flag.memory_id in concerned])
    return candidates - {flag.alert_id for flag in remaining}


def _not_undone(store: Store, flags: list[_Flag]) -> list[_Flag]:
    """Return the alerts' revisions that nothing has undone yet, and whose earlier text can still be restored."""
    if not flags:
        return []
    later = Revision.objects.filter(
        branch_id=store.main_branch_id,
        memory__in={flag.memory_id for flag in flags},
        data_version__gt=min(flag.version for flag in flags),
    )
    last_reached: dict[int, dict[Hashable, int]] = defaultdict(dict)
    newest: dict[int, Revision] = {}
    for revision in later.order_by("data_version"):
        last_reached[revision.memory_id] |= dict.fromkeys(_states_of(revision), revision.data_version)
        newest[revision.memory_id] = revision
    undone_at: dict[tuple[str, int, int], int] = {}
    remaining = []
    for flag in sorted(flags, key=lambda flag: flag.version):
        reached = [last_reached[flag.memory_id].get(state, 0) for state in flag.wanted_states]
        # Going back to before a run of flagged edits undoes each of them.
        if flag.before:
            reached.append(undone_at.get((flag.kind, flag.memory_id, flag.before.data_version), 0))
        undone_at[flag.kind, flag.memory_id, flag.version] = max(reached)
        if max(reached) <= flag.version and not (flag.before and flag.before.erasure):
            remaining.append(flag)
    regained = _with_lines_back(remaining, newest)
    return [flag for flag in remaining if flag not in regained]


def _with_lines_back(flags: list[_Flag], heads: dict[int, Revision]) -> set[_Flag]:
    """Return the revisions of text-loss alerts whose memory has all its earlier lines again, perhaps among new ones."""
    regrown = [
        (flag, flag.before, head)
        for flag in flags
        if flag.kind == AlertKind.TEXT_LOSS and flag.before and (head := heads.get(flag.memory_id))
        if not head.deleted and head.data_version > flag.version and head.size >= flag.before.size
    ]
    texts = readable_texts(revision for _, *revisions in regrown for revision in revisions)
    lines = {revision_id: set(text.splitlines()) for revision_id, text in texts.items()}
    return {flag for flag, old, new in regrown if old.id in lines and lines[old.id] <= lines.get(new.id, set())}


def _exact_undos(store: Store, undone: list[_Flag], written: dict[int, Revision]) -> set[int]:
    """Return the ids of new revisions that undo an edit which raised an alert, with only outside edits between.

    Undoing a requested change, such as a reviewed one, deserves an alert even if it leads back to a known state.
    """
    exact = [flag for flag in undone if _is_same_state(flag.before, written[flag.memory_id])]
    if not exact:
        return set()
    requested = Revision.objects.filter(
        branch_id=store.main_branch_id,
        memory__in={flag.memory_id for flag in exact},
        data_version__gte=min(flag.version for flag in exact),
    ).exclude(batch__action=audit.Action.OUTSIDE_EDIT)
    last_requested = dict(requested.values_list("memory").annotate(Max("data_version")))
    return {written[flag.memory_id].id for flag in exact if last_requested.get(flag.memory_id, 0) < flag.version}


def _is_same_state(before: Revision | None, now: Revision) -> bool:
    return now.deleted if before is None else _states_of(before) == _states_of(now)
