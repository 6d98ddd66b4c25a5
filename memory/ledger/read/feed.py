"""The change feed: lists the batches after a version, and lets a client long-poll for the next one."""

import threading
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from django.db import connection

from memory.access.roles import ActorKind, Caller
from memory.access.visibility import NO_PATHS, Visibility
from memory.core import waiting
from memory.core.errors import NotFound, Throttled
from memory.core.limits import LIMITS
from memory.ledger.models import Batch, Branch, Ref
from memory.ledger.read import queries
from memory.ledger.read.spelling import Speller
from memory.ledger.read.views import View, open_view
from memory.ledger.refs import batches_of
from memory.text.paths import check_prefix

LONGEST_WAIT = 60
CHANGES_A_BATCH = 1000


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
    """The batches, oldest first."""
    version: int
    """The client has received every batch up to this version, and passes it as `after` next time."""
    more: bool


def follow(ref: Ref, after: int | None, *, by: Caller, prefix: str = "", wait: float = 0, limit: int) -> Feed:
    """Return the batches after version `after`, or after the head if it is None. Wait up to `wait` seconds for one."""
    with open_view(ref, by) as view:
        followed = view.visibility.narrow(Speller.of(view).prefix(check_prefix(prefix), deleted=True))
        if followed == NO_PATHS:
            return Feed([], view.head, False)
        after = view.head if after is None else min(after, view.head)
        feed = _read(view, after, followed, limit)
    if feed.items or not wait:
        return feed
    token_id = by.actor.id if by.actor.kind == ActorKind.TOKEN else by.personal_token_id
    with waiting.long_wait():
        hub.wait(_Subscription(view.branch_id, feed.version, followed.prefixes, token_id), min(wait, LONGEST_WAIT))
    with open_view(ref, by) as view:
        if ref.branch and not Branch.objects.filter(id=ref.branch_id, deleted_at=None).exists():
            raise NotFound("The branch {name} was deleted.", name=ref.branch.name)
        # The folder may have appeared during the wait, in another spelling.
        followed = view.visibility.narrow(Speller.of(view).prefix(prefix, deleted=True))
        return _read(view, feed.version, followed, limit)


def _read(view: View, after: int, followed: Visibility, limit: int) -> Feed:
    newer = queries.versions_after(view.ref, followed, after, limit + 1) if after < view.head else []
    versions, more, changes = newer[:limit], len(newer) > limit, defaultdict(list)
    for version, path, op, digest, former in queries.changes_at(view.ref, followed, versions, CHANGES_A_BATCH + 1):
        # A caller who can see only one of a rename's two paths gets it as a create or a delete.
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
    return Feed(items, versions[-1] if more else view.head, more)


@dataclass(eq=False)
class _Subscription:
    branch_id: int
    after: int
    prefixes: tuple[str, ...]
    token_id: int | None
    woken: threading.Event = field(default_factory=threading.Event)


class _FeedHub:
    """The requests that wait for a batch. One query polls for them all, and sees other processes' commits too."""

    def __init__(self) -> None:
        self._lock, self._subscriptions = threading.Lock(), set[_Subscription]()

    def wait(self, subscription: _Subscription, seconds: float) -> None:
        with self._lock:
            if len(self._subscriptions) >= LIMITS.waiting_clients:
                raise Throttled("{limit:,} clients are already waiting. Try again later.", limit=LIMITS.waiting_clients)
            self._subscriptions.add(subscription)
        subscription.woken.wait(seconds)
        with self._lock:
            self._subscriptions.discard(subscription)

    def poll(self) -> None:
        """Wake each request whose wait is over. The job `feed` calls this."""
        with self._lock:
            subscriptions = list(self._subscriptions)
        if not subscriptions:
            return connection.close()
        try:
            self._wake(subscriptions)
        except Exception:
            # Each request then reads for itself, and reports the failure if it lasts.
            for subscription in subscriptions:
                subscription.woken.set()
            raise

    def _wake(self, subscriptions: list[_Subscription]) -> None:
        asked = [(subscription, prefix) for subscription in subscriptions for prefix in subscription.prefixes]
        answers = queries.poll([(s.branch_id, s.after, prefix, s.token_id) for s, prefix in asked])
        for (subscription, _), (head, has_news) in zip(asked, answers, strict=True):
            if has_news or waiting.closing.is_set():
                subscription.woken.set()
            else:
                subscription.after = head


hub = _FeedHub()
