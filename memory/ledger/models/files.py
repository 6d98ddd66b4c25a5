"""What the ledger knows about a store's directory: its files, their swaps, and when it was watched."""

from django.db import models
from django.db.models import Q

from memory.ledger.models.alerts import Alert
from memory.ledger.models.revisions import Revision
from memory.ledger.models.stores import BYTE_ORDER, Store


class TrackedFile(models.Model):
    """A row about the file last seen at a path. Outside edits are detected against this, not against the head."""

    store = models.ForeignKey(Store, models.CASCADE, db_index=False)
    path = models.TextField(db_collation=BYTE_ORDER)
    revision = models.ForeignKey(Revision, models.CASCADE, null=True)  # The revision that is on disk
    sha256 = models.CharField(max_length=64, default="")  # The hash of the whole file, or empty if there is no file
    size = models.BigIntegerField(default=0)  # How many of the file's bytes have been recorded
    block_version = models.BigIntegerField(null=True)  # The newest version in the file's history block
    inode = models.TextField(default="")
    stamp = models.TextField(default="")  # While the file's metadata gives this stamp, it need not be hashed again
    pending = models.BooleanField(default=False)  # The head has yet to be written to the file
    delay = models.TextField(default="")  # Why the last attempt to write the file failed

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
    new_sha256 = models.CharField(max_length=64, default="")  # Empty if the file is being removed
    new_size = models.BigIntegerField(default=0)
    old_revision = models.ForeignKey(Revision, models.CASCADE, null=True, related_name="+")
    old_sha256 = models.CharField(max_length=64, default="")  # The hash of the displaced bytes that are recorded so far
    old_size = models.BigIntegerField(default=0)
    done_at = models.BigIntegerField(null=True)

    class Meta:
        indexes = [models.Index(fields=["store", "path"], name="swap_by_path")]


class SkippedFile(models.Model):
    """A row that lists a file or folder which Pastview neither records nor writes, with the reason."""

    store = models.ForeignKey(Store, models.CASCADE, db_index=False)
    path = models.TextField(db_collation=BYTE_ORDER)
    detail = models.TextField()
    # Set if the path is protected.
    alert = models.ForeignKey(Alert, models.SET_NULL, null=True, related_name="skipped_files")

    class Meta:
        indexes = [models.Index(fields=["store"], name="skipped_by_store")]


class WatchPeriod(models.Model):
    """A stretch of time in which outside changes were recorded as they happened."""

    store = models.ForeignKey(Store, models.CASCADE, db_index=False)
    start = models.BigIntegerField()
    until = models.BigIntegerField()  # The last heartbeat
    running = models.BooleanField(default=False)
    polling = models.BooleanField(default=False)

    class Meta:
        indexes = [models.Index(fields=["store", "until"], name="period_by_end")]
