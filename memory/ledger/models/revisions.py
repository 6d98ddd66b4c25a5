"""Memories, their revisions, and the data that is stored for each revision."""

import uuid
from typing import Literal

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import F, Q

from memory.ledger.models.stores import BYTE_ORDER, OPEN, Batch, Branch, Store
from memory.text.format.history_block import Op


class Memory(models.Model):
    """The identity of a memory, which stays the same through edits, renames and deletes."""

    store = models.ForeignKey(Store, models.CASCADE, db_index=False)
    uid = models.UUIDField(default=uuid.uuid4)  # The id in the history block
    unknown_keys = models.TextField(default="")  # Other programs' keys in the block, as JSON

    class Meta:
        constraints = [models.UniqueConstraint(fields=["store", "uid"], name="one_memory_an_id")]


class Before(models.TextChoices):
    """What is known of the time before a memory's first revision."""

    NOTHING = "", "It did not exist"
    UNSEEN = "unseen", "It may have existed before Pastview looked"
    DROPPED = "dropped", "It existed, but that history is gone"


class Erasure(models.TextChoices):
    KEPT = ""
    PRUNED = "pruned"
    FORGOTTEN = "forgotten"


def status_after(op: str) -> str:
    return "deleted" if op == Op.DELETE else "active"


class Revision(models.Model):
    """The state of one memory after one batch. It is current from `data_version` until just before `valid_until`."""

    branch = models.ForeignKey(Branch, models.CASCADE, db_column="line_id", db_index=False)
    memory = models.ForeignKey(Memory, models.CASCADE, db_index=False)
    batch = models.ForeignKey(Batch, models.CASCADE, related_name="revisions")
    data_version = models.BigIntegerField()
    valid_until = models.BigIntegerField(default=OPEN)
    # The same as `valid_until`, unless another memory took this deleted memory's path earlier.
    path_until = models.BigIntegerField(default=OPEN)
    op = models.CharField(max_length=8)
    path = models.TextField(db_collation=BYTE_ORDER)
    former_path = models.TextField(db_collation=BYTE_ORDER, default="")
    sha256 = models.CharField(max_length=64)
    size = models.IntegerField()
    lines_added = models.IntegerField(default=0)
    lines_removed = models.IntegerField(default=0)
    legacy = models.BooleanField(default=False)  # `data_version` is when the first scan saw it, not when it was written
    before = models.CharField(max_length=8, choices=Before, default=Before.NOTHING)
    erasure = models.CharField(max_length=16, choices=Erasure, default=Erasure.KEPT)
    segment_length = models.IntegerField(default=1)  # The number of revisions since the last full text
    segment_bytes = models.IntegerField(default=0)  # The size of those revisions' diffs
    mtime = models.DateTimeField(null=True)
    overwrote_version = models.BigIntegerField(null=True)  # A newer version that the writer had not seen
    claimed_source = models.TextField(default="")
    problem = models.TextField(default="")
    # The original author, if a merge or a sync brought the edit from another branch.
    author = models.TextField(default="", db_default="")
    author_kind = models.CharField(max_length=16, default="", db_default="")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["memory", "branch", "data_version"], name="one_revision_a_batch"),
            models.UniqueConstraint(fields=["memory", "branch"], condition=Q(valid_until=OPEN), name="one_head"),
            models.UniqueConstraint(fields=["branch", "path"], condition=Q(path_until=OPEN), name="one_holder"),
            models.CheckConstraint(
                condition=Q(data_version__lte=F("path_until"), path_until__lte=F("valid_until")), name="ranges_nest"
            ),
        ]
        indexes = [
            models.Index(fields=["branch", "path", "data_version", "path_until"], name="revision_by_path"),
            models.Index(fields=["branch", "data_version", "id"], name="revision_by_version"),
            models.Index(fields=["branch", "path_until"], condition=~Q(erasure=""), name="revision_erased"),
            models.Index(fields=["branch"], condition=Q(legacy=True), name="revision_legacy"),
            models.Index(fields=["branch"], condition=Q(path_until=OPEN) & ~Q(problem=""), name="revision_problem"),
        ]

    # `revisions_of` annotates a branch's revisions under these names, to replace the values that main has.
    on_branch_id = property(fset=lambda self, value: setattr(self, "branch_id", value))
    on_branch_valid_until = property(fset=lambda self, value: setattr(self, "valid_until", value))
    on_branch_path_until = property(fset=lambda self, value: setattr(self, "path_until", value))

    @property
    def deleted(self) -> bool:
        return self.op == Op.DELETE

    @property
    def is_head(self) -> bool:
        return self.valid_until == OPEN

    @property
    def status(self) -> str:
        return status_after(self.op)

    @property
    def shown_op(self) -> Literal["create", "update", "delete", "legacy"]:
        """The operation to show. It is "legacy" for a file that the first scan found without any history."""
        return "legacy" if self.legacy else Op(self.op).value

    @property
    def known_version(self) -> int | None:
        """The version at which the text was written, or None for a legacy file."""
        return None if self.legacy else self.data_version


class Payload(models.Model):
    """A revision's text, stored whole or as a reverse diff. It is bytes, because PostgreSQL's text refuses NUL."""

    revision = models.OneToOneField(Revision, models.CASCADE, primary_key=True, related_name="payload")
    reverse_diff = models.BinaryField(null=True)
    full_text = models.BinaryField(null=True)
    unknown_keys = models.TextField(default="")  # Other programs' keys in the block's entry, as JSON


class Provenance(models.Model):
    """The source, confidence and tags that the writer of a revision stated for it."""

    revision = models.OneToOneField(Revision, models.CASCADE, primary_key=True, related_name="provenance")
    source = models.JSONField(default=dict)  # Any of conversation, message, url and tool
    confidence = models.FloatField(null=True)
    tags = ArrayField(models.TextField(), default=list)

    class Meta:
        indexes = [GinIndex(fields=["source"], opclasses=["jsonb_path_ops"], name="provenance_by_source")]


class Derivation(models.Model):
    """An edge from a revision to another revision that it was made from."""

    class Kind(models.TextChoices):
        DECLARED = "declared"
        REDACTED = "redacted"  # It is the source, with a phrase forgotten
        CARRIED = "carried"  # A merge or a sync brought the source's edit from another branch

    revision = models.ForeignKey(Revision, models.CASCADE, related_name="derivations")
    source = models.ForeignKey(Revision, models.CASCADE, related_name="+")
    kind = models.CharField(max_length=16, choices=Kind)
    source_memory_id = models.BigIntegerField()  # This field and the next repeat values of `source`, for the index
    source_version = models.BigIntegerField()

    class Meta:
        indexes = [models.Index(fields=["source_memory_id", "source_version"], name="derivation_by_source")]


class LineAuthor(models.Model):
    """The author of some lines of a merged revision. It is stored when pruning drops the texts that blame needs."""

    revision = models.ForeignKey(Revision, models.CASCADE, related_name="line_authors")
    name = models.TextField()
    kind = models.CharField(max_length=16)
    approved_by = models.TextField()
    lines = ArrayField(models.IntegerField())  # Line numbers, from 1


class Link(models.Model):
    """A path that a revision's fields link to. It refers to the memory that was at that path then."""

    revision = models.ForeignKey(Revision, models.CASCADE, related_name="links")
    path = models.TextField(db_collation=BYTE_ORDER, db_index=True)


class RecordEntry(models.Model):
    """The fields by which retrieval filters a revision that is a record. They don't depend on any schema."""

    revision = models.OneToOneField(Revision, models.CASCADE, primary_key=True, related_name="record")
    fields = models.JSONField()  # The fields that are common to all schemas
    names = ArrayField(models.TextField())  # The names of the record's fields that have a single value
    keys = ArrayField(models.BigIntegerField())  # For each of those fields, a hash of its name and value

    class Meta:
        indexes = [GinIndex(fields=["keys"], name="record_by_keys")]


class CarriedHistory(models.Model):
    """A history block that arrived with a file and was not imported. It is shown, but past views never use it."""

    revision = models.OneToOneField(Revision, models.CASCADE, primary_key=True, related_name="carried")
    versions = ArrayField(models.BigIntegerField())
    file = models.BinaryField()  # The file as it arrived, with the block
