"""The batches after a version, for clients that keep a cache, and waiting for the next one."""

import logging
import threading
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from django.db import InterfaceError, OperationalError, connection
from django.utils import timezone

from memory.access.roles import ActorKind, Caller
from memory.access.visibility import NO_PATHS, Visibility, visible_sql
from memory.core import waiting
from memory.core.errors import NotFound, PastviewError, Throttled
from memory.core.limits import LIMITS
from memory.db import sql
from memory.ledger.models import Batch, Branch, Ref
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import View, open_view
from memory.ledger.refs import batches_of, rows_on
from memory.text.paths import check_prefix

logger = logging.getLogger(__name__)

LONGEST_WAIT = 60
CHANGES_A_BATCH = 1000
_POLL_SECONDS = 0.05

_TOUCHES = f"line_id = %(branch)s AND ({visible_sql()} OR {visible_sql('former_path')})"
_VERSIONS = f"""
    SELECT DISTINCT data_version FROM ledger_revision WHERE {_TOUCHES} AND data_version > %(after)s
    ORDER BY data_version LIMIT %(limit)s
"""
_CHANGES = f"""
    SELECT version, change.* FROM unnest(%(versions)s::bigint[]) version, LATERAL (
        SELECT path, op, sha256, former_path FROM ledger_revision
        WHERE {_TOUCHES} AND data_version > version - 1 AND data_version <= version
        ORDER BY data_version, id LIMIT {CHANGES_A_BATCH + 1}
    ) change
"""
# A wait also ends when its line or its token does.
_NEWS = f"""
    SELECT head, head IS NULL OR deleted_at IS NOT NULL OR head > after AND EXISTS (
        SELECT FROM ledger_revision WHERE line_id = branch AND data_version > after
        AND ({visible_sql("path", "prefix")} OR {visible_sql("former_path", "prefix")})
    ) OR EXISTS (
        SELECT FROM access_token WHERE access_token.id = token AND (revoked_at IS NOT NULL OR expires_at <= %s)
    )
    FROM unnest(%s::bigint[], %s::bigint[], %s::text[], %s::bigint[])
    WITH ORDINALITY subscription (branch, after, prefix, token, number)
    LEFT JOIN ledger_line ON id = branch ORDER BY number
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


def follow(ref: Ref, after: int | None, *, by: Caller, prefix: str = "", wait: float = 0, limit: int) -> Feed:
    """With no `after`, from the head. If there is nothing, wait for up to `wait` seconds."""
    with open_view(ref, by) as view:
        followed = view.visibility.narrow(Speller.of(view).prefix(check_prefix(prefix), deleted=True))
        if followed == NO_PATHS:
            return Feed([], view.head, False)
        after = view.head if after is None else min(after, view.head)
        feed = _read(view, after, followed, limit)
    if feed.items or not wait:
        return feed
    token_id = by.actor.id if by.actor.kind == ActorKind.TOKEN else None
    with waiting.standing_aside():
        _lookout.wait(_Subscription(view.branch_id, feed.version, followed.prefix, token_id), min(wait, LONGEST_WAIT))
    with open_view(ref, by) as view:
        if ref.branch and not Branch.objects.filter(id=ref.branch_id, deleted_at=None).exists():
            raise NotFound("The branch {name} was deleted.", name=ref.branch.name)
        # The folder may have appeared during the wait, in another spelling.
        followed = view.visibility.narrow(Speller.of(view).prefix(followed.prefix, deleted=True))
        return _read(view, feed.version, followed, limit)


def _read(view: View, after: int, followed: Visibility, limit: int) -> Feed:
    known = {"branch": view.branch_id, **followed.parameters}
    found = (
        rows_on(view.ref, _VERSIONS, known | {"after": after, "limit": limit + 1}, replan=True)
        if after < view.head
        else []
    )
    versions = [version for (version,) in found[:limit]]
    changes = defaultdict(list)
    for version, path, op, digest, former in versions and rows_on(
        view.ref, _CHANGES, known | {"versions": versions}, replan=True
    ):
        # To someone who sees one end of a rename, it is a create or a delete.
        if not followed.allows(path):
            path, op, former = former, "delete", ""
        elif former and not followed.allows(former):
            op, former = op if op == "delete" else "create", ""
        changes[version].append(FeedChange(path, op, None if op == "delete" else digest, former or None))
    items = [
        FeedItem(batch, listed[:CHANGES_A_BATCH], len(listed) > CHANGES_A_BATCH)
        for batch in batches_of(view.ref).filter(data_version__in=versions).order_by("data_version")
        for listed in [changes[batch.data_version]]
    ]
    more = len(found) > limit
    return Feed(items, versions[-1] if more else view.head, more)


@dataclass(eq=False)
class _Subscription:
    branch_id: int
    after: int
    prefix: str
    token_id: int | None
    granted: threading.Event = field(default_factory=threading.Event)


class _FeedHub:
    """One thread asks the database for all who wait. So it also sees what other processes commit."""

    def __init__(self) -> None:
        self._lock, self._wishes, self._running = threading.Lock(), set[_Subscription](), False

    def wait(self, wish: _Subscription, seconds: float) -> None:
        with self._lock:
            if len(self._wishes) >= LIMITS.waiting_clients:
                raise Throttled("{limit:,} clients are already waiting. Try again later.", limit=LIMITS.waiting_clients)
            if not self._running:
                threading.Thread(target=self._watch, name="Feed", daemon=True).start()
                self._running = True
            self._wishes.add(wish)
        wish.granted.wait(seconds)
        with self._lock:
            self._wishes.discard(wish)

    def _watch(self) -> None:
        failing = False
        while wishes := self._current():
            try:
                self._grant(wishes)
                failing = False
            except Exception as error:
                if not failing and not isinstance(error, PastviewError | OperationalError | InterfaceError):
                    logger.exception("Polling for the feed failed and will go on")
                failing = True
                # Each request then reads for itself, and reports the failure if it lasts.
                for wish in wishes:
                    wish.granted.set()
                with suppress(Exception):
                    connection.close()
            time.sleep(_POLL_SECONDS)
        connection.close()

    def _current(self) -> list[_Subscription]:
        with self._lock:
            self._running = bool(self._wishes)
            return list(self._wishes)

    def _grant(self, wishes: list[_Subscription]) -> None:
        columns = zip(*((wish.branch_id, wish.after, wish.prefix, wish.token_id) for wish in wishes), strict=True)
        answers = sql.rows(_NEWS, [timezone.now(), *map(list, columns)], replan=True)
        for wish, (head, has_news) in zip(wishes, answers, strict=True):
            if has_news or waiting.closing.is_set():
                wish.granted.set()
            else:
                wish.after = head


_lookout = _FeedHub()
