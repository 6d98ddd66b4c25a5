"""The table of webhooks."""

from urllib.parse import urlsplit

from django.contrib.postgres.fields import ArrayField
from django.db import models

from memory.ledger.models import Store
from memory.webhooks.services import Service, service_of


class Topic(models.TextChoices):
    ALERTS = "alerts"
    REVIEWS = "reviews"
    CHANGES = "changes"
    FINDINGS = "findings"
    DIGEST = "digest"


EVENT_TOPICS = (Topic.ALERTS, Topic.REVIEWS, Topic.CHANGES)
"""The topics in which each audit entry is an event of its own, for a program to read."""
NOTICE_TOPICS = (Topic.FINDINGS, Topic.DIGEST)
"""The topics whose events are notices: summaries for a person to read, which can cover several stores."""


class Frequency(models.TextChoices):
    DAILY = "daily"
    WEEKLY = "weekly"


class Webhook(models.Model):
    """An address that is sent a store's events. A cursor into the audit log ensures that it misses none."""

    store = models.ForeignKey(Store, models.CASCADE, related_name="webhooks", null=True)  # None for all stores
    url = models.TextField()
    secret = models.TextField()  # Not hashed, since each message is signed with it
    topics = ArrayField(models.TextField())
    sequence = models.BigIntegerField()  # All audit entries up to this one have been sent or skipped
    failures = models.IntegerField(default=0)  # Consecutive failed deliveries
    error = models.TextField(default="")
    retry_at = models.DateTimeField(null=True)
    disabled = models.BooleanField(db_default=False, default=False)  # The receiver answered 410 Gone
    delivered_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    # Of an address that is served through Apprise, only these two parts are ever shown.
    service_host = models.TextField(db_default="", default="")
    recipients = ArrayField(models.TextField(), db_default=[], default=list)

    language = models.CharField(max_length=16, db_default="en", default="en")
    include_text = models.BooleanField(db_default=False, default=False)
    console_url = models.TextField(db_default="", default="")  # Where links lead if PASTVIEW_PUBLIC_URL is not set
    # The last alert and the last finding that were sent of each store, in the form of `notices.newest_items`.
    findings_cursors = models.JSONField(db_default={}, default=dict)
    findings_after = models.DateTimeField(null=True)  # Until then, new findings are gathered for one notice
    digest_frequency = models.CharField(max_length=16, choices=Frequency, db_default="weekly", default="weekly")
    digest_weekday = models.SmallIntegerField(db_default=1, default=1)  # 1 is Monday, and 7 is Sunday
    digest_hour = models.SmallIntegerField(db_default=8, default=8)
    time_zone = models.CharField(max_length=64, db_default="UTC", default="UTC")
    digest_since = models.DateTimeField(null=True)  # Where the next digest's period starts
    digest_due_at = models.DateTimeField(null=True)  # None without the topic `digest`

    @property
    def service(self) -> Service | None:
        """The service that is reached through Apprise, or None for an address that gets signed requests."""
        return service_of(self.url)

    @property
    def host(self) -> str:
        """The part of the address that may be logged. The rest can be a secret."""
        return self.service_host or urlsplit(self.url).netloc

    @property
    def shown_url(self) -> str:
        """The address as its owners see it. An address for notices usually contains credentials, and is cut short."""
        is_for_notices = set(self.topics).isdisjoint(EVENT_TOPICS)
        return f"{self.url.partition('://')[0]}://{self.host}/…" if is_for_notices else self.url

    @property
    def gets_notices(self) -> bool:
        return any(topic in NOTICE_TOPICS for topic in self.topics)
