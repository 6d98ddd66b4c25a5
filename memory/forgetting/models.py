from django.db import models

from memory.ledger.models import Revision, Store
from memory.merging.models import ProposedChange


class ForgetReceipt(models.Model):
    """A record of who ran a forgetting, when and why. It says nothing about what was forgotten."""

    store = models.ForeignKey(Store, models.CASCADE)
    actor = models.TextField()
    actor_kind = models.CharField(max_length=16, default="", db_default="")  # Empty in the receipts of release 0.1.0
    reason = models.TextField()
    by_phrase = models.BooleanField()
    memories = models.IntegerField()
    revisions = models.IntegerField()
    started_at = models.DateTimeField(auto_now_add=True)
    finished_at = models.DateTimeField(null=True)  # Null if it was interrupted, and has to be run again
    # Files that could not be rewritten, or that are not Pastview's to change.
    files_left = models.IntegerField(default=0)


class ForgottenText(models.Model):
    """Tells a machine that has a copy of a text what to remove from it. It has only positions, and never the phrase."""

    receipt = models.ForeignKey(ForgetReceipt, models.CASCADE)
    revision = models.ForeignKey(Revision, models.CASCADE, null=True, related_name="+")
    change = models.ForeignKey(ProposedChange, models.CASCADE, null=True, related_name="+")
    # The phrase's byte ranges, each as [start, end, replacement in hexadecimal]. If empty, the whole text must go.
    spans = models.JSONField(default=list)
