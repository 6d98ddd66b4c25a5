"""Opens views. A view fixes the ref, the version and the visible paths of a read, in one database snapshot."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from django.db import connection, transaction
from django.db.models import Q, QuerySet
from psycopg import IsolationLevel

from memory.access.roles import Caller, Permission
from memory.access.visibility import ALL_PATHS, Visibility
from memory.core.errors import InvalidInput, NotFound
from memory.ledger import coverage, queries
from memory.ledger.models import OPEN, Erasure, Ref, Revision, Store, Tag
from memory.ledger.refs import batches_of, revisions_of
from memory.ledger.stores import require_scanned
from memory.text import versions
from memory.text.encoding import printable
from memory.text.format.history_block import Op


@dataclass(frozen=True)
class ViewRequest:
    """The version, time or tag that a caller asks to read. With none of them, it means the present."""

    data_version: int | None = None
    at: datetime | None = None
    include_legacy: bool | None = None
    tag: str | None = None


PRESENT = ViewRequest()


@dataclass(frozen=True)
class View:
    """One ref at one version, as one caller may see it."""

    ref: Ref
    version: int
    head: int
    moment: int
    """The time that was asked for, as a version. It can be later than the head, but not later than now."""
    include_legacy: bool
    partial: bool
    """No watcher was running at `moment`, so the directory may have had edits that the view lacks."""
    visibility: Visibility

    @property
    def store(self) -> Store:
        return self.ref.store

    @property
    def branch_id(self) -> int:
        return self.ref.branch_id

    @property
    def parameters(self) -> dict[str, Any]:
        """The parameters of a SQL statement that reads this view: `branch`, `version` and those of `visible_sql`."""
        return {"branch": self.branch_id, "version": self.version, **self.visibility.parameters}

    @cached_property
    def messages(self) -> dict[int, str]:
        """A cache of batch messages by batch id, in the form that this view's caller may read."""
        return {}

    @cached_property
    def creations(self) -> dict[int, int | None]:
        """A cache of the version that created each memory, by memory id. It is None where that is unknown."""
        return {}

    def lasting(self) -> "View":
        """Return a copy that stays correct outside the snapshot, where its version may no longer be the head."""
        return replace(self, head=OPEN)

    def revisions(self) -> QuerySet[Revision]:
        """Return all visible revisions up to the view's version, including replaced ones."""
        recorded = revisions_of(self.ref).filter(data_version__lte=self.version)
        return recorded.filter(self.visibility.q()) if self.visibility.restricted else recorded

    def at_paths(self) -> QuerySet[Revision]:
        """Return the revision at each visible path, including deleted and legacy ones."""
        if self.version == self.head:
            return self.revisions().filter(path_until=OPEN)
        return self.revisions().filter(path_until__gt=self.version)

    def memories(self, *, prefix: str = "", deleted: bool = False) -> QuerySet[Revision]:
        """Return the live revisions under `prefix`, as a listing shows them. With `deleted`, add the deleted ones."""
        return self.at_paths().filter(self.listed(prefix=prefix, deleted=deleted))

    def listed(self, *, prefix: str = "", deleted: bool = False) -> Q:
        """Return the filter that picks `memories` from `at_paths`."""
        listed = Q(path__startswith=prefix) if prefix else Q()
        listed = listed if self.include_legacy else listed & Q(legacy=False)
        return listed if deleted else listed & ~Q(op=Op.DELETE)

    def erased(self) -> QuerySet[Revision]:
        """Return the view's live revisions whose text was pruned or forgotten."""
        return self.memories().exclude(erasure=Erasure.KEPT)

    def former_path(self, revision: Revision) -> str | None:
        """Return the path that the revision was renamed from, or None if there is none or the caller can't see it."""
        return (revision.former_path or None) if self.visibility.allows(revision.former_path) else None

    def legacy_omitted(self) -> int:
        """Return how many legacy files this view leaves out."""
        # Only a first scan records legacy files.
        if self.include_legacy and self.version >= (self.store.first_scan_version or 0):
            return 0
        first_omitted = self.version + 1 if self.include_legacy else 0
        return queries.count_legacy(self.ref, self.visibility, since=first_omitted, version=self.version)


@contextmanager
def snapshot() -> Iterator[None]:
    """Run the block in a read-only transaction that sees one snapshot of the database."""
    connection.close_if_health_check_failed()
    connection.ensure_connection()
    session = connection.connection
    # psycopg puts these into its BEGIN, where SET TRANSACTION would cost another round trip.
    session.isolation_level, session.read_only = IsolationLevel.REPEATABLE_READ, True
    try:
        with transaction.atomic(durable=True):
            yield
    finally:
        if not session.closed:
            session.isolation_level = session.read_only = None


@contextmanager
def open_view(ref: Ref, caller: Caller, request: ViewRequest = PRESENT) -> Iterator[View]:
    """Check that the caller may read the ref, and yield the requested view inside a database snapshot."""
    require_readable(ref, caller)
    with snapshot():
        if not (row := queries.head_and_moment(ref, asked_version(ref, request), coverage.heard_since())):
            raise _removed(ref.store)
        yield resolve_view(ref, caller, request, row)


def require_readable(ref: Ref, caller: Caller) -> None:
    caller.require(Permission.READ)
    caller.require_ref(ref.branch_id)
    require_scanned(ref.store)


def whole_view(ref: Ref) -> View:
    """Return an unrestricted view of the ref's whole history, for following a change across branches."""
    return View(ref, OPEN, OPEN, OPEN, include_legacy=True, partial=False, visibility=ALL_PATHS)


def head_of(ref: Ref) -> int:
    if (head := queries.head(ref)) is None:
        raise _removed(ref.store)
    return head


def _removed(store: Store) -> NotFound:
    return NotFound("The store {name} was removed.", name=store.name)


def asked_version(ref: Ref, request: ViewRequest) -> int:
    """Return the version that the request names, which may lie in the future. For the present, return `OPEN`."""
    if sum(value is not None for value in (request.data_version, request.at, request.tag)) > 1:
        raise InvalidInput("Give only one of data_version, at and tag.")
    if request.data_version is not None and request.data_version < 0:
        raise InvalidInput("data_version must not be negative, and is {version}.", version=request.data_version)
    asked = request.data_version if request.at is None else max(0, versions.from_time(request.at))
    if request.tag is not None:
        asked = _tagged_version(ref.store, request.tag)
    return OPEN if asked is None else min(asked, OPEN)


def resolve_view(ref: Ref, caller: Caller, request: ViewRequest, head_and_moment: tuple[int, int, bool]) -> View:
    """Return the requested view, given the row of `queries.head_and_moment`."""
    head, moment, watched = head_and_moment
    is_present = request.data_version is None and request.at is None and request.tag is None
    version = min(moment, head)
    if request.at is not None:
        batches = batches_of(ref).filter(data_version__lte=moment)
        version = batches.order_by("-data_version").values_list("data_version", flat=True).first() or moment
    if ref.branch and moment > ref.branch.fork:
        watched = coverage.was_watched(ref.store, ref.branch.fork)
    return View(
        ref=ref,
        version=version,
        head=head,
        moment=moment,
        include_legacy=is_present if request.include_legacy is None else request.include_legacy,
        partial=not watched,
        visibility=caller.visibility,
    )


def _tagged_version(store: Store, name: str) -> int:
    version = Tag.objects.filter(store=store, name=printable(name)).values_list("data_version", flat=True).first()
    if version is None:
        raise NotFound("There is no tag named {name!r}.", name=name)
    return version
