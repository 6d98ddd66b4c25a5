"""The clients that wait for a store's next batch. They hold no thread and no connection: one job polls for them all."""

import threading
import time
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from ctypes import Array, c_int
from dataclasses import dataclass, field

from django.db import connection

from memory.core.errors import Throttled
from memory.core.limits import LIMITS
from memory.ledger.read import queries

# Each poll compares the heads. Looking for revoked tokens and deleted branches costs more, so it has this interval.
_ACCESS_CHECK_SECONDS = 1
_IDLE_SECONDS = 5


@dataclass(eq=False)
class Subscription:
    branch_id: int
    after: int
    prefixes: tuple[str, ...]
    token_id: int | None
    news: Future[None] = field(default_factory=Future)

    def wake(self) -> None:
        # The client may have stopped waiting just now.
        with suppress(InvalidStateError):
            self.news.set_result(None)


class Hub:
    """The subscriptions of this process. It polls the database, so it sees the commits of other processes too."""

    def __init__(self) -> None:
        self._lock, self._subscriptions = threading.Lock(), set[Subscription]()
        self._counts: list[int] | Array[c_int] = [0]
        self._worker = 0
        self._subscribed = threading.Event()
        self._closed, self._access_checked_at = False, 0.0

    def share_limit(self, counts: "Array[c_int]", worker: int) -> None:
        """Apply the limit to all web workers together. Each keeps its count in its own item of the shared `counts`."""
        self._counts, self._worker = counts, worker
        counts[worker] = 0

    def subscribe(self, subscription: Subscription) -> Future[None]:
        """Return a future that completes when a followed path changes, or the branch or the token is gone."""
        with self._lock:
            if sum(self._counts) >= LIMITS.waiting_clients:
                raise Throttled("{limit:,} clients are already waiting. Try again later.", limit=LIMITS.waiting_clients)
            self._subscriptions.add(subscription)
            self._counts[self._worker] = len(self._subscriptions)
        self._subscribed.set()
        subscription.news.add_done_callback(lambda _: self._remove(subscription))
        if self._closed:
            subscription.wake()
        return subscription.news

    def close(self) -> None:
        """End every wait, now and from now on, because the server is stopping."""
        self._closed = True
        self._wake_all()

    def poll(self) -> None:
        """Wake each client whose wait is over, or wait a while for a first client. The job `feed` calls this."""
        self._subscribed.clear()
        if not (subscriptions := self._current()):
            connection.close()
            self._subscribed.wait(_IDLE_SECONDS)
            return
        try:
            self._wake(subscriptions)
        except Exception:
            # Each request then reads for itself, and reports the failure if it lasts.
            self._wake_all()
            raise

    def _wake(self, subscriptions: list[Subscription]) -> None:
        if time.monotonic() - self._access_checked_at < _ACCESS_CHECK_SECONDS:
            heads = queries.heads({subscription.branch_id for subscription in subscriptions})
            subscriptions = [s for s in subscriptions if heads.get(s.branch_id) != s.after]
        else:
            self._access_checked_at = time.monotonic()
        asked = [(subscription, prefix) for subscription in subscriptions for prefix in subscription.prefixes]
        answers = queries.poll([(s.branch_id, s.after, prefix, s.token_id) for s, prefix in asked]) if asked else []
        for (subscription, _), (head, has_news) in zip(asked, answers, strict=True):
            if has_news:
                subscription.wake()
            else:
                subscription.after = head

    def _wake_all(self) -> None:
        for subscription in self._current():
            subscription.wake()

    def _current(self) -> list[Subscription]:
        with self._lock:
            return list(self._subscriptions)

    def _remove(self, subscription: Subscription) -> None:
        with self._lock:
            self._subscriptions.discard(subscription)
            self._counts[self._worker] = len(self._subscriptions)


hub = Hub()
