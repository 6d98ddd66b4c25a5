"""Routes for a store's webhooks."""

from datetime import datetime
from typing import Literal, Self

from ninja import Query
from pydantic import Field

from console.api.paging import PageOut, RowListParameters
from console.api.routing import Routes
from console.api.schemas import Body, Out
from console.http.targets import Target
from memory.access.roles import Caller
from memory.ledger.models import Store
from memory.webhooks import subscriptions
from memory.webhooks.events import count_waiting
from memory.webhooks.models import Topic, Webhook

routes = Routes()


class WebhookIn(Body):
    url: str
    topics: list[Literal["alerts", "reviews", "changes"]] = ["alerts", "reviews", "changes"]


class WebhookItem(Out):
    id: int
    url: str
    topics: list[Topic]
    waiting: int = Field(description="The number of events that have not been sent yet")
    error: str = Field(description="Why the last delivery failed; empty if it succeeded")
    retry_at: datetime | None
    disabled: bool = Field(description="The receiver answered 410. Events are queued until a test is delivered.")
    delivered_at: datetime | None
    created_at: datetime

    @classmethod
    def of(cls, webhook: Webhook) -> Self:
        return cls.from_object(webhook, waiting=count_waiting(webhook))


class WebhookList(PageOut[WebhookItem]):
    pass


class NewWebhook(WebhookItem):
    secret: str = Field(description="The key for checking signatures. It is shown only this once.")


class WebhookTestOut(Out):
    delivered: bool
    error: str


@routes.get("/webhooks", Target.STORE)
def list_webhooks(store: Store, caller: Caller, query: Query[RowListParameters]) -> WebhookList:
    """List the webhooks, oldest first. For owners of the whole store."""
    return WebhookList.of(query.oldest_first(subscriptions.list_webhooks(store, by=caller)), WebhookItem.of)


@routes.post("/webhooks", Target.STORE)
def create_webhook(store: Store, caller: Caller, payload: WebhookIn) -> NewWebhook:
    """Send future events of the given topics to a URL, as signed requests. For owners of the whole store."""
    return NewWebhook.of(subscriptions.add_webhook(store, payload.url, payload.topics, by=caller))


@routes.post("/webhooks/{int:webhook_id}/test", Target.STORE)
def try_webhook(store: Store, caller: Caller, webhook_id: int) -> WebhookTestOut:
    """Send a test event.

    If it arrives, the webhook is enabled and its queued events are sent. For owners of the whole store.
    """
    error = subscriptions.try_webhook(store, webhook_id, by=caller)
    return WebhookTestOut(delivered=not error, error=error)


@routes.delete("/webhooks/{int:webhook_id}", Target.STORE)
def delete_webhook(store: Store, caller: Caller, webhook_id: int) -> WebhookItem:
    """Delete a webhook and its queued events. For owners of the whole store."""
    return WebhookItem.of(subscriptions.delete_webhook(store, webhook_id, by=caller))
