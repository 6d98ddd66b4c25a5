"""The batches after a version, for clients that keep a cache, and waiting for the next one."""

import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from django.db import Error as DatabaseError
from django.db import connection

from memory import sql, waiting
from memory.access.roles import Caller
from memory.errors import Throttled
from memory.ledger.lines import batches_of, rows_on
from memory.ledger.models import Batch, Store
from memory.ledger.views import View, open_view
from memory.limits import LIMITS
from memory.text.paths import check_prefix

LONGEST_WAIT = 60
CHANGES_A_BATCH = 1000
_POLL_SECONDS = 0.05

_TOUCHES = (
    "line_id = {0} AND data_version > {1} AND (starts_with(path, {2}) OR starts_with(nullif(former_path, ''), {2}))"
)
_VERSIONS = f"""
    SELECT DISTINCT data_version FROM ledger_revision WHERE {_TOUCHES.format("%(line)s", "%(after)s", "%(prefix)s")}
    ORDER BY data_version LIMIT %(limit)s
"""
_CHANGES = f"""
    SELECT version, change.* FROM unnest(%(versions)s::bigint[]) version, LATERAL (
        SELECT path, op, sha256, former_path FROM ledger_revision
        WHERE {_TOUCHES.format("%(line)s", "version - 1", "%(prefix)s")} AND data_version <= version
        ORDER BY data_version, id LIMIT {CHANGES_A_BATCH + 1}
    ) change
"""
_NEWS = f"""
    SELECT head, head IS NULL OR head > after AND EXISTS (
        SELECT FROM ledger_revision WHERE {_TOUCHES.format("line", "after", "prefix")}
    )
    FROM unnest(%s::bigint[], %s::bigint[], %s::text[]) WITH ORDINALITY wish (line, after, prefix, number)
    LEFT JOIN ledger_line ON id = line ORDER BY number
"""


class FeedChange(NamedTuple):
    path: str
    op: str
    sha256: str | None
    former_path: str | None


@dataclass(frozen=True)
class FeedItem:
    batch: Batch
    changes: list[FeedChange]
    truncated: bool


@dataclass(frozen=True)
class Feed:
    items: list[FeedItem]
    """Oldest first."""
    version: int
    """All up to this is told."""
    more: bool


def follow(store: Store, after: int | None, *, by: Caller, prefix: str = "", wait: float = 0, limit: int) -> Feed:
    """With no `after`, from the head. If there is nothing, wait for up to `wait` seconds."""
    with open_view(store, by) as view:
        shorter, longer = sorted([check_prefix(prefix), by.scope], key=len)
        if not longer.startswith(shorter):
            return Feed([], view.head, False)
        after = view.head if after is None else min(after, view.head)
        feed = _read(view, after, longer, limit)
    if feed.items or not wait:
        return feed
    with waiting.standing_aside():
        _lookout.wait(_Wish(view.line_id, feed.version, longer), min(wait, LONGEST_WAIT))
    with open_view(store, by) as view:
        return _read(view, feed.version, longer, limit)


def _read(view: View, after: int, prefix: str, limit: int) -> Feed:
    known = {"line": view.line_id, "prefix": prefix}
    found = (
        rows_on(view.store, _VERSIONS, known | {"after": after, "limit": limit + 1}, replan=True)
        if after < view.head
        else []
    )
    versions = [version for (version,) in found[:limit]]
    changes = defaultdict(list)
    for version, path, op, digest, former in versions and rows_on(
        view.store, _CHANGES, known | {"versions": versions}, replan=True
    ):
        # To someone who sees one end of a rename, it is a create or a delete.
        if not path.startswith(prefix):
            path, op, former = former, "delete", ""
        elif former and not former.startswith(prefix):
            op, former = op if op == "delete" else "create", ""
        changes[version].append(FeedChange(path, op, None if op == "delete" else digest, former or None))
    items = [
        FeedItem(batch, listed[:CHANGES_A_BATCH], len(listed) > CHANGES_A_BATCH)
        for batch in batches_of(view.store).filter(data_version__in=versions).order_by("data_version")
        for listed in [changes[batch.data_version]]
    ]
    more = len(found) > limit
    return Feed(items, versions[-1] if more else view.head, more)


@dataclass(eq=False)
class _Wish:
    line_id: int
    after: int
    prefix: str
    granted: threading.Event = field(default_factory=threading.Event)


class _Lookout:
    """One thread asks the database for all who wait. So it also sees what other processes commit."""

    def __init__(self) -> None:
        self._lock, self._wishes, self._running = threading.Lock(), set[_Wish](), False

    def wait(self, wish: _Wish, seconds: float) -> None:
        with self._lock:
            if len(self._wishes) >= LIMITS.waiting_clients:
                raise Throttled("{limit:,} clients are already waiting. Try again later.", limit=LIMITS.waiting_clients)
            self._wishes.add(wish)
            if not self._running:
                threading.Thread(target=self._watch, name="Feed", daemon=True).start()
                self._running = True
        wish.granted.wait(seconds)
        with self._lock:
            self._wishes.discard(wish)

    def _watch(self) -> None:
        try:
            while wishes := self._current():
                self._grant(wishes)
                time.sleep(_POLL_SECONDS)
        finally:
            connection.close()

    def _current(self) -> list[_Wish]:
        with self._lock:
            self._running = bool(self._wishes)
            return list(self._wishes)

    def _grant(self, wishes: list[_Wish]) -> None:
        columns = [[w.line_id for w in wishes], [w.after for w in wishes], [w.prefix for w in wishes]]
        try:
            answers = sql.rows(_NEWS, columns, replan=True)
        except DatabaseError:
            # Each of them then reads for itself, and reports the failure if it lasts.
            connection.close()
            answers = [(None, True)] * len(wishes)
        for wish, (head, has_news) in zip(wishes, answers, strict=True):
            if has_news or waiting.closing.is_set():
                wish.granted.set()
            else:
                wish.after = head


_lookout = _Lookout()
