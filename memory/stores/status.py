"""Reports a store's status: its counts, the state of its watcher, and the files that need attention."""

from dataclasses import dataclass, replace
from typing import Literal

from memory.core.messages import Message
from memory.ledger import coverage
from memory.ledger.models import SkippedFile, Store, TrackedFile, WatchPeriod
from memory.ledger.read.views import View
from memory.ledger.worktree.root import root_fault
from memory.stores.sharing import SHARED, is_shared
from memory.stores.upgrade import legacy_files

WatcherState = Literal["watching", "polling", "stopped", "root_missing"]
WriteProtection = Literal["leases", "grace_period"]
MOST_PROBLEMS = 1000
_FILES_PROBED = 5


@dataclass(frozen=True)
class Problem:
    path: str
    detail: str
    kind: Literal["root", "shared", "pending", "skipped", "content", "embedding"]


@dataclass(frozen=True)
class Status:
    memories: int
    legacy: int
    watcher: WatcherState
    write_protection: WriteProtection
    problems: list[Problem]


def watcher_state(store: Store) -> WatcherState:
    return _watcher_state(store, coverage.running_period(store))


def watcher_states(stores: list[Store]) -> dict[int, WatcherState]:
    """Return the state of each store's watcher, by store id."""
    periods = coverage.running_periods(stores)
    return {store.id: _watcher_state(store, periods.get(store.id)) for store in stores}


def _watcher_state(store: Store, period: WatchPeriod | None) -> WatcherState:
    if root_fault(store):
        return "root_missing"
    return "stopped" if period is None else "polling" if period.polling else "watching"


def _write_protection(store: Store) -> WriteProtection:
    """Return "leases" if Pastview can tell when a program is writing the newest files, or else "grace_period"."""
    newest = TrackedFile.objects.filter(store=store).order_by("-id").values_list("path", flat=True)[:_FILES_PROBED]
    return "leases" if all(map(store.directory.can_see_writers, newest)) else "grace_period"


def _malformed(view: View) -> list[Problem]:
    """Return the problems with the contents of the memories at the head, such as invalid fields."""
    flawed = replace(view, version=view.head, include_legacy=True).memories().exclude(problem="").order_by("path")
    return [Problem(path, detail, "content") for path, detail in flawed.values_list("path", "problem")[:MOST_PROBLEMS]]


def store_status(view: View) -> Status:
    """Return the store's status. The counts are for the view's version, but the problems are always current."""
    store, visibility = view.store, view.visibility
    if view.ref.branch:
        return Status(view.memories().count(), 0, watcher_state(store), _write_protection(store), _malformed(view))
    problems = [Problem("", fault, "root")] if (fault := root_fault(store)) else []
    if is_shared(store):
        problems.append(Problem("", SHARED, "shared"))
    delayed = TrackedFile.objects.filter(visibility.q(), store=store, pending=True).exclude(delay="")
    skipped = SkippedFile.objects.filter(visibility.q(), store=store).distinct()
    for path, delay in delayed.order_by("path").values_list("path", "delay")[:MOST_PROBLEMS]:
        reason = Message("A write is pending, and will be tried again: {delay}.", delay=delay)
        problems.append(Problem(path, reason, "pending"))
    for path, detail in skipped.order_by("path").values_list("path", "detail")[:MOST_PROBLEMS]:
        problems.append(Problem(path, detail, "skipped"))
    count, legacy = view.memories().count(), legacy_files(store, visibility).count()
    return Status(count, legacy, watcher_state(store), _write_protection(store), problems + _malformed(view))
