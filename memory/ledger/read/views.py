"""A view is what a read sees. A request resolves it once and reads one database snapshot."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from django.db import connection, transaction
from django.db.models import QuerySet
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
    """With no version, time or tag, the present."""

    data_version: int | None = None
    at: datetime | None = None
    include_legacy: bool | None = None
    tag: str | None = None


PRESENT = ViewRequest()


@dataclass(frozen=True)
class View:
    ref: Ref
    version: int
    head: int
    moment: int
    """What was asked for, as a version. It can lie after the head, up to now."""
    include_legacy: bool
    partial: bool
    """Nobody watched the directory at this moment, so it may have held something else."""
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
        """A cache, by the id of a batch, of its message as this view's caller may read it."""
        return {}

    def lasting(self) -> "View":
        """For use outside its snapshot, where its version may no longer be the head."""
        return replace(self, head=OPEN)

    def revisions(self) -> QuerySet[Revision]:
        """All that was recorded up to this version."""
        found = revisions_of(self.ref).filter(data_version__lte=self.version)
        return found.filter(self.visibility.q()) if self.visibility.restricted else found

    def at_paths(self) -> QuerySet[Revision]:
        """The revision that holds each path, deleted and legacy ones too."""
        if self.version == self.head:
            return self.revisions().filter(path_until=OPEN)
        return self.revisions().filter(path_until__gt=self.version)

    def memories(self, *, prefix: str = "", deleted: bool = False) -> QuerySet[Revision]:
        """What a listing shows."""
        found = self.at_paths().filter(path__startswith=prefix) if prefix else self.at_paths()
        found = found if self.include_legacy else found.filter(legacy=False)
        return found if deleted else found.exclude(op=Op.DELETE)

    def erased(self) -> QuerySet[Revision]:
        """The view's memories whose text was pruned or forgotten."""
        return self.memories().exclude(erasure=Erasure.KEPT)

    def former_path(self, revision: Revision) -> str | None:
        """Where a rename came from, if the caller may know."""
        return (revision.former_path or None) if self.visibility.allows(revision.former_path) else None

    def legacy_omitted(self) -> int:
        """How many legacy files this view leaves out."""
        # Only a first scan records legacy files.
        if self.include_legacy and self.version >= (self.store.first_scan_version or 0):
            return 0
        first_omitted = self.version + 1 if self.include_legacy else 0
        return queries.count_legacy(self.ref, self.visibility, since=first_omitted, version=self.version)


@contextmanager
def snapshot() -> Iterator[None]:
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
    caller.require(Permission.READ)
    caller.require_ref(ref.branch_id)
    require_scanned(ref.store)
    with snapshot():
        yield _resolve(ref, caller, request)


def whole_view(ref: Ref) -> View:
    """Return a view of all that a line has ever held, for following history from one line to another."""
    return View(ref, OPEN, OPEN, OPEN, include_legacy=True, partial=False, visibility=ALL_PATHS)


def head_of(ref: Ref) -> int:
    if (head := queries.head(ref)) is None:
        raise _removed(ref.store)
    return head


def _removed(store: Store) -> NotFound:
    return NotFound("The store {name} was removed.", name=store.name)


def _resolve(ref: Ref, caller: Caller, request: ViewRequest) -> View:
    given = sum(value is not None for value in (request.data_version, request.at, request.tag))
    if given > 1:
        raise InvalidInput("Give only one of data_version, at and tag.")
    if request.data_version is not None and request.data_version < 0:
        raise InvalidInput("data_version must not be negative, and is {version}.", version=request.data_version)
    asked = request.data_version if request.at is None else max(0, versions.from_time(request.at))
    if request.tag is not None:
        asked = _tagged_version(ref.store, request.tag)
    found = queries.head_and_moment(ref, OPEN if asked is None else min(asked, OPEN), coverage.heard_since())
    if not found:
        raise _removed(ref.store)
    head, moment, watched = found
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
        include_legacy=not given if request.include_legacy is None else request.include_legacy,
        partial=not watched,
        visibility=caller.visibility,
    )


def _tagged_version(store: Store, name: str) -> int:
    version = Tag.objects.filter(store=store, name=printable(name)).values_list("data_version", flat=True).first()
    if version is None:
        raise NotFound("There is no tag named {name!r}.", name=name)
    return version
