from urllib.parse import urlsplit

from django.contrib.postgres.fields import ArrayField
from django.db import models

from memory.ledger.models import Store


class Topic(models.TextChoices):
    ALERTS = "alerts"
    REVIEWS = "reviews"
    CHANGES = "changes"


class Webhook(models.Model):
    """An address that is sent a store's events. A cursor into the audit log ensures that it misses none."""

    store = models.ForeignKey(Store, models.CASCADE, related_name="webhooks")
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

    @property
    def host(self) -> str:
        """The part of the address that may be logged. The rest can be a secret."""
        return urlsplit(self.url).netloc
