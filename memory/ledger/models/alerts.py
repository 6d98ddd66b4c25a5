"""The items of a store's inbox: alerts about damage to the store, and findings about lines of its memories."""

from typing import Any, ClassVar, Literal

from django.db import models
from django.db.models import Q

from memory.ledger.models.revisions import Memory, Revision
from memory.ledger.models.stores import Store


class AlertKind(models.TextChoices):
    MASS_DELETE = "mass_delete", "Many memories were deleted"
    TEXT_LOSS = "text_loss", "Most of a text was lost"
    OVERWRITTEN = "overwritten", "A newer version was overwritten"
    EDITED_WHILE_DELETED = "edited_while_deleted", "A deleted memory was edited"
    RETURNED_WHILE_DELETED = "returned_while_deleted", "The file of a deleted memory came back"
    PROTECTED_EDIT = "protected_edit", "A protected file was changed on disk"
    ROOT_MISSING = "root_missing", "The directory is missing"
    CANARY_PAUSED = "canary_paused", "A canary paused itself"


class FindingKind(models.TextChoices):
    SECRET = "secret"
    HIDDEN_TEXT = "hidden_text"
    INSTRUCTION = "instruction"
    UNTRUSTED_SOURCE = "untrusted_source"
    RESURRECTED = "resurrected"
    DUPLICATE = "duplicate"
    CONTRADICTION = "contradiction"
    OVER_LIMIT = "over_limit"
    BROKEN_LINK = "broken_link"


class Severity(models.TextChoices):
    HIGH = "high"
    MEDIUM = "medium"
    LOW = "low"


SEVERITIES: dict[str, Severity] = {
    AlertKind.ROOT_MISSING: Severity.HIGH,
    FindingKind.SECRET: Severity.HIGH,
    FindingKind.INSTRUCTION: Severity.HIGH,
    FindingKind.HIDDEN_TEXT: Severity.HIGH,
    FindingKind.RESURRECTED: Severity.HIGH,
    AlertKind.MASS_DELETE: Severity.HIGH,
    AlertKind.PROTECTED_EDIT: Severity.HIGH,
    AlertKind.CANARY_PAUSED: Severity.HIGH,
    FindingKind.UNTRUSTED_SOURCE: Severity.MEDIUM,
    AlertKind.TEXT_LOSS: Severity.MEDIUM,
    AlertKind.OVERWRITTEN: Severity.MEDIUM,
    AlertKind.EDITED_WHILE_DELETED: Severity.MEDIUM,
    AlertKind.RETURNED_WHILE_DELETED: Severity.MEDIUM,
    FindingKind.CONTRADICTION: Severity.MEDIUM,
    FindingKind.OVER_LIMIT: Severity.MEDIUM,
    FindingKind.BROKEN_LINK: Severity.LOW,
    FindingKind.DUPLICATE: Severity.LOW,
}
"""The severity of each kind of alert and finding, in the order in which the inbox lists the kinds."""

TRACKED_FINDINGS = ~Q(fingerprint="")
"""Matches the findings whose cause is still there: the open and the dismissed ones."""


class _Alerts(models.Manager["Alert"]):
    def get_queryset(self) -> models.QuerySet["Alert"]:
        return super().get_queryset().filter(memory=None)


class _Findings(models.Manager["Alert"]):
    def get_queryset(self) -> models.QuerySet["Alert"]:
        return super().get_queryset().exclude(memory=None)


# The rows that a finding refers to are deleted only with their store, and a constraint would just slow that down.
_UNCONSTRAINED: dict[str, Any] = {"related_name": "+", "db_constraint": False, "db_index": False}


class Alert(models.Model):
    """An alert or a finding that a person should look at. It refers to revisions, and stores no memory text or path.

    `objects` has only the alerts, `findings` only the findings, and `items` both.
    """

    store = models.ForeignKey(Store, models.CASCADE)
    kind = models.CharField(max_length=32)  # An `AlertKind` or a `FindingKind`
    revisions = models.ManyToManyField(Revision, related_name="alerts")  # Empty for a finding
    # The last batch that an alert is about, or the batch that wrote a finding's line.
    data_version = models.BigIntegerField(null=True)
    raised_at = models.DateTimeField(auto_now_add=True)
    closed_at = models.DateTimeField(null=True)  # Also set while it is dismissed
    dismissed_by = models.TextField(default="", db_default="")
    reason = models.TextField(default="", db_default="")  # Why it was dismissed

    # Only findings use the remaining fields, except that a paused canary's `reference` is its candidate.
    memory = models.ForeignKey(Memory, models.DO_NOTHING, null=True, **_UNCONSTRAINED)
    written_in = models.ForeignKey(Revision, models.DO_NOTHING, null=True, **_UNCONSTRAINED)
    # The newest checked revision that has the line. It gives the finding its path.
    seen_in = models.ForeignKey(Revision, models.DO_NOTHING, null=True, **_UNCONSTRAINED)
    line = models.IntegerField(null=True)  # In `seen_in`, from 1
    span_start = models.IntegerField(null=True)  # The characters of the line that the finding is about
    span_end = models.IntegerField(null=True)
    rule = models.CharField(max_length=64, default="", db_default="")
    reference = models.BigIntegerField(null=True)  # A number whose meaning depends on the kind
    # The second line of a duplicate or a contradiction.
    other_memory = models.ForeignKey(Memory, models.DO_NOTHING, null=True, **_UNCONSTRAINED)
    other_seen_in = models.ForeignKey(Revision, models.DO_NOTHING, null=True, **_UNCONSTRAINED)
    other_line = models.IntegerField(null=True)
    # These three are hashes of memory text. They are emptied when the finding's cause is gone.
    fingerprint = models.CharField(max_length=32, default="", db_default="")
    line_hash = models.CharField(max_length=32, default="", db_default="")
    other_line_hash = models.CharField(max_length=32, default="", db_default="")
    # It was raised while old history was checked, so no notice is sent about it.
    backfilled = models.BooleanField(default=False, db_default=False)

    objects: ClassVar[models.Manager["Alert"]] = _Alerts()
    findings = _Findings()
    items = models.Manager["Alert"]()

    class Meta:
        indexes = [
            # Every commit looks for open alerts, and must not have to skip the findings.
            models.Index(fields=["store"], condition=Q(closed_at=None, memory=None), name="alert_open"),
            models.Index(fields=["store", "kind", "id"], condition=Q(closed_at=None), name="alert_open_by_kind"),
            models.Index(fields=["memory"], condition=TRACKED_FINDINGS, name="finding_by_memory"),
            models.Index(fields=["other_memory"], condition=TRACKED_FINDINGS, name="finding_by_other_memory"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["store"], condition=Q(kind="root_missing", closed_at=None), name="one_root_alert"
            )
        ]

    @property
    def unrecorded(self) -> bool:
        """Whether it reports a change that could not be recorded. Its revisions are then the last recorded ones."""
        return self.kind == AlertKind.PROTECTED_EDIT and self.data_version is None

    @property
    def is_finding(self) -> bool:
        return self.memory_id is not None

    @property
    def severity(self) -> Severity:
        return SEVERITIES[self.kind]

    @property
    def state(self) -> Literal["open", "dismissed", "closed"]:
        if self.closed_at is None:
            return "open"
        return "dismissed" if self.dismissed_by else "closed"
