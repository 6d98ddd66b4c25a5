"""Restores memories to a past version, as a new batch."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from django.db.models import Min, OuterRef, Q, QuerySet, Subquery

from memory.access.audit import Action
from memory.access.roles import Caller, Permission
from memory.access.visibility import NO_PATHS, Visibility
from memory.core.errors import Conflict, InvalidInput, LimitExceeded, NotFound
from memory.core.limits import LIMITS
from memory.core.messages import Message
from memory.ledger.models import OPEN, Alert, AlertKind, Before, Ref, Revision, SkippedFile
from memory.ledger.read.content import require_kept
from memory.ledger.read.revisions import was_forgotten
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import View, ViewRequest, open_view
from memory.ledger.refs import revisions_of
from memory.ledger.worktree.scan import scan_if_main
from memory.operations.alerts import close_alert, require_restorable
from memory.operations.base import Execution, Operation, Plan
from memory.operations.changes import (
    MOVED_ACROSS_PREFIX,
    READ_ONLY,
    PlannedChange,
    Skipped,
    commit_changes,
    find_nesting,
)
from memory.text.format.history_block import Op
from memory.text.paths import check_path, check_prefix


@dataclass(frozen=True)
class RestoreTarget:
    """What to restore, and to which version. With neither paths nor a prefix, it is the whole store."""

    data_version: int
    paths: Sequence[str] | None = None
    prefix: str | None = None
    undo: QuerySet[Revision] | None = field(default=None, compare=False)
    """If given, restore only these revisions' memories, each to just before the first of its revisions here."""
    text_only: bool = False
    """Restore the texts where the memories are now, and neither move nor delete any."""
    undelete: bool = False
    """Bring back the memories that are deleted now, each with its latest text. The version is ignored."""


@dataclass(frozen=True)
class RestorePlan(Plan):
    version: int
    changes: list[PlannedChange]
    skipped: list[Skipped]
    later_edits: int
    """How many revisions the restore undoes."""
    partial: bool
    """No watcher was running at that version, so the directory may have had edits that the restore lacks."""
    target: RestoreTarget

    def identity(self) -> object:
        return [self.target.undo is None, self.changes]


@dataclass(frozen=True)
class Restore(Operation[RestorePlan]):
    ref: Ref
    target: RestoreTarget
    alert: Alert | None = None
    """The alert that this restore answers. It is closed afterwards."""

    permission = Permission.RESTORE
    applies_earlier_plans = True

    def plan(self, by: Caller) -> RestorePlan:
        return plan_restore(self.ref, self.target, by=by)

    def apply(self, execution: Execution[RestorePlan]) -> RestorePlan:
        plan = execution.checked_plan()
        options = {name: True for name in ("text_only", "undelete") if getattr(self.target, name)}
        metadata = execution.metadata(Action.RESTORE, restored_version=plan.version, **options)
        head = commit_changes(self.ref, plan.changes, metadata, execution.expected_head)
        if self.alert:
            close_alert(self.alert, by=execution.by, restored_version=head)
        return replace(plan, head=head)


def plan_restore(ref: Ref, target: RestoreTarget, *, by: Caller) -> RestorePlan:
    target = _respelled(target, Speller(ref, by.visibility, min(target.data_version, OPEN - 1)))
    selected = _selection(target, by)
    scan_if_main(ref, paths=target.paths)
    with open_view(ref, by, ViewRequest(target.data_version, include_legacy=True)) as view:
        chains = _chains(view, target, selected)
        outcomes = list((_undeletions if target.undelete else _restorations)(view, target, chains))
        outcomes = [_if_writable(outcome, by.writable) for outcome in outcomes]
        changes = [outcome for outcome in outcomes if isinstance(outcome, PlannedChange)]
        left_out = [outcome for outcome in outcomes if isinstance(outcome, Skipped)]
        changes, unwritable = _without_skipped_files(view, changes, selected, strict=target.paths is not None)
        changes, blocked = _without_blocked(view, changes, target)
        memory_ids = [change.now.memory_id for change in changes]
        later = _visible_revisions(view).filter(memory__in=memory_ids, data_version__gt=view.version)
        if target.text_only:
            # A rename is not undone.
            later = later.filter(Q(former_path="") | Q(lines_added__gt=0) | Q(lines_removed__gt=0))
        later_edits = 0 if target.undelete else later.count()
        skipped = left_out + unwritable + blocked
        return RestorePlan(view.version, changes, skipped, later_edits, view.partial, target, head=view.head)


def undeleting(paths: Sequence[str] | None, prefix: str | None = None) -> RestoreTarget:
    """Return the target that brings back the deleted memories at `paths`, under `prefix`, or in the whole store."""
    return RestoreTarget(OPEN, paths, prefix, undelete=True)


def undoing_batch(ref: Ref, version: int) -> RestoreTarget:
    """Return the target that takes the memories of one batch back to just before it."""
    return RestoreTarget(max(0, version - 1), undo=revisions_of(ref).filter(data_version=version))


def undoing_alert(alert: Alert) -> RestoreTarget:
    """Return the target that takes each of an alert's memories back to just before the change that raised it."""
    require_restorable(alert)
    revisions = alert.revisions.all()
    if alert.kind in (AlertKind.MASS_DELETE, AlertKind.RETURNED_WHILE_DELETED):
        return RestoreTarget(OPEN, undo=revisions, undelete=True)
    return RestoreTarget(revisions.aggregate(first=Min("data_version"))["first"] - 1, undo=revisions)


def _respelled(target: RestoreTarget, speller: Speller) -> RestoreTarget:
    prefix = target.prefix and speller.prefix(target.prefix, deleted=True)
    paths = target.paths and list(speller.paths(target.paths, deleted=True).values())
    return replace(target, prefix=prefix, paths=paths)


def _selection(target: RestoreTarget, by: Caller) -> Q:
    """Validate the target's paths or prefix, and return a filter for them."""
    if target.paths is None:
        prefix = check_prefix(target.prefix or "")
        if by.writable.narrow(prefix) == NO_PATHS:
            by.require_writable(prefix or "/")
        return Q(path__startswith=prefix)
    if target.prefix is not None:
        raise InvalidInput("Give paths or prefix, not both.")
    if not target.paths:
        raise InvalidInput("paths is empty. To restore the whole store, leave it out.")
    if len(target.paths) > LIMITS.changes:
        raise LimitExceeded(
            "The restore names {count:,} paths; the limit is {limit:,}.", count=len(target.paths), limit=LIMITS.changes
        )
    for path in target.paths:
        by.require_writable(check_path(path))
    return Q(path__in=target.paths)


def _visible_revisions(view: View) -> QuerySet[Revision]:
    """Return the revisions under the caller's prefix, also those after the view's version."""
    return revisions_of(view.ref).filter(view.visibility.q())


def _chains(view: View, target: RestoreTarget, selected: Q) -> QuerySet[Revision]:
    """Return all revisions of the memories that the target selects."""
    if target.undelete and target.undo is not None:
        return revisions_of(view.ref).filter(memory__in=target.undo.filter(view.visibility.q()).values("memory"))
    there_then = view.at_paths().filter(selected)
    there_now = Q(path_until=OPEN)
    if target.text_only and target.paths:
        # Select one memory for each path: the one that was there then, and not one that took the path later.
        there_now &= ~Q(path__in=there_then.exclude(op=Op.DELETE).values("path"))
    named = _visible_revisions(view).filter(selected).filter(there_now | Q(id__in=there_then))
    if target.paths and (unknown := set(target.paths) - set(named.values_list("path", flat=True))):
        raise NotFound(
            "There is no memory at {path}, now or at version {version}.", path=min(unknown), version=view.version
        )
    chains = revisions_of(view.ref).filter(memory__in=named.values("memory"))
    return chains if target.undo is None else chains.filter(memory__in=target.undo.values("memory"))


def _restorations(view: View, target: RestoreTarget, chains: QuerySet[Revision]) -> Iterator[PlannedChange | Skipped]:
    """Yield what becomes of each memory that differs from its state at the target's version."""
    if target.undo is None:
        current_then = Q(data_version__lte=view.version, valid_until__gt=view.version) & ~Q(valid_until=OPEN)
    else:
        undone = target.undo.filter(memory=OuterRef("memory")).order_by("data_version").values("data_version")
        current_then = Q(valid_until=Subquery(undone[:1]))
    pasts = {past.memory_id: past for past in chains.filter(current_then)}
    heads = chains.filter(valid_until=OPEN, data_version__gt=view.version)
    unseen = revisions_of(view.ref).filter(memory__in=heads.values("memory")).exclude(before=Before.NOTHING)
    unknown_past = set(unseen.values_list("memory_id", flat=True))
    for now in heads.select_related("batch").order_by("path", "id"):
        past = pasts.get(now.memory_id)
        then = past if past and not past.deleted else None
        stays = then is None or (target.text_only and now.path_until == OPEN)
        change = PlannedChange(now, then.path if then and not stays else now.path, then=then)
        if not change.alters_something:
            continue
        if then and target.paths and view.visibility.allows(then.path):
            require_kept(then)
        if past is None and now.memory_id in unknown_past:
            yield _skipped(view, change, Message("Its state at that version is not known."))
        elif then is None and target.text_only:
            yield _skipped(view, change, Message("It had no text at that version."))
        elif then and then.erasure:
            detail = Message("Its text at that version was {erased}.", erased=Message(then.erasure))
            yield _skipped(view, change, detail)
        else:
            yield _checked(view, change)


def _undeletions(view: View, target: RestoreTarget, chains: QuerySet[Revision]) -> Iterator[PlannedChange | Skipped]:
    """Yield what becomes of each deleted memory. Its head has the text, with any edit since the delete."""
    heads = chains.filter(valid_until=OPEN, op=Op.DELETE)
    for now in heads.select_related("batch").order_by("path", "-data_version"):
        change = PlannedChange(now, now.path, then=now)
        if was_forgotten(now):
            yield _skipped(view, change, Message("It was forgotten."))
        else:
            yield _checked(view, change)


def _checked(view: View, change: PlannedChange) -> PlannedChange | Skipped:
    """Return the change, unless the caller's prefix or the store's patterns rule it out."""
    if not all(view.visibility.allows(path) for path in _paths(change)):
        return _skipped(view, change, MOVED_ACROSS_PREFIX)
    if refusal := next(filter(None, map(view.store.directory.refusal, [change.now.path, change.target_path])), None):
        return _skipped(view, change, Message("It is no longer watched: {refusal}.", refusal=refusal))
    return change


def _if_writable(outcome: PlannedChange | Skipped, writable: Visibility) -> PlannedChange | Skipped:
    """Return the outcome, unless it is a change to a path that the caller may only read."""
    if isinstance(outcome, Skipped) or all(map(writable.allows, (outcome.now.path, outcome.target_path))):
        return outcome
    return Skipped(outcome.now.path, READ_ONLY)


def _skipped(view: View, change: PlannedChange, detail: str) -> Skipped:
    """Describe a change that is left out, without naming a path outside the caller's prefix."""
    visible = [path for path in _paths(change) if view.visibility.allows(path)]
    if visible == _paths(change):
        return Skipped(change.now.path, detail)
    return Skipped(visible[0] if visible else str(view.visibility), MOVED_ACROSS_PREFIX)


def _paths(change: PlannedChange) -> list[str]:
    return [revision.path for revision in (change.now, change.then) if revision]


def _without_skipped_files(
    view: View, changes: list[PlannedChange], selected: Q, *, strict: bool
) -> tuple[list[PlannedChange], list[Skipped]]:
    """Leave out, or if `strict` refuse, the changes that would overwrite a file whose text was never recorded."""
    recorded_paths = _visible_revisions(view).values("path")
    left_alone = SkippedFile.objects.filter(selected, store=view.store, path__in=recorded_paths)
    reasons = dict(left_alone.order_by("path").values_list("path", "detail"))
    if reasons and strict:
        raise Conflict("{reason} Move the file away, then restore.", reason=reasons[min(reasons)])
    kept = [c for c in changes if c.now.path not in reasons and c.target_path not in reasons]
    return kept, [Skipped(path, detail) for path, detail in reasons.items()]


def _without_blocked(
    view: View, changes: list[PlannedChange], target: RestoreTarget
) -> tuple[list[PlannedChange], list[Skipped]]:
    """Leave out the changes whose path is taken. This repeats, because a memory that stays can block another."""
    skipped: list[Skipped] = []
    while True:
        blocked = _blocked(view, changes)
        if blocked and target.undo is None and not (target.text_only or target.undelete):
            raise Conflict(
                "{detail} Restore both paths together, restore the text only, or rename that memory first.",
                detail=next(iter(blocked.values())),
            )
        blocked = blocked or find_nesting(view.ref, changes)
        if not blocked:
            return changes, skipped
        if target.paths:
            raise Conflict("{detail} Rename or remove that first.", detail=next(iter(blocked.values())))
        skipped += [Skipped(c.now.path, blocked[c.now.memory_id]) for c in changes if c.now.memory_id in blocked]
        changes = [change for change in changes if change.now.memory_id not in blocked]


def _blocked(view: View, changes: list[PlannedChange]) -> Mapping[int, str]:
    """Return {memory id: message} for each change whose path has a live memory that the plan does not move."""
    arrivals = [c for c in changes if c.then and (c.now.deleted or c.target_path != c.now.path)]
    leaving = [c.now.memory_id for c in changes if c.op != "put"]
    occupants = revisions_of(view.ref).filter(path__in=[c.target_path for c in arrivals], path_until=OPEN)
    taken = set(occupants.exclude(op=Op.DELETE).exclude(memory__in=leaving).values_list("path", flat=True))
    blocked: dict[int, str] = {}
    for change in arrivals:
        path, to = change.now.path, change.target_path
        if to in taken and to == path:
            blocked[change.now.memory_id] = Message("Another memory has taken the path {path}.", path=path)
        elif to in taken:
            detail = Message("{path} would move back to {to}, where another memory is.", path=path, to=to)
            blocked[change.now.memory_id] = detail
        taken.add(to)
    return blocked
