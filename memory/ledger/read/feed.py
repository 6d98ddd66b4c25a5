"""The change feed: lists the batches after a version, and lets a client long-poll for the next one."""

from collections import defaultdict
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import NamedTuple

from memory.access.roles import ActorKind, Caller
from memory.access.visibility import NO_PATHS, Visibility
from memory.db.pagination import fetch_page
from memory.ledger.models import Batch, Ref
from memory.ledger.read import queries
from memory.ledger.read.spelling import Speller
from memory.ledger.read.subscriptions import Subscription, hub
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
    news: Future[None] | None = None
    """Completes when the wait is over. A caller that stops waiting before then must cancel it."""


def follow(ref: Ref, after: int | None, *, by: Caller, prefix: str = "", wait: bool = False, limit: int) -> Feed:
    """Return the batches after version `after`, or after the head if it is None.

    If there are none and `wait` is set, the feed's `news` tells the caller when to ask again.
    """
    with open_view(ref, by) as view:
        followed = view.visibility.narrow(Speller.of(view).prefix(check_prefix(prefix), deleted=True))
        if followed == NO_PATHS:
            return Feed([], view.head, False)
        after = view.head if after is None else min(after, view.head)
        feed = _read(view, after, followed, limit)
    if feed.items or not wait:
        return feed
    token_id = by.actor.id if by.actor.kind == ActorKind.TOKEN else by.personal_token_id
    return replace(feed, news=hub.subscribe(Subscription(view.branch_id, feed.version, followed.prefixes, token_id)))


def _read(view: View, after: int, followed: Visibility, limit: int) -> Feed:
    def newer_versions(count: int) -> list[int]:
        return queries.versions_after(view.ref, followed, after, count) if after < view.head else []

    page = fetch_page(newer_versions, limit, str)
    versions, more, changes = page.items, page.next is not None, defaultdict(list)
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
