"""What the ledger knows about a store's directory: its files, their swaps, and when it was watched."""

from django.db import models
from django.db.models import Q

from memory.ledger.models.alerts import Alert
from memory.ledger.models.revisions import Revision
from memory.ledger.models.stores import BYTE_ORDER, Store


class TrackedFile(models.Model):
    """The file that the ledger last saw at a path. Outside edits are detected against this, not against the head."""

    store = models.ForeignKey(Store, models.CASCADE, db_index=False)
    path = models.TextField(db_collation=BYTE_ORDER)
    revision = models.ForeignKey(Revision, models.CASCADE, null=True, help_text="The one that is on disk")
    sha256 = models.CharField(max_length=64, default="", help_text="Of the whole file; empty if there is none")
    size = models.BigIntegerField(default=0, help_text="How many bytes were taken in")
    block_version = models.BigIntegerField(null=True, help_text="The newest one in the file's block")
    inode = models.TextField(default="")
    stamp = models.TextField(default="", help_text="While the file has this stamp, it need not be hashed")
    pending = models.BooleanField(default=False, help_text="The file is still to be brought up to the head")
    delay = models.TextField(default="", help_text="Why the last try to write it failed")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["store", "path"], name="one_tracked_file")]
        indexes = [
            models.Index(fields=["store", "sha256"], name="tracked_by_hash"),
            models.Index(fields=["store", "inode"], name="tracked_by_inode"),
            models.Index(fields=["store"], condition=Q(pending=True), name="tracked_pending"),
        ]


class Swap(models.Model):
    """One replacement of a file. The row is saved before the swap starts, and kept until the old file is removed."""

    store = models.ForeignKey(Store, models.CASCADE, db_index=False)
    path = models.TextField(db_collation=BYTE_ORDER)
    name = models.TextField()
    new_revision = models.ForeignKey(Revision, models.CASCADE, null=True, related_name="+")
    new_sha256 = models.CharField(max_length=64, default="", help_text="Empty for a removal")
    new_size = models.BigIntegerField(default=0)
    old_revision = models.ForeignKey(Revision, models.CASCADE, null=True, related_name="+")
    old_sha256 = models.CharField(max_length=64, default="", help_text="Of the displaced bytes taken in so far")
    old_size = models.BigIntegerField(default=0)
    done_at = models.BigIntegerField(null=True)

    class Meta:
        indexes = [models.Index(fields=["store", "path"], name="swap_by_path")]


class SkippedFile(models.Model):
    """A file or folder that Pastview neither records nor writes, with the reason."""

    store = models.ForeignKey(Store, models.CASCADE, db_index=False)
    path = models.TextField(db_collation=BYTE_ORDER)
    detail = models.TextField()
    alert = models.ForeignKey(
        Alert, models.SET_NULL, null=True, related_name="skipped_files", help_text="Set if the path is protected"
    )

    class Meta:
        indexes = [models.Index(fields=["store"], name="skipped_by_store")]


class WatchPeriod(models.Model):
    """A stretch of time in which outside changes were recorded as they happened."""

    store = models.ForeignKey(Store, models.CASCADE, db_index=False)
    start = models.BigIntegerField()
    until = models.BigIntegerField(help_text="The last heartbeat")
    running = models.BooleanField(default=False)
    polling = models.BooleanField(default=False)

    class Meta:
        indexes = [models.Index(fields=["store", "until"], name="period_by_end")]
