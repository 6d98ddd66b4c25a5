"""The table of the users' visits."""

from django.conf import settings
from django.db import models

from memory.ledger.models import Store


class Visit(models.Model):
    """A user's current visit to the digest of one store or, without a store, to the pages about all stores."""

    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+", db_index=False)
    store = models.ForeignKey(Store, models.CASCADE, null=True, related_name="+")
    last_seen = models.BigIntegerField()  # This field and the next are times, as versions
    previous_end = models.BigIntegerField(null=True)  # When the visit before this one ended

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "store"], name="one_visit", nulls_distinct=False)]
