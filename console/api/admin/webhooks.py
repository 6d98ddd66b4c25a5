"""A store's webhooks."""

from datetime import datetime
from typing import Literal

from django.http import HttpRequest
from ninja import Query, Router
from pydantic import BaseModel, Field

from console.api.auth import enter
from console.api.schemas import Body, NumberedListParameters, answers
from memory.db.pagination import oldest_first
from memory.webhooks import subscriptions
from memory.webhooks.events import count_waiting
from memory.webhooks.models import Topic, Webhook

router = Router()


class WebhookIn(Body):
    url: str
    topics: list[Literal["alerts", "reviews", "changes"]] = ["alerts", "reviews", "changes"]


class WebhookItem(BaseModel):
    id: int
    url: str
    topics: list[Topic]
    waiting: int = Field(description="Events that are yet to be sent")
    error: str = Field(description="Why the last try failed; empty if it did not")
    retry_at: datetime | None
    disabled: bool = Field(description="Its receiver answered 410. Events wait until a test arrives.")
    delivered_at: datetime | None
    created_at: datetime

    @classmethod
    def of(cls, webhook: Webhook) -> "WebhookItem":
        return cls(**vars(webhook), waiting=count_waiting(webhook))


class WebhookList(BaseModel):
    items: list[WebhookItem]
    next: str | None


class NewWebhook(WebhookItem):
    secret: str = Field(description="For checking signatures. It is given only this once.")


class WebhookTestOut(BaseModel):
    delivered: bool
    error: str


@router.get("/{store}/webhooks", response=answers(WebhookList))
def list_webhooks(request: HttpRequest, store: str, query: Query[NumberedListParameters]) -> WebhookList:
    """For owners."""
    found, caller = enter(request, store)
    listed = subscriptions.list_webhooks(found, by=caller)
    page = oldest_first(listed, query.cursor, query.limit)
    return WebhookList(items=list(map(WebhookItem.of, page.items)), next=page.next)


@router.post("/{store}/webhooks", response=answers(NewWebhook))
def create_webhook(request: HttpRequest, store: str, payload: WebhookIn) -> NewWebhook:
    """Have what happens from now on sent to an address, signed. For owners."""
    found, caller = enter(request, store)
    webhook = subscriptions.add_webhook(found, payload.url, payload.topics, by=caller)
    return NewWebhook(**dict(WebhookItem.of(webhook)), secret=webhook.secret)


@router.post("/{store}/webhooks/{int:webhook_id}/test", response=answers(WebhookTestOut))
def try_webhook(request: HttpRequest, store: str, webhook_id: int) -> WebhookTestOut:
    """Send a test now. If it arrives, the webhook is enabled, and the events that wait follow. For owners."""
    found, caller = enter(request, store)
    error = subscriptions.try_webhook(found, webhook_id, by=caller)
    return WebhookTestOut(delivered=not error, error=error)


@router.delete("/{store}/webhooks/{int:webhook_id}", response=answers(WebhookItem))
def delete_webhook(request: HttpRequest, store: str, webhook_id: int) -> WebhookItem:
    """Events that wait are dropped with it. For owners."""
    found, caller = enter(request, store)
    return WebhookItem.of(subscriptions.delete_webhook(found, webhook_id, by=caller))
