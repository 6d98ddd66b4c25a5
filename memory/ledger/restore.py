"""Restoring memories to a past version, as a new batch. The preview shows the very plan that runs."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from django.db.models import OuterRef, Q, QuerySet, Subquery

from memory.access.audit import Action
from memory.access.roles import Caller, Permission, require_in_scope
from memory.errors import Conflict, InvalidInput, LimitExceeded, NotFound, StaleHead
from memory.ledger.commit import Authorship, require_head
from memory.ledger.mirror.holding import holding
from memory.ledger.mirror.slots import base_texts, current_heads
from memory.ledger.models import OPEN, Before, Revision, SkippedFile, Store
from memory.ledger.scan import scan
from memory.ledger.steps import Step
from memory.ledger.texts import require_kept, texts_of
from memory.ledger.views import View, ViewRequest, open_view
from memory.ledger.writes import check_reason, commit_requested
from memory.limits import LIMITS
from memory.text.block import Op
from memory.text.encoding import sha256
from memory.text.paths import check_path, check_prefix

_ATTEMPTS = 5


@dataclass(frozen=True)
class Target:
    """With neither paths nor a prefix, the whole store."""

    data_version: int
    paths: Sequence[str] | None = None
    prefix: str | None = None
    undo: QuerySet[Revision] | None = None
    """Only these revisions' memories, each going back to just before the first of its revisions here."""


@dataclass(frozen=True)
class PlannedChange:
    now: Revision
    then: Revision | None
    """None if the memory is to be deleted."""

    @property
    def op(self) -> Literal["put", "delete", "rename"]:
        if self.then is None:
            return "delete"
        return "put" if self.now.deleted or self.then.path == self.now.path else "rename"

    @property
    def path(self) -> str:
        return self.then.path if self.then and self.op == "put" else self.now.path

    @property
    def sha256(self) -> str | None:
        return self.then.sha256 if self.then else None

    @property
    def to(self) -> str | None:
        return self.then.path if self.then and self.op == "rename" else None


@dataclass(frozen=True)
class Skipped:
    path: str
    detail: str


@dataclass(frozen=True)
class Plan:
    version: int
    head: int
    changes: list[PlannedChange]
    skipped: list[Skipped]
    later_edits: int
    """How many revisions the restore undoes."""
    partial: bool

    @property
    def fingerprint(self) -> str:
        """Equal for two plans that do the same to the same revisions."""
        return sha256(json.dumps([[c.now.id, c.then and c.then.id] for c in self.changes]).encode())


def plan_restore(store: Store, target: Target, *, by: Caller) -> Plan:
    by.require(Permission.RESTORE)
    selected = _selection(target, by.scope)
    scan(store, paths=target.paths)
    with open_view(store, by, ViewRequest(target.data_version, include_legacy=True)) as view:
        on_line = Revision.objects.filter(line_id=view.line_id, path__startswith=view.scope)
        named = on_line.filter(selected).filter(Q(path_until=OPEN) | Q(id__in=view.holders().filter(selected)))
        if target.paths and (unknown := set(target.paths) - set(named.values_list("path", flat=True))):
            raise NotFound(f"There is no memory at {min(unknown)}, now or at version {view.version}.")
        changed_since = Revision.objects.filter(
            line_id=view.line_id, valid_until=OPEN, data_version__gt=view.version, memory__in=named.values("memory")
        )
        chains = Revision.objects.filter(line_id=view.line_id, memory__in=changed_since.values("memory"))
        if target.undo is None:
            pasts = chains.filter(data_version__lte=view.version, valid_until__gt=view.version)
        else:
            changed_since = changed_since.filter(memory__in=target.undo.values("memory"))
            undone = target.undo.filter(memory=OuterRef("memory")).order_by("data_version").values("data_version")
            pasts = chains.filter(memory__in=target.undo.values("memory"), valid_until=Subquery(undone[:1]))
        changes, skipped = _compare(view, changed_since, pasts, strict=target.paths is not None)
        left_alone = SkippedFile.objects.filter(selected, store=store, path__startswith=view.scope)
        if reasons := dict(left_alone.filter(path__in=on_line.values("path")).values_list("path", "detail")):
            if target.paths:
                raise Conflict(f"{reasons[min(reasons)]} Move the file away, then restore.")
            changes = [c for c in changes if c.now.path not in reasons and not (c.then and c.then.path in reasons)]
            skipped += [Skipped(path, detail) for path, detail in sorted(reasons.items())]
        while blocked := _blocked(view, changes):
            if target.undo is None:
                raise Conflict(f"{blocked[0].detail} Restore both paths together, or rename that memory first.")
            skipped += blocked
            changes = [change for change in changes if change.now.path not in {item.path for item in blocked}]
        later = on_line.filter(memory__in=[c.now.memory_id for c in changes], data_version__gt=view.version)
        return Plan(view.version, view.head, changes, skipped, later.count(), view.partial)


def undoing_batch(store: Store, version: int) -> Target:
    return Target(max(0, version - 1), undo=Revision.objects.filter(line_id=store.main_line_id, data_version=version))


def apply_restore(store: Store, plan: Plan, *, by: Caller, reason: str, expected_head: int | None = None) -> int:
    """Raises StaleHead if the head is not the expected one, or a memory in the plan has changed since."""
    by.require(Permission.RESTORE)
    check_reason(reason)
    revisions = [revision for change in plan.changes for revision in (change.now, change.then) if revision]
    with holding(store, [revision.path for revision in revisions]) as slots:
        heads = current_heads(store, [change.now.memory_id for change in plan.changes])
        for change in plan.changes:
            occupant = slots[change.then.path].head if change.then else None
            in_the_way = occupant is not None and not occupant.deleted and occupant.memory_id not in heads
            if heads[change.now.memory_id] != change.now or in_the_way:
                raise StaleHead(f"{change.path} has changed since the restore was planned, so nothing was restored.")
        texts = base_texts(list(heads.values()), slots)
        texts |= texts_of(goal for change in plan.changes if (goal := change.then or change.now).id not in texts)
        steps = []
        for change in plan.changes:
            head, goal = heads[change.now.memory_id], change.then or change.now
            steps.append(Step(head, texts.get(head.id), goal.path, texts[goal.id], deleted=change.then is None))
        authorship = Authorship(Action.RESTORE, by.actor, by.source, reason, {"restored_version": plan.version})
        return commit_requested(store, slots, steps, authorship, expected_head=expected_head)


def restore(
    store: Store, target: Target, *, by: Caller, reason: str, dry_run: bool = False, expected_head: int | None = None
) -> tuple[Plan, int]:
    """Plan and apply in one go. Returns the plan, and the head after it."""
    by.require(Permission.RESTORE)
    if not dry_run:
        check_reason(reason)
    for attempts_left in reversed(range(_ATTEMPTS)):
        plan = plan_restore(store, target, by=by)
        require_head(plan.head, expected_head)
        if dry_run:
            break
        try:
            return plan, apply_restore(store, plan, by=by, reason=reason, expected_head=expected_head)
        except StaleHead:
            if not attempts_left:
                raise
    return plan, plan.head


def _selection(target: Target, scope: str) -> Q:
    if target.paths is None:
        prefix = check_prefix(target.prefix or "")
        if not scope.startswith(prefix):
            require_in_scope(prefix, scope)
        return Q(path__startswith=prefix)
    if target.prefix is not None:
        raise InvalidInput("Give paths or prefix, not both.")
    if not target.paths:
        raise InvalidInput("paths is empty. To restore the whole store, leave it out.")
    if len(target.paths) > LIMITS.changes:
        raise LimitExceeded(f"The restore names {len(target.paths):,} paths; the limit is {LIMITS.changes:,}.")
    for path in target.paths:
        require_in_scope(check_path(path), scope)
    return Q(path__in=target.paths)


def _compare(
    view: View, heads: QuerySet[Revision], pasts: QuerySet[Revision], *, strict: bool
) -> tuple[list[PlannedChange], list[Skipped]]:
    chains = Revision.objects.filter(line_id=view.line_id, memory__in=heads.values("memory"))
    held = {past.memory_id: past for past in pasts}
    unknown_past = set(chains.exclude(before=Before.NOTHING).values_list("memory_id", flat=True))
    changes, skipped = [], []
    for now in heads.select_related("batch").order_by("path", "id"):
        past = held.get(now.memory_id)
        then = past if past and not past.deleted else None
        if now.deleted if then is None else (not now.deleted and (now.path, now.sha256) == (then.path, then.sha256)):
            continue
        paths = [now.path, then.path] if then else [now.path]
        shown = next((path for path in paths if path.startswith(view.scope)), view.scope)
        if strict and then:
            require_kept(then)
        if not all(path.startswith(view.scope) for path in paths):
            skipped.append(Skipped(shown, "It was moved across the edge of this token's prefix."))
        elif past is None and now.memory_id in unknown_past:
            skipped.append(Skipped(shown, "Its state at that version is not known."))
        elif then and then.erasure:
            skipped.append(Skipped(shown, f"Its text at that version was {then.erasure}."))
        elif refusal := next(filter(None, map(view.store.directory.refusal, paths)), None):
            skipped.append(Skipped(shown, f"It is no longer watched: {refusal}."))
        else:
            changes.append(PlannedChange(now, then))
    return changes, skipped


def _blocked(view: View, changes: list[PlannedChange]) -> list[Skipped]:
    """The changes whose path is held by a live memory that the plan does not move."""
    wanted = {change.then.path for change in changes if change.then}
    occupants = Revision.objects.filter(line_id=view.line_id, path__in=wanted, path_until=OPEN).exclude(op=Op.DELETE)
    taken = set(occupants.exclude(memory__in=[c.now.memory_id for c in changes]).values_list("path", flat=True))
    blocked = []
    for change in changes:
        if change.then:
            if change.then.path in taken:
                detail = f"{change.now.path} would move back to {change.then.path}, where another memory is."
                blocked.append(Skipped(change.now.path, detail))
            taken.add(change.then.path)
    return blocked
