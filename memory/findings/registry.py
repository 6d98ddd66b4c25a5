"""The registry of checks, and what a check gets and returns."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import TypeVar

from django.db.models import QuerySet

from memory.findings import checks
from memory.findings.changes import Change
from memory.ledger.models import Alert, FindingKind, Revision, Store


class Reads(Enum):
    """Which revisions a check examines, which also decides when its findings close."""

    HEADS = auto()
    """The current text of each live memory. A finding closes when the check stops reporting it."""
    ADDED_LINES = auto()
    """Each live revision whose previous text is known. A finding closes when its line leaves the current text."""
    HISTORY = auto()
    """Each revision, deleted ones too. A finding closes when every revision that has it is pruned or forgotten."""


@dataclass(frozen=True)
class Hit:
    """A line that a check reports. The job turns it into a finding, or matches it with an existing one."""

    change: Change
    kind: FindingKind
    line: int
    """From 1."""
    rule: str = ""
    """The name of the rule, in at most 64 characters. It is stored, so it must not come from the text."""
    span: tuple[int, int] | None = None
    """The start and the end of the characters in the line to highlight."""
    key: str | None = None
    """What makes two hits of one kind in one memory the same finding, if not the line. Only its hash is stored."""
    other: tuple[int, int] | None = None
    """The revision id and the number of a second line. A pair is one finding, from whichever side it is reported."""
    reference: int | None = None
    """A number for `Check.describe`, such as a limit or the id of a row."""


class Check:
    """The base class of checks. The job calls its methods in a transaction, under the store's findings lock."""

    name: str
    """It is stored in the check's cursors, so it must never change."""
    kinds: Collection[FindingKind]
    reads = Reads.HEADS
    rules_version = 1
    """Raise it when the rules change, to have every store checked again. Dismissals are kept."""

    def find(self, store: Store, changes: Sequence[Change]) -> Iterable[Hit]:
        """Return the hits in `changes`. If it raises, it is called again for each change alone."""
        raise NotImplementedError

    def describe(self, finding: Alert) -> str:
        """Return a `Message` that says what is wrong, without any memory text, path or query."""
        raise NotImplementedError

    def index(self, store: Store, heads: Sequence[Change]) -> Iterable[int]:
        """Update the check's own tables, and return the ids of other memories to examine again.

        It runs before `find`. `heads` are the changed memories, including deleted ones. For `Reads.ADDED_LINES` they
        are all new revisions, oldest first, and the result is ignored. It does not run for `Reads.HISTORY`.
        """
        return ()

    def checkpoints(self, stores: Collection[Store]) -> dict[int, str]:
        """Return, by store id, a short string that sums up what the hits depend on besides the texts.

        Sessions and synced folders are examples. When the string changes, the job calls `outdated`. The job looks only
        when `activity` in `runner/queries.py` has changed, so add any new source of change there too.
        """
        return {}

    def outdated(self, store: Store, checkpoint: str) -> QuerySet[Revision]:
        """Return the revisions to examine again because of what happened after `checkpoint`, which is "" at first."""
        return Revision.objects.none()

    def find_reworded(self, store: Store, finding: Alert, head: Change) -> int | None:
        """Return the line of `head` that still has the finding's cause, after the finding's own line has gone."""
        return None

    def drop_erased(self, store: Store) -> None:
        """Delete what the check's own tables derived from pruned or forgotten revisions."""


_Registered = TypeVar("_Registered", bound=type[Check])
_checks: dict[str, Check] = {}


def register(check: _Registered) -> _Registered:
    _checks[check.name] = check()
    return check


@cache
def _import_checks() -> None:
    for module in iter_modules(checks.__path__):
        import_module(f"{checks.__name__}.{module.name}")


def all_checks() -> dict[str, Check]:
    _import_checks()
    return _checks


def check_for(kind: str) -> Check | None:
    return next((check for check in all_checks().values() if kind in check.kinds), None)
