"""Lets an owner add, change, test and delete webhooks. A webhook whose store is None covers all stores."""

import base64
import secrets
from collections.abc import Collection
from dataclasses import asdict, dataclass, fields

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone

from memory.access import audit
from memory.access.audit_log import chain_head
from memory.access.roles import Caller, Permission
from memory.core import waiting
from memory.core.errors import InvalidInput, LimitExceeded, NotFound, for_field
from memory.ledger.models import Store
from memory.text.versions import parse_zone
from memory.webhooks.models import EVENT_TOPICS, NOTICE_TOPICS, Frequency, Topic, Webhook
from memory.webhooks.notices import event_for_test, newest_items
from memory.webhooks.schedule import last_digest_time, next_digest_time
from memory.webhooks.sending import SECRET_PREFIX, check_service_url, check_url, send
from memory.webhooks.services import as_service_address, service_of

MOST_WEBHOOKS = 20


@dataclass(frozen=True)
class NoticeSettings:
    """How a webhook's notices are written, and when its digest is sent. None keeps the current or default value."""

    language: str | None = None
    include_text: bool | None = None
    digest_frequency: str | None = None
    digest_weekday: int | None = None
    digest_hour: int | None = None
    time_zone: str | None = None

    def apply_to(self, webhook: Webhook) -> None:
        if self.language not in (None, *dict(settings.LANGUAGES)):
            raise InvalidInput("The language must be en or zh-hans.", field="language")
        if self.digest_frequency not in (None, *Frequency.values):
            raise InvalidInput("The digest can be sent daily or weekly.", field="digest_frequency")
        if self.digest_weekday not in (None, *range(1, 8)):
            raise InvalidInput("The weekday must be from 1 for Monday to 7 for Sunday.", field="digest_weekday")
        if self.digest_hour not in (None, *range(24)):
            raise InvalidInput("The hour must be from 0 to 23.", field="digest_hour")
        if self.time_zone is not None:
            with for_field("time_zone"):
                parse_zone(self.time_zone)
        for name, value in asdict(self).items():
            if value is not None:
                setattr(webhook, name, value)


NOTICE_SETTINGS = [field.name for field in fields(NoticeSettings)]
_DEFAULTS = NoticeSettings()


def list_webhooks(store: Store | None, *, by: Caller) -> QuerySet[Webhook]:
    by.require_whole_store(Permission.MANAGE if store else Permission.ADMINISTER)
    return Webhook.objects.filter(store=store).select_related("store").order_by("id")


def find_webhook(store: Store | None, number: int, *, by: Caller) -> Webhook:
    if (webhook := list_webhooks(store, by=by).filter(id=number).first()) is None:
        raise NotFound("There is no webhook {number}.", number=number)
    return webhook


def audit_webhook(action: audit.Action, webhook: Webhook, by: Caller) -> None:
    facts = {name: getattr(webhook, name) for name in NOTICE_SETTINGS} if webhook.gets_notices else {}
    chain = webhook.store_id or audit.SERVER_CHAIN
    audit.note(action, by, chain, webhook=webhook.id, host=webhook.host, topics=webhook.topics, **facts)


def add_webhook(
    store: Store | None,
    url: str,
    topics: Collection[str] | None,
    notices: NoticeSettings = _DEFAULTS,
    *,
    by: Caller,
    console_url: str = "",
) -> Webhook:
    """Add a webhook, which will be sent the events from now on. Without `topics`, it gets those that suit its address.

    `console_url` is where the caller reached the server. Notices link there, unless the server has a public URL.
    """
    if list_webhooks(store, by=by).count() >= MOST_WEBHOOKS:
        if store is None:
            raise LimitExceeded("The server can have {limit} webhooks for all stores.", limit=MOST_WEBHOOKS)
        raise LimitExceeded("A store can have {limit} webhooks.", limit=MOST_WEBHOOKS)
    if topics is None:
        topics = NOTICE_TOPICS if store is None or service_of(url) else EVENT_TOPICS
    if set(topics) <= set(NOTICE_TOPICS):
        url = as_service_address(url)
    webhook = Webhook(store=store, url=url, topics=[], sequence=0, console_url=console_url)
    _configure(webhook, topics, notices)
    if webhook.service:
        webhook.service_host, webhook.recipients = check_service_url(url)
    else:
        check_url(url)
        webhook.secret = SECRET_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()
    with transaction.atomic():
        webhook.sequence = chain_head(store.id, by=by).sequence if store else 0
        webhook.save()
        audit_webhook(audit.Action.WEBHOOK_CREATE, webhook, by)
    return webhook


@transaction.atomic
def change_webhook(
    store: Store | None, number: int, topics: Collection[str] | None, notices: NoticeSettings, *, by: Caller
) -> Webhook:
    """Change a webhook's topics, unless they are None, and its notices. The address can't be changed."""
    # This only locks the row, so that saving it can't undo the progress of a delivery.
    list(list_webhooks(store, by=by).filter(id=number).select_for_update(of=["self"]))
    webhook = find_webhook(store, number, by=by)
    had_events = not set(webhook.topics).isdisjoint(EVENT_TOPICS)
    _configure(webhook, webhook.topics if topics is None else topics, notices)
    if store and not had_events:
        webhook.sequence = chain_head(store.id, by=by).sequence
    webhook.save()
    audit_webhook(audit.Action.WEBHOOK_SET, webhook, by)
    return webhook


def _configure(webhook: Webhook, topics: Collection[str], notices: NoticeSettings) -> None:
    """Set a webhook's topics and settings without saving it. A topic of notices that is added starts from now."""
    if not topics or not set(topics) <= set(Topic.values):
        raise InvalidInput("Choose one or more topics.", field="topic")
    if (webhook.service or webhook.store is None) and not set(topics) <= set(NOTICE_TOPICS):
        raise InvalidInput(
            "This address can get only notices: the topics findings and digest.",
            field="topic",
        )
    notices.apply_to(webhook)
    if Topic.FINDINGS in topics and Topic.FINDINGS not in webhook.topics:
        webhook.findings_cursors = newest_items(webhook)
    webhook.topics, now = [topic for topic in Topic.values if topic in topics], timezone.now()
    if Topic.DIGEST not in topics:
        webhook.digest_since = webhook.digest_due_at = None
    elif webhook.digest_due_at is None or webhook.digest_due_at > now:
        webhook.digest_since = webhook.digest_since or last_digest_time(webhook, now)
        webhook.digest_due_at = next_digest_time(webhook, now)


def try_webhook(store: Store | None, number: int, *, by: Caller) -> str:
    """Send a test event. Return why it failed, or "". A success enables the webhook and ends its backoff."""
    webhook = find_webhook(store, number, by=by)
    audit_webhook(audit.Action.WEBHOOK_TEST, webhook, by)
    event = event_for_test(webhook)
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
def delete_webhook(store: Store | None, number: int, *, by: Caller) -> Webhook:
    webhook = find_webhook(store, number, by=by)
    # Delete first, since the row is locked before the audit log everywhere else.
    Webhook.objects.filter(id=webhook.id).delete()
    audit_webhook(audit.Action.WEBHOOK_DELETE, webhook, by)
    return webhook
