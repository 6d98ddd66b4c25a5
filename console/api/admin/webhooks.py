"""Routes for the webhooks of a store, and of all stores."""

from datetime import datetime
from typing import Literal, Self

from django.http import HttpRequest
from ninja import Query
from pydantic import Field

from console.api.paging import PageOut, RowListParameters
from console.api.routing import Routes
from console.api.schemas import Body, Out
from console.http.address import server_url
from console.http.targets import Target
from memory.access.roles import Caller, Permission
from memory.ledger.models import Store
from memory.webhooks import subscriptions
from memory.webhooks.events import count_waiting
from memory.webhooks.models import Topic, Webhook
from memory.webhooks.subscriptions import NOTICE_SETTINGS, NoticeSettings

routes = Routes()

TopicName = Literal["alerts", "reviews", "changes", "findings", "digest"]


class WebhookSettingsIn(Body):
    topics: list[TopicName] | None = None
    language: Literal["en", "zh-hans"] | None = Field(
        None, description="The language of notices. For a new webhook, `en`"
    )
    include_text: bool | None = Field(
        None, description="Let notices quote lines of memories, with secrets masked. For a new webhook, false"
    )
    digest_frequency: Literal["daily", "weekly"] | None = Field(None, description="For a new webhook, `weekly`")
    digest_weekday: int | None = Field(None, description="From 1 for Monday to 7 for Sunday. For a new webhook, 1")
    digest_hour: int | None = Field(None, description="From 0 to 23, in `time_zone`. For a new webhook, 8")
    time_zone: str | None = Field(None, description="A name such as `Asia/Shanghai`. For a new webhook, `UTC`")

    @property
    def notices(self) -> NoticeSettings:
        return NoticeSettings(**{name: getattr(self, name) for name in NOTICE_SETTINGS})


class WebhookIn(WebhookSettingsIn):
    url: str = Field(description="An HTTP address, or that of a service, such as `mailtos://…` or `slack://…`")
    topics: list[TopicName] = Field(
        ["alerts", "reviews", "changes"],
        description="For a service, or for all stores, the default and the only choices are `findings` and `digest`.",
    )

    def add_to(self, store: Store | None, caller: Caller, request: HttpRequest) -> Webhook:
        # The default topics depend on the kind of webhook, so `add_webhook` chooses them.
        topics = self.topics if "topics" in self.model_fields_set else None
        return subscriptions.add_webhook(
            store, self.url, topics, self.notices, by=caller, console_url=server_url(request)
        )


class WebhookItem(Out):
    id: int
    url: str = Field(description="Only the scheme and the host, if the webhook gets nothing but notices")
    topics: list[Topic]
    waiting: int = Field(description="The number of events that have not been sent yet")
    error: str = Field(description="Why the last delivery failed; empty if it succeeded")
    retry_at: datetime | None
    disabled: bool = Field(description="The receiver answered 410. Events are queued until a test is delivered.")
    delivered_at: datetime | None
    created_at: datetime
    recipients: list[str] = Field(description="The addresses to which e-mail is sent")
    language: str
    include_text: bool
    digest_frequency: str
    digest_weekday: int
    digest_hour: int
    time_zone: str
    digest_due_at: datetime | None = Field(description="When the next digest is sent")

    @classmethod
    def of(cls, webhook: Webhook) -> Self:
        return cls.from_object(webhook, url=webhook.shown_url, waiting=count_waiting(webhook))


class WebhookList(PageOut[WebhookItem]):
    pass


class NewWebhook(WebhookItem):
    secret: str = Field(description="The key for checking signatures. It is shown only this once. Empty for a service.")


class WebhookTestOut(Out):
    delivered: bool
    error: str


@routes.get("/webhooks", Target.STORE)
def list_webhooks(store: Store, caller: Caller, query: Query[RowListParameters]) -> WebhookList:
    """List the webhooks, oldest first. For owners of the whole store."""
    return WebhookList.of(query.oldest_first(subscriptions.list_webhooks(store, by=caller)), WebhookItem.of)


@routes.post("/webhooks", Target.STORE)
def create_webhook(store: Store, caller: Caller, request: HttpRequest, payload: WebhookIn) -> NewWebhook:
    """Send future events of the given topics to a URL as signed requests, or notices to a service.

    For owners of the whole store.
    """
    return NewWebhook.of(payload.add_to(store, caller, request))


@routes.post("/webhooks/{int:webhook_id}", Target.STORE)
def change_webhook(store: Store, caller: Caller, webhook_id: int, payload: WebhookSettingsIn) -> WebhookItem:
    """Change a webhook's topics or notices. What is not given stays as it is. For owners of the whole store."""
    return WebhookItem.of(subscriptions.change_webhook(store, webhook_id, payload.topics, payload.notices, by=caller))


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


@routes.get("/webhooks", Target.SERVER, Permission.ADMINISTER)
def list_server_webhooks(caller: Caller, query: Query[RowListParameters]) -> WebhookList:
    """List the webhooks that cover all stores, oldest first. For owners of the server."""
    return WebhookList.of(query.oldest_first(subscriptions.list_webhooks(None, by=caller)), WebhookItem.of)


@routes.post("/webhooks", Target.SERVER, Permission.ADMINISTER)
def create_server_webhook(caller: Caller, request: HttpRequest, payload: WebhookIn) -> NewWebhook:
    """Send notices that each cover all stores, including those added later. For owners of the server."""
    return NewWebhook.of(payload.add_to(None, caller, request))


@routes.post("/webhooks/{int:webhook_id}", Target.SERVER, Permission.ADMINISTER)
def change_server_webhook(caller: Caller, webhook_id: int, payload: WebhookSettingsIn) -> WebhookItem:
    """Change a webhook of all stores. What is not given stays as it is. For owners of the server."""
    return WebhookItem.of(subscriptions.change_webhook(None, webhook_id, payload.topics, payload.notices, by=caller))


@routes.post("/webhooks/{int:webhook_id}/test", Target.SERVER, Permission.ADMINISTER)
def try_server_webhook(caller: Caller, webhook_id: int) -> WebhookTestOut:
    """Send a test to a webhook of all stores. If it arrives, the webhook is enabled. For owners of the server."""
    error = subscriptions.try_webhook(None, webhook_id, by=caller)
    return WebhookTestOut(delivered=not error, error=error)


@routes.delete("/webhooks/{int:webhook_id}", Target.SERVER, Permission.ADMINISTER)
def delete_server_webhook(caller: Caller, webhook_id: int) -> WebhookItem:
    """Delete a webhook of all stores. For owners of the server."""
    return WebhookItem.of(subscriptions.delete_webhook(None, webhook_id, by=caller))
