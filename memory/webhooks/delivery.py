"""Sending each webhook its events, in order and at least once."""

import logging
import threading
import time
from datetime import timedelta

from django.db.models import OuterRef, Q, Subquery
from django.utils import timezone

from memory.access.advisory import Job
from memory.access.models import AuditEntry
from memory.ledger.background import Worker
from memory.webhooks.events import event_of, waiting_entries
from memory.webhooks.models import Webhook
from memory.webhooks.sending import send

logger = logging.getLogger(__name__)

_EVENTS_A_TURN, _SECONDS_A_TURN = 200, 1
_LONGEST_WAIT = timedelta(hours=1)


def start_delivering(stopping: threading.Event) -> None:
    """It is never joined: an event that is cut off is sent again."""
    Worker("Sending webhooks", deliver_due, stopping, leads=Job.WEBHOOKS).start()


def deliver_due() -> None:
    """The webhooks take turns, so that one's backlog does not starve another."""
    head = Subquery(AuditEntry.objects.filter(chain=OuterRef("store_id")).order_by("-sequence").values("sequence")[:1])
    behind = Webhook.objects.annotate(head=head).filter(sequence__lt=head).select_related("store").order_by("id")
    while due := list(behind.filter(Q(retry_at=None) | Q(retry_at__lte=timezone.now()))):
        for webhook in due:
            _take_turn(webhook, webhook.head)


def _take_turn(webhook: Webhook, head: int) -> None:
    row, end = Webhook.objects.filter(id=webhook.id), time.monotonic() + _SECONDS_A_TURN
    entries = list(waiting_entries(webhook).filter(sequence__lte=head)[:_EVENTS_A_TURN])
    for entry in entries:
        if (event := event_of(entry, webhook)) is None:
            continue
        if error := send(webhook, event):
            wait = min(timedelta(seconds=2 ** min(webhook.failures, 20)), _LONGEST_WAIT)
            row.update(
                sequence=entry.sequence - 1, failures=webhook.failures + 1, error=error, retry_at=timezone.now() + wait
            )
            logger.warning("Webhook %s of %s failed. %s", webhook.id, webhook.store.name, error)
            return
        webhook.failures = 0
        if not row.update(sequence=entry.sequence, failures=0, error="", retry_at=None, delivered_at=timezone.now()):
            return
        if time.monotonic() > end:
            return
    row.update(sequence=head if len(entries) < _EVENTS_A_TURN else entries[-1].sequence)
