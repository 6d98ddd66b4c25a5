"""A store's webhooks."""

from datetime import datetime
from typing import Literal

from ninja import Query
from pydantic import BaseModel, Field

from console.api.routing import Routes
from console.api.schemas import Body, NumberedListParameters
from console.http.targets import Target
from memory.access.roles import Caller
from memory.db.pagination import oldest_first
from memory.ledger.models import Store
from memory.webhooks import subscriptions
from memory.webhooks.events import count_waiting
from memory.webhooks.models import Topic, Webhook

routes = Routes()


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


@routes.get("/webhooks", Target.STORE)
def list_webhooks(store: Store, caller: Caller, query: Query[NumberedListParameters]) -> WebhookList:
    """For owners."""
    listed = subscriptions.list_webhooks(store, by=caller)
    page = oldest_first(listed, query.cursor, query.limit)
    return WebhookList(items=list(map(WebhookItem.of, page.items)), next=page.next)


@routes.post("/webhooks", Target.STORE)
def create_webhook(store: Store, caller: Caller, payload: WebhookIn) -> NewWebhook:
    """Have what happens from now on sent to an address, signed. For owners."""
    webhook = subscriptions.add_webhook(store, payload.url, payload.topics, by=caller)
    return NewWebhook(**dict(WebhookItem.of(webhook)), secret=webhook.secret)


@routes.post("/webhooks/{int:webhook_id}/test", Target.STORE)
def try_webhook(store: Store, caller: Caller, webhook_id: int) -> WebhookTestOut:
    """Send a test now. If it arrives, the webhook is enabled, and the events that wait follow. For owners."""
    error = subscriptions.try_webhook(store, webhook_id, by=caller)
    return WebhookTestOut(delivered=not error, error=error)


@routes.delete("/webhooks/{int:webhook_id}", Target.STORE)
def delete_webhook(store: Store, caller: Caller, webhook_id: int) -> WebhookItem:
    """Events that wait are dropped with it. For owners."""
    return WebhookItem.of(subscriptions.delete_webhook(store, webhook_id, by=caller))
