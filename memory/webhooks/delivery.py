"""Sends each webhook its events, in order and at least once, without waiting for any other webhook."""

import logging
import threading
from contextlib import suppress
from datetime import timedelta
from queue import Empty, SimpleQueue

from django.db import transaction
from django.db.models import OuterRef, Q, Subquery
from django.utils import timezone

from memory.access import audit
from memory.access.models import AuditEntry
from memory.access.roles import PASTVIEW
from memory.webhooks.events import WebhookEvent, event_of, waiting_entries
from memory.webhooks.models import Webhook
from memory.webhooks.sending import Failure, send
from memory.webhooks.subscriptions import audit_webhook

logger = logging.getLogger(__name__)

_LONGEST_BACKOFF_SECONDS, _LONGEST_RETRY_AFTER_SECONDS = 3600, 86_400
_POLL_SECONDS = 0.5

_Attempt = tuple[Webhook, int, Failure | None]
"""A finished request: its webhook, the event's sequence number, and why it failed."""


def deliver_due() -> None:
    """Send events until none is due. Each webhook has at most one request under way, which keeps its events in order.

    Each request gets a thread. Only the calling thread uses the database, so slow receivers cost no connections.
    """
    finished: SimpleQueue[_Attempt] = SimpleQueue()
    under_way: set[int] = set()
    while (due := _due_webhooks(under_way)) or under_way:
        for webhook, head in due:
            if pending := _next_event(webhook, head):
                under_way.add(webhook.id)
                threading.Thread(
                    target=_attempt, args=[webhook, *pending, finished], name="Webhook", daemon=True
                ).start()
        with suppress(Empty):
            while under_way:
                webhook, sequence, failure = finished.get(timeout=_POLL_SECONDS)
                under_way.remove(webhook.id)
                _record(webhook, sequence, failure)
                if finished.empty():
                    break


def _due_webhooks(under_way: set[int]) -> list[tuple[Webhook, int]]:
    """Return (webhook, its audit log's last sequence number) for the idle webhooks that are behind and not paused."""
    head = Subquery(AuditEntry.objects.filter(chain=OuterRef("store_id")).order_by("-sequence").values("sequence")[:1])
    behind = Webhook.objects.annotate(head=head).filter(sequence__lt=head, disabled=False).exclude(id__in=under_way)
    due = behind.filter(Q(retry_at=None) | Q(retry_at__lte=timezone.now())).select_related("store").order_by("id")
    return [(webhook, webhook.head) for webhook in due]


def _next_event(webhook: Webhook, head: int) -> tuple[int, WebhookEvent] | None:
    """Return the webhook's next event with its sequence number. If there is none, move its cursor to `head`."""
    entries = waiting_entries(webhook).filter(sequence__lte=head)
    entry = entries.first()
    while entry is not None:
        if event := event_of(entry, webhook):
            return entry.sequence, event
        entry = entries.filter(sequence__gt=entry.sequence).first()
    Webhook.objects.filter(id=webhook.id).update(sequence=head)
    return None


def _attempt(webhook: Webhook, sequence: int, event: WebhookEvent, finished: SimpleQueue[_Attempt]) -> None:
    try:
        failure = send(webhook, event)
    except Exception:
        # Without a result, the webhook would count as under way for ever.
        logger.exception("Webhook %s could not be sent", webhook.id)
        failure = Failure("Something went wrong in Pastview. Its log has the cause.")
    finished.put((webhook, sequence, failure))


def _record(webhook: Webhook, sequence: int, failure: Failure | None) -> None:
    row = Webhook.objects.filter(id=webhook.id)
    if failure is None:
        row.update(sequence=sequence, failures=0, error="", retry_at=None, delivered_at=timezone.now())
        return
    logger.warning("Webhook %s of %s failed. %s", webhook.id, webhook.store.name, failure.reason)
    failed = {"sequence": sequence - 1, "failures": webhook.failures + 1, "error": failure.reason}
    if failure.gone:
        with transaction.atomic():
            if row.update(**failed, disabled=True, retry_at=None):
                audit_webhook(audit.Action.WEBHOOK_DISABLE, webhook, PASTVIEW)
        return
    backoff = min(2 ** min(webhook.failures, 20), _LONGEST_BACKOFF_SECONDS)
    pause = max(backoff, min(failure.retry_after, _LONGEST_RETRY_AFTER_SECONDS))
    row.update(**failed, retry_at=timezone.now() + timedelta(seconds=pause))
