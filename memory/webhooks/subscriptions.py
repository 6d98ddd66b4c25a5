"""Lets an owner add, test and delete a store's webhooks."""

import base64
import secrets
from collections.abc import Collection

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from memory.access import audit
from memory.access.audit_log import chain_head
from memory.access.roles import Caller, Permission
from memory.core import waiting
from memory.core.errors import InvalidInput, LimitExceeded, NotFound
from memory.ledger.models import Store
from memory.webhooks.events import WebhookEvent
from memory.webhooks.models import Topic, Webhook
from memory.webhooks.sending import SECRET_PREFIX, check_url, send

MOST_WEBHOOKS = 20


def list_webhooks(store: Store, *, by: Caller) -> QuerySet[Webhook]:
    by.require_whole_store(Permission.MANAGE)
    return Webhook.objects.filter(store=store).select_related("store").order_by("id")


def _find(store: Store, number: int, by: Caller) -> Webhook:
    if (webhook := list_webhooks(store, by=by).filter(id=number).first()) is None:
        raise NotFound("There is no webhook {number}.", number=number)
    return webhook


def audit_webhook(action: audit.Action, webhook: Webhook, by: Caller) -> None:
    audit.note(action, by, webhook.store_id, webhook=webhook.id, host=webhook.host, topics=webhook.topics)


def add_webhook(store: Store, url: str, topics: Collection[str], *, by: Caller) -> Webhook:
    """Add a webhook, which will be sent the events from now on."""
    if list_webhooks(store, by=by).count() >= MOST_WEBHOOKS:
        raise LimitExceeded("A store can have {limit} webhooks.", limit=MOST_WEBHOOKS)
    if not topics or not set(topics) <= set(Topic.values):
        raise InvalidInput("Choose one or more of alerts, reviews and changes.", field="topic")
    check_url(url)
    with transaction.atomic():
        webhook = Webhook.objects.create(
            store=store,
            url=url,
            secret=SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode(),
            topics=[topic for topic in Topic.values if topic in topics],
            sequence=chain_head(store.id, by=by).sequence,
        )
        audit_webhook(audit.Action.WEBHOOK_CREATE, webhook, by)
    return webhook


def try_webhook(store: Store, number: int, *, by: Caller) -> str:
    """Send a test event. Return why it failed, or "". A success enables the webhook and ends its backoff."""
    webhook = _find(store, number, by)
    audit_webhook(audit.Action.WEBHOOK_TEST, webhook, by)
    event = WebhookEvent(secrets.token_hex(16), "webhook.test", timezone.now(), {"store": store.name})
    with waiting.long_wait():
        failure = send(webhook, event)
    if failure:
        return failure.reason
    with transaction.atomic():
        row = Webhook.objects.filter(id=webhook.id)
        row.update(retry_at=None)
        if row.filter(disabled=True).update(disabled=False, error=""):
            audit_webhook(audit.Action.WEBHOOK_ENABLE, webhook, by)
    return ""


@transaction.atomic
def delete_webhook(store: Store, number: int, *, by: Caller) -> Webhook:
    webhook = _find(store, number, by)
    audit_webhook(audit.Action.WEBHOOK_DELETE, webhook, by)
    Webhook.objects.filter(id=webhook.id).delete()
    return webhook
