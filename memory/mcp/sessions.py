"""Starts, finds and ends MCP sessions. What each has read is kept in the database, for every web worker to use."""

import hmac
import secrets
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from memory.access.credentials import secret_digest
from memory.access.models import Token
from memory.core.errors import NotFound
from memory.db.locks import LockSpace, locked_if_free
from memory.ledger.models import Store
from memory.mcp.models import McpSession

IDLE_LIMIT = timedelta(days=7)
MOST_SESSIONS = 10_000
"""For each token. A further one ends the session that has been idle the longest."""
MOST_READINGS = 1000
"""For each session. The client must read a memory again if it has read or written this many others since."""
_LAST_USE_PRECISION = timedelta(minutes=1)


@dataclass(frozen=True)
class Session:
    """A session whose id the client has presented. A `name` identifies a memory in one branch or task."""

    row_id: int
    secret: bytes = field(repr=False)

    def take_turn(self) -> AbstractContextManager[bool]:
        """Lock the session during the block, and yield True. If another call has the lock, yield False at once."""
        return locked_if_free(LockSpace.MCP_SESSION, self.row_id % 2**31)

    def load_reading(self, name: str) -> dict[str, Any]:
        return self._readings(self._row()).get(self._key(name), {})

    @transaction.atomic
    def save_reading(self, name: str, reading: dict[str, Any]) -> None:
        """Replace what the client has read of one memory. An empty `reading` removes it."""
        # The lock of `take_turn` is not enough: a call that waits for the chat model releases it with its connection.
        readings = self._readings(self._row().select_for_update())
        readings.pop(self._key(name), None)
        if reading:
            readings[self._key(name)] = reading
        self._row().update(readings=list(readings.items())[-MOST_READINGS:])

    def end(self) -> None:
        self._row().delete()

    def _row(self) -> QuerySet[McpSession]:
        return McpSession.objects.filter(id=self.row_id)

    def _key(self, name: str) -> str:
        return hmac.digest(self.secret, name.encode(), "sha256")[:16].hex()

    @staticmethod
    def _readings(row: QuerySet[McpSession]) -> dict[str, dict[str, Any]]:
        return dict(row.values_list("readings", flat=True).first() or [])


def take_turn_in_task(task_id: int) -> AbstractContextManager[bool]:
    """Lock a task as `Session.take_turn` locks a session. A task's concurrent writes would overwrite each other."""
    return locked_if_free(LockSpace.MCP_TASK, task_id % 2**31)


def start_session(token: Token, store: Store) -> str:
    """Start a session, and return its id, which is not stored."""
    session_id = secrets.token_urlsafe(32)
    McpSession.objects.create(digest=secret_digest(session_id), token=token, store=store, last_used_at=timezone.now())
    surplus = McpSession.objects.filter(token=token).order_by("-last_used_at").values("id")[MOST_SESSIONS:]
    McpSession.objects.filter(id__in=surplus).delete()
    return session_id


def use_session(session_id: str, token: Token, store: Store) -> Session:
    """Record that a session was used and return it. Raise NotFound unless that token started it in that store."""
    row, now = McpSession.objects.filter(digest=secret_digest(session_id), token=token, store=store), timezone.now()
    if not (stored := row.only("last_used_at").first()):
        raise NotFound("This MCP session has ended, or belongs to another token or store. Connect again.")
    if now - stored.last_used_at > _LAST_USE_PRECISION:
        row.update(last_used_at=now)
    return Session(stored.id, session_id.encode())


def clear_readings(store: Store) -> None:
    McpSession.objects.filter(store=store).exclude(readings=[]).update(readings=[])


def remove_idle_sessions() -> None:
    McpSession.objects.filter(last_used_at__lt=timezone.now() - IDLE_LIMIT).delete()
