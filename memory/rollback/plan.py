"""Plans a rollback: finds the tainted memories, and applies the caller's choices and correction to them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from memory.access.roles import Caller
from memory.core.errors import Conflict, InvalidInput
from memory.core.messages import Message
from memory.ledger.models import Ref, SkippedFile
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import View, open_view
from memory.ledger.worktree.scan import scan_if_main
from memory.ledger.write.requests import ChangeRequest, checked_paths, respelled
from memory.operations.base import Plan
from memory.operations.changes import PlannedChange, find_nesting
from memory.rollback.cleaning import Fate, RollbackItem, clean
from memory.rollback.roots import Root, find_revisions
from memory.rollback.taint import spread


@dataclass(frozen=True)
class RollbackRequest:
    roots: Sequence[Root]
    exclude: Collection[str] = ()
    """The paths of memories to leave unchanged. Memories that were derived from them are still rolled back."""
    force: Collection[str] = ()
    """The paths of conflicts to resolve by restoring the lines from before the bad edit."""
    quarantine: Collection[str] = ()
    """The paths of memories to delete, instead of only undoing their bad edits."""
    correction: ChangeRequest | None = None
    """A memory to write in the same batch."""


@dataclass(frozen=True)
class Correction:
    change: ChangeRequest
    replaces: RollbackItem | None
    """The tainted memory that the correction overwrites. The rollback makes no other change to that memory."""


@dataclass(frozen=True)
class RollbackPlan(Plan):
    items: list[RollbackItem] = field(default_factory=list)
    """The tainted memories, nearest to the roots first."""
    carriers: set[int] = field(default_factory=set)
    """The ids of the revisions, on any branch, whose text contains a bad edit."""
    correction: Correction | None = None

    @property
    def uncorrected(self) -> list[RollbackItem]:
        """The items except the one that the correction overwrites."""
        return [item for item in self.items if not self.correction or item is not self.correction.replaces]

    @property
    def changes(self) -> list[PlannedChange]:
        return [change for item in self.uncorrected if (change := item.change)]

    @property
    def conflicts(self) -> list[RollbackItem]:
        return [item for item in self.uncorrected if item.fate == Fate.CONFLICT]

    @property
    def changed_files(self) -> int:
        return len(self.changes) + bool(self.correction)

    def identity(self) -> object:
        replaced = self.correction.replaces if self.correction else None
        return [self.changes, [item.head for item in self.conflicts], replaced.head if replaced else None]


def require_may_roll_back(by: Caller) -> None:
    by.require_all_folders(Message("roll back, which can reach any folder"))


def plan_rollback(ref: Ref, request: RollbackRequest, *, by: Caller) -> RollbackPlan:
    require_may_roll_back(by)
    if not request.roots:
        raise InvalidInput("A rollback needs at least one root.")
    request = _respelled(request, Speller(ref))
    corrected = checked_paths([request.correction] if request.correction else [], by)
    plan = _plan(ref, request, by)
    # Scan only the plan's files for unrecorded edits, so that the cost does not grow with the store.
    paths = {*corrected, *(item.head.path for item in plan.items)}
    return plan if scan_if_main(ref, paths=paths) == plan.head else _plan(ref, request, by)


def _respelled(request: RollbackRequest, speller: Speller) -> RollbackRequest:
    """Return the request with each path of its choices and its correction in the Unicode form that the store uses."""
    stored = speller.paths([*request.exclude, *request.force, *request.quarantine], deleted=True)
    return replace(
        request,
        exclude={stored[path] for path in request.exclude},
        force={stored[path] for path in request.force},
        quarantine={stored[path] for path in request.quarantine},
        correction=request.correction and respelled([request.correction], speller)[0],
    )


def _plan(ref: Ref, request: RollbackRequest, by: Caller) -> RollbackPlan:
    with open_view(ref, by) as view:
        roots = [(root, revision) for root in request.roots for revision in find_revisions(view, root)]
        whole = {revision.memory_id for root, revision in roots if root.whole}
        oldest_first = sorted((revision for _, revision in roots), key=lambda r: (r.data_version, r.id))
        tainted = spread(view, oldest_first, whole)
        items = _with_free_paths(view, [_with_choice(item, request) for item in clean(tainted.memories)])
        correction = _plan_correction(view, request.correction, items)
    if unknown := {*request.exclude, *request.force, *request.quarantine} - {item.head.path for item in items}:
        raise InvalidInput("{path} is not among the memories that this rollback reaches.", path=min(unknown))
    return RollbackPlan(items, tainted.carriers, correction, head=view.head)


def _plan_correction(view: View, change: ChangeRequest | None, items: list[RollbackItem]) -> Correction | None:
    """Pair the correction with the memory that it overwrites, if any. Raise Conflict unless that one is tainted."""
    if change is None:
        return None
    existing = view.at_paths().filter(path=change.path).first()
    replaces = next((item for item in items if item.head == existing), None)
    if existing and not existing.deleted and replaces is None:
        raise Conflict("{path} already exists.", path=change.path)
    others = (item.change for item in items if item is not replaces)
    if moving := next((other for other in others if other and other.target_path == change.path), None):
        raise Conflict(
            "The rollback moves {old} back to {path}. Give the correction another path.",
            old=moving.now.path,
            path=change.path,
        )
    return Correction(change, replaces)


def _with_choice(item: RollbackItem, request: RollbackRequest) -> RollbackItem:
    """Apply the caller's choice to exclude, quarantine or force a memory."""
    path = item.head.path
    if item.fate == Fate.CLEAN:
        return item
    if path in request.exclude:
        return replace(item, fate=Fate.EXCLUDED)
    if path in request.quarantine:
        return replace(item, fate=Fate.CLEAN if item.head.deleted else Fate.QUARANTINE)
    return replace(item, fate=Fate.REVERT) if path in request.force and item.cleaned else item


def _with_free_paths(view: View, items: list[RollbackItem]) -> list[RollbackItem]:
    """Cancel each move back to a path that is taken, and make a conflict of each change that can't be written."""
    changes = [change for item in items if (change := item.change)]
    wanted = [change.target_path for change in changes if not change.deletes]
    leaving = [change.now.memory_id for change in changes if change.deletes]
    staying = view.memories().filter(path__in=wanted).exclude(memory_id__in=leaving)
    occupants, placed = dict(staying.values_list("path", "memory_id")), []
    skipped_files = SkippedFile.objects.filter(store=view.store)
    skipped = {} if view.ref.branch else dict(skipped_files.values_list("path", "detail"))
    for item in items:
        head, change = item.head, item.change
        if not change:
            placed.append(item)
        elif refusal := view.store.directory.refusal(head.path) or skipped.get(head.path, "").removesuffix("."):
            placed.append(_blocked(item, Message("It is no longer watched: {refusal}.", refusal=refusal)))
        elif change.deletes or occupants.setdefault(change.target_path, head.memory_id) == head.memory_id:
            placed.append(item)
        else:
            in_place = replace(change, target_path=head.path)
            fate = Fate.REVERT if in_place.alters_something and not head.deleted else Fate.CLEAN
            detail = Message("Another memory has its former path.")
            placed.append(replace(item, fate=fate, cleaned=in_place, detail=detail))
    return _without_nesting_conflicts(view, placed)


def _blocked(item: RollbackItem, detail: str) -> RollbackItem:
    """Return the item as a conflict that can't be forced."""
    return replace(item, fate=Fate.CONFLICT, cleaned=None, detail=detail)


def _without_nesting_conflicts(view: View, items: list[RollbackItem]) -> list[RollbackItem]:
    """Turn into a conflict each revert whose path is in use as a folder, or lies inside a file."""
    # A memory that stays where it is may in turn be in another's way, so this repeats.
    while nested := find_nesting(view.ref, [change for item in items if (change := item.change)]):
        items = [_blocked(item, detail) if (detail := nested.get(item.head.memory_id)) else item for item in items]
    return items
