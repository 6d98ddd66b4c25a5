"""Sends each webhook its events, in order and at least once, without waiting for any other webhook."""

import logging
import threading
from contextlib import suppress
from datetime import timedelta
from queue import Empty, SimpleQueue

from django.db import DatabaseError, transaction
from django.utils import timezone

from memory.access import audit
from memory.access.roles import PASTVIEW
from memory.webhooks import queries
from memory.webhooks.events import Pending, event_of, waiting_entries
from memory.webhooks.failures import INTERNAL, Failure
from memory.webhooks.models import Webhook
from memory.webhooks.notices import SERIOUS_KINDS, next_notice
from memory.webhooks.sending import send
from memory.webhooks.subscriptions import audit_webhook

logger = logging.getLogger(__name__)

_LONGEST_BACKOFF_SECONDS, _LONGEST_RETRY_AFTER_SECONDS = 3600, 86_400
_POLL_SECONDS = 0.5
# Each notice to a service takes a process, and the digests of many stores can be due in the same minute.
_MOST_PROCESSES = 6

_Attempt = tuple[Webhook, Pending, Failure | None]
"""A finished request: its webhook, what was sent, and why it failed."""


def deliver_due() -> None:
    """Send events until none is due. Each webhook has at most one request under way, which keeps its events in order.

    Each request gets a thread. Only the calling thread uses the database, so slow receivers cost no connections.
    """
    finished: SimpleQueue[_Attempt] = SimpleQueue()
    under_way: dict[int, Webhook] = {}
    while True:
        for webhook, head in _due_webhooks(set(under_way)):
            # An event is built only when it can be sent at once, so it has nothing that was forgotten while it waited.
            if webhook.service and sum(1 for other in under_way.values() if other.service) >= _MOST_PROCESSES:
                continue
            if pending := _next_notice(webhook) or _next_event(webhook, head):
                under_way[webhook.id] = webhook
                threading.Thread(
                    target=_attempt, args=[webhook, pending, finished], name="Webhook", daemon=True
                ).start()
        if not under_way:
            return
        with suppress(Empty):
            while under_way:
                webhook, pending, failure = finished.get(timeout=_POLL_SECONDS)
                del under_way[webhook.id]
                _record(webhook, pending, failure)
                if finished.empty():
                    break


def _due_webhooks(under_way: set[int]) -> list[tuple[Webhook, int | None]]:
    """Return (webhook, its audit log's last sequence number) for the idle webhooks that may have something to send."""
    heads = queries.due_webhooks(SERIOUS_KINDS)
    if not (idle := heads.keys() - under_way):
        return []
    due = Webhook.objects.filter(id__in=idle, disabled=False).select_related("store").order_by("id")
    return [(webhook, heads[webhook.id]) for webhook in due]


def _next_notice(webhook: Webhook) -> Pending | None:
    try:
        return next_notice(webhook)
    except DatabaseError:
        raise
    except Exception:
        # A notice reads memories, and one damaged store must not stop the other webhooks.
        logger.exception("The notice for webhook %s could not be written", webhook.id)
        _record_failure(webhook, INTERNAL)
        return None


def _next_event(webhook: Webhook, head: int | None) -> Pending | None:
    """Return the event of the webhook's next audit entry. If there is none, move its cursor to `head`."""
    if head is None or head <= webhook.sequence:
        return None
    entries = waiting_entries(webhook).filter(sequence__lte=head)
    entry = entries.first()
    while entry is not None:
        if event := event_of(entry, webhook):
            return Pending(event, {"sequence": entry.sequence}, {"sequence": entry.sequence - 1})
        entry = entries.filter(sequence__gt=entry.sequence).first()
    Webhook.objects.filter(id=webhook.id).update(sequence=head)
    return None


def _attempt(webhook: Webhook, pending: Pending, finished: SimpleQueue[_Attempt]) -> None:
    try:
        failure = send(webhook, pending.event)
    except Exception:
        # Without a result, the webhook would count as under way for ever.
        logger.exception("Webhook %s could not be sent", webhook.id)
        failure = INTERNAL
    finished.put((webhook, pending, failure))


def _record(webhook: Webhook, pending: Pending, failure: Failure | None) -> None:
    if failure and not failure.partial:
        _record_failure(webhook, failure, **pending.if_failed)
        return
    Webhook.objects.filter(id=webhook.id).update(
        **pending.if_sent,
        failures=0,
        error=failure.reason if failure else "",
        retry_at=None,
        delivered_at=timezone.now(),
    )


def _record_failure(webhook: Webhook, failure: Failure, **columns: object) -> None:
    row = Webhook.objects.filter(id=webhook.id)
    logger.warning(
        "Webhook %s of %s failed. %s", webhook.id, webhook.store.name if webhook.store else "all stores", failure.reason
    )
    failed = {**columns, "failures": webhook.failures + 1, "error": failure.reason}
    if failure.gone:
        with transaction.atomic():
            if row.update(**failed, disabled=True, retry_at=None):
                audit_webhook(audit.Action.WEBHOOK_DISABLE, webhook, PASTVIEW)
        return
    backoff = min(2 ** min(webhook.failures, 20), _LONGEST_BACKOFF_SECONDS)
    pause = max(backoff, min(failure.retry_after, _LONGEST_RETRY_AFTER_SECONDS))
    row.update(**failed, retry_at=timezone.now() + timedelta(seconds=pause))
