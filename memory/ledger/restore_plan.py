"""Working out what a restore will do. The preview shows this very plan."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from django.db.models import OuterRef, Q, QuerySet, Subquery

from memory.access.roles import Caller, Permission, require_in_scope
from memory.errors import Conflict, InvalidInput, LimitExceeded, NotFound
from memory.ledger.lines import revisions_of
from memory.ledger.models import OPEN, Before, Revision, SkippedFile, Store
from memory.ledger.scan import scan
from memory.ledger.texts import require_kept
from memory.ledger.views import View, ViewRequest, open_view
from memory.limits import LIMITS
from memory.sentences import Sentence
from memory.text.block import Op
from memory.text.encoding import sha256
from memory.text.paths import check_path, check_prefix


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
        heads, pasts = _states(view, target, selected)
        changes, unknown = _compare(view, heads, pasts, strict=target.paths is not None)
        changes, unwritable = _without_skipped_files(view, changes, selected, strict=target.paths is not None)
        changes, blocked = _without_blocked(view, changes, strict=target.undo is None)
        later = _in_scope(view).filter(memory__in=[c.now.memory_id for c in changes], data_version__gt=view.version)
        return Plan(view.version, view.head, changes, unknown + unwritable + blocked, later.count(), view.partial)


def undoing_batch(store: Store, version: int) -> Target:
    return Target(max(0, version - 1), undo=revisions_of(store).filter(data_version=version))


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
        raise LimitExceeded(
            "The restore names {count:,} paths; the limit is {limit:,}.", count=len(target.paths), limit=LIMITS.changes
        )
    for path in target.paths:
        require_in_scope(check_path(path), scope)
    return Q(path__in=target.paths)


def _in_scope(view: View) -> QuerySet[Revision]:
    """Of any version, later ones too."""
    return revisions_of(view.store).filter(path__startswith=view.scope)


def _states(view: View, target: Target, selected: Q) -> tuple[QuerySet[Revision], QuerySet[Revision]]:
    """The heads of the target's memories that have changed since, and the revisions that they go back to."""
    named = _in_scope(view).filter(selected).filter(Q(path_until=OPEN) | Q(id__in=view.holders().filter(selected)))
    if target.paths and (unknown := set(target.paths) - set(named.values_list("path", flat=True))):
        raise NotFound(
            "There is no memory at {path}, now or at version {version}.", path=min(unknown), version=view.version
        )
    chains = revisions_of(view.store).filter(memory__in=named.values("memory"))
    if target.undo is None:
        then = Q(data_version__lte=view.version, valid_until__gt=view.version) & ~Q(valid_until=OPEN)
    else:
        chains = chains.filter(memory__in=target.undo.values("memory"))
        undone = target.undo.filter(memory=OuterRef("memory")).order_by("data_version").values("data_version")
        then = Q(valid_until=Subquery(undone[:1]))
    return chains.filter(valid_until=OPEN, data_version__gt=view.version), chains.filter(then)


def _compare(
    view: View, heads: QuerySet[Revision], pasts: QuerySet[Revision], *, strict: bool
) -> tuple[list[PlannedChange], list[Skipped]]:
    chains = revisions_of(view.store).filter(memory__in=heads.values("memory"))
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
            skipped.append(Skipped(shown, Sentence("It was moved across the edge of this token's prefix.")))
        elif past is None and now.memory_id in unknown_past:
            skipped.append(Skipped(shown, Sentence("Its state at that version is not known.")))
        elif then and then.erasure:
            skipped.append(
                Skipped(shown, Sentence("Its text at that version was {erased}.", erased=Sentence(then.erasure)))
            )
        elif refusal := next(filter(None, map(view.store.directory.refusal, paths)), None):
            skipped.append(Skipped(shown, Sentence("It is no longer watched: {refusal}.", refusal=refusal)))
        else:
            changes.append(PlannedChange(now, then))
    return changes, skipped


def _without_skipped_files(
    view: View, changes: list[PlannedChange], selected: Q, *, strict: bool
) -> tuple[list[PlannedChange], list[Skipped]]:
    """A file that Pastview leaves alone holds a text that it has no copy of."""
    left_alone = SkippedFile.objects.filter(selected, store=view.store, path__in=_in_scope(view).values("path"))
    reasons = dict(left_alone.order_by("path").values_list("path", "detail"))
    if reasons and strict:
        raise Conflict("{reason} Move the file away, then restore.", reason=reasons[min(reasons)])
    kept = [c for c in changes if c.now.path not in reasons and not (c.then and c.then.path in reasons)]
    return kept, [Skipped(path, detail) for path, detail in reasons.items()]


def _without_blocked(
    view: View, changes: list[PlannedChange], *, strict: bool
) -> tuple[list[PlannedChange], list[Skipped]]:
    """A memory that stays where it is may in turn block another, so this repeats."""
    skipped: list[Skipped] = []
    while blocked := _blocked(view, changes):
        if strict:
            raise Conflict(
                "{detail} Restore both paths together, or rename that memory first.", detail=blocked[0].detail
            )
        skipped += blocked
        stuck = {item.path for item in blocked}
        changes = [change for change in changes if change.now.path not in stuck]
    return changes, skipped


def _blocked(view: View, changes: list[PlannedChange]) -> list[Skipped]:
    """The changes whose path is held by a live memory that the plan does not move."""
    wanted = {change.then.path for change in changes if change.then}
    occupants = revisions_of(view.store).filter(path__in=wanted, path_until=OPEN).exclude(op=Op.DELETE)
    taken = set(occupants.exclude(memory__in=[c.now.memory_id for c in changes]).values_list("path", flat=True))
    blocked = []
    for change in changes:
        if change.then:
            if change.then.path in taken:
                detail = Sentence(
                    "{path} would move back to {to}, where another memory is.",
                    path=change.now.path,
                    to=change.then.path,
                )
                blocked.append(Skipped(change.now.path, detail))
            taken.add(change.then.path)
    return blocked
