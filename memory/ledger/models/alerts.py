"""Alerts, which tell a person about damage to a store."""

from django.db import models
from django.db.models import Q

from memory.ledger.models.revisions import Revision
from memory.ledger.models.stores import Store


class AlertKind(models.TextChoices):
    MASS_DELETE = "mass_delete", "Many memories were deleted"
    TEXT_LOSS = "text_loss", "Most of a text was lost"
    OVERWRITTEN = "overwritten", "A newer version was overwritten"
    EDITED_WHILE_DELETED = "edited_while_deleted", "A deleted memory was edited"
    RETURNED_WHILE_DELETED = "returned_while_deleted", "The file of a deleted memory came back"
    PROTECTED_EDIT = "protected_edit", "A protected file was changed on disk"
    ROOT_MISSING = "root_missing", "The directory is missing"


class Alert(models.Model):
    """Damage that a person should look at. It refers to revisions, and stores no text or path itself."""

    store = models.ForeignKey(Store, models.CASCADE)
    kind = models.CharField(max_length=32, choices=AlertKind)
    revisions = models.ManyToManyField(Revision, related_name="alerts")
    data_version = models.BigIntegerField(null=True)  # The last batch that the alert is about
    raised_at = models.DateTimeField(auto_now_add=True)
    closed_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [models.Index(fields=["store"], condition=Q(closed_at=None), name="alert_open")]
        constraints = [
            models.UniqueConstraint(
                fields=["store"], condition=Q(kind="root_missing", closed_at=None), name="one_root_alert"
            )
        ]

    @property
    def unrecorded(self) -> bool:
        """Whether it reports a change that could not be recorded. Its revisions are then the last recorded ones."""
        return self.kind == AlertKind.PROTECTED_EDIT and self.data_version is None
