"""The ledger's tables. docs/internals.md explains how they fit together."""

import uuid
from copy import copy
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Literal

from django.contrib.postgres.fields import ArrayField
from django.contrib.postgres.indexes import GinIndex
from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from memory.disk.directory import Directory
from memory.text.block import Op
from memory.text.paths import Selection
from memory.text.protection import Protection
from memory.text.versions import to_time

OPEN = 2**63 - 1
"""The end of a range that still holds."""
MAIN_LINE = "main"
# Paths sort by bytes, so that prefixes use indexes and every database orders them alike.
BYTE_ORDER = "C"


class Mode(models.TextChoices):
    INLINE = "inline"
    OBSERVE = "observe"


class MergePolicy(models.TextChoices):
    """Who decides a write whose base is no longer the head."""

    AUTO = "auto"
    MODEL = "model"
    REVIEW = "review"


def default_source_fields() -> list[str]:
    """Pastview's own, Claude Code's in two forms, and OpenViking's."""
    return ["source", "originSessionId", "metadata.originSessionId", "source_extraction_id"]


class RealStores(models.Manager["Store"]):
    def get_queryset(self) -> models.QuerySet["Store"]:
        return super().get_queryset().filter(scratch=False)


class Store(models.Model):
    name = models.TextField(unique=True)
    root = models.TextField(unique=True)
    root_identity = models.TextField(default="")
    lock_folder = models.TextField()
    mode = models.CharField(max_length=16, choices=Mode)
    switching = models.BooleanField(default=False, help_text="Some files may still be in the other mode's form")
    has_been_inline = models.BooleanField(default=False, help_text="If not, no block in its files is its own")
    patterns = ArrayField(models.TextField())
    excludes = ArrayField(models.TextField())
    skip_repositories = models.BooleanField(default=True)
    history_vectors = models.BooleanField(default=False, help_text="Search keeps the vectors of replaced passages")
    merge_policy = models.CharField(max_length=16, choices=MergePolicy, default=MergePolicy.AUTO)
    source_fields = ArrayField(
        models.TextField(), default=default_source_fields, help_text="Where a file names its source; the first counts"
    )
    protected_paths = ArrayField(models.TextField(), default=list, help_text="As in .gitignore")
    protected_types = ArrayField(models.TextField(), default=list, help_text="Values of memory_type")
    has_schema = models.BooleanField(default=False, help_text="On some line, at some version")
    scratch = models.BooleanField(default=False, help_text="For one replay. It has no directory, and no audit log.")
    clock = models.BigIntegerField(default=0, help_text="The last version given out, on any line")
    first_scan_version = models.BigIntegerField(null=True)
    last_scan_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)

    objects = RealStores()
    with_scratch = models.Manager["Store"]()

    branch: "Line | None" = None
    """Reads and writes through this instance go to that branch. See `on`."""

    def on(self, line: "Line | None") -> "Store":
        bound = copy(self)
        bound.branch = line if line and line.parent_id else None
        return bound

    @property
    def line_id(self) -> int:
        return self.branch.id if self.branch else self.main_line_id

    @property
    def line_name(self) -> str:
        return self.branch.name if self.branch else MAIN_LINE

    @cached_property
    def protection(self) -> Protection:
        return Protection(self.protected_paths, self.protected_types)

    @property
    def inline(self) -> bool:
        return self.mode == Mode.INLINE

    @cached_property
    def directory(self) -> Directory:
        return Directory(Path(self.root), Selection(self.patterns, self.excludes), self.skip_repositories)

    @cached_property
    def main_line_id(self) -> int:
        return self.lines.values_list("id", flat=True).get(name=MAIN_LINE)


class Line(models.Model):
    """The main line, or a branch. A branch holds only its own batches, and inherits the rest up to its fork."""

    store = models.ForeignKey(Store, models.CASCADE, related_name="lines")
    name = models.TextField()
    parent = models.ForeignKey("self", models.CASCADE, null=True)
    fork_version = models.BigIntegerField(null=True)
    head = models.BigIntegerField(default=0)
    synced_version = models.BigIntegerField(default=0, help_text="It has taken in the main line up to here")
    merged_version = models.BigIntegerField(
        null=True, help_text="Its head at its last merge, unless it was synced since"
    )
    sealed = models.BooleanField(default=False, help_text="A release candidate's copy, which only Pastview writes")
    creator = models.TextField(default="")
    creator_reference = models.CharField(max_length=32, default="")
    created_at = models.DateTimeField(default=timezone.now)
    deleted_at = models.DateTimeField(null=True, help_text="Its rows stay, since the audit log and tasks name them")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["store", "name"], condition=Q(deleted_at=None), name="one_line_a_name")
        ]
        indexes = [
            models.Index(fields=["parent", "fork_version"], name="line_by_fork"),
            models.Index(fields=["parent", "synced_version"], name="line_by_sync"),
        ]

    @property
    def fork(self) -> int:
        return self.fork_version or 0


class Batch(models.Model):
    line = models.ForeignKey(Line, models.CASCADE, db_index=False)
    data_version = models.BigIntegerField()
    parent_version = models.BigIntegerField(null=True)
    recorded_at = models.DateTimeField()
    action = models.CharField(max_length=32)
    actor = models.TextField()
    actor_kind = models.CharField(max_length=16)
    source = models.CharField(max_length=16)
    message = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["line", "data_version"], name="one_batch_a_version")]

    @property
    def day(self) -> date:
        return timezone.localdate(to_time(self.data_version))


class Tag(models.Model):
    store = models.ForeignKey(Store, models.CASCADE, db_index=False)
    name = models.TextField()
    data_version = models.BigIntegerField()
    actor = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["store", "name"], name="one_tag_a_name")]


class Memory(models.Model):
    store = models.ForeignKey(Store, models.CASCADE, db_index=False)
    uid = models.UUIDField(default=uuid.uuid4, help_text="The id in the history block")
    unknown_keys = models.TextField(default="", help_text="Other programs' keys in the block, as JSON")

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
    """One memory in one batch. It holds from `data_version` up to, and not at, `valid_until`."""

    line = models.ForeignKey(Line, models.CASCADE, db_index=False)
    memory = models.ForeignKey(Memory, models.CASCADE, db_index=False)
    batch = models.ForeignKey(Batch, models.CASCADE, related_name="revisions")
    data_version = models.BigIntegerField()
    valid_until = models.BigIntegerField(default=OPEN)
    path_until = models.BigIntegerField(
        default=OPEN, help_text="Before valid_until only where another memory took a deleted one's path"
    )
    op = models.CharField(max_length=8)
    path = models.TextField(db_collation=BYTE_ORDER)
    former_path = models.TextField(db_collation=BYTE_ORDER, default="")
    sha256 = models.CharField(max_length=64)
    size = models.IntegerField()
    lines_added = models.IntegerField(default=0)
    lines_removed = models.IntegerField(default=0)
    legacy = models.BooleanField(default=False, help_text="data_version is only when the first scan saw it")
    before = models.CharField(max_length=8, choices=Before, default=Before.NOTHING)
    erasure = models.CharField(max_length=16, choices=Erasure, default=Erasure.KEPT)
    segment_length = models.IntegerField(default=1, help_text="Revisions since the last that keeps its full text")
    segment_bytes = models.IntegerField(default=0, help_text="The size of their diffs")
    mtime = models.DateTimeField(null=True)
    overwrote_version = models.BigIntegerField(null=True, help_text="A newer version that its writer had not seen")
    claimed_source = models.TextField(default="")
    problem = models.TextField(default="")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["memory", "line", "data_version"], name="one_revision_a_batch"),
            models.UniqueConstraint(fields=["memory", "line"], condition=Q(valid_until=OPEN), name="one_head"),
            models.UniqueConstraint(fields=["line", "path"], condition=Q(path_until=OPEN), name="one_holder"),
            models.CheckConstraint(
                condition=Q(data_version__lte=F("path_until"), path_until__lte=F("valid_until")), name="ranges_nest"
            ),
        ]
        indexes = [
            models.Index(fields=["line", "path", "data_version", "path_until"], name="revision_by_path"),
            models.Index(fields=["line", "data_version", "id"], name="revision_by_version"),
            models.Index(fields=["line", "path_until"], condition=~Q(erasure=""), name="revision_erased"),
            models.Index(fields=["line"], condition=Q(legacy=True), name="revision_legacy"),
            models.Index(fields=["line"], condition=Q(path_until=OPEN) & ~Q(problem=""), name="revision_problem"),
        ]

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
        """Nobody knows how a legacy text came to be."""
        return "legacy" if self.legacy else Op(self.op).value

    @property
    def known_version(self) -> int | None:
        return None if self.legacy else self.data_version


class Payload(models.Model):
    """All of a revision that holds memory text. Bytes, because PostgreSQL's text refuses NUL."""

    revision = models.OneToOneField(Revision, models.CASCADE, primary_key=True, related_name="payload")
    reverse_diff = models.BinaryField(null=True)
    full_text = models.BinaryField(null=True)
    unknown_keys = models.TextField(default="", help_text="Other programs' keys in the block's entry, as JSON")


class Provenance(models.Model):
    """What the writer of a revision said of where it came from."""

    revision = models.OneToOneField(Revision, models.CASCADE, primary_key=True, related_name="provenance")
    source = models.JSONField(default=dict, help_text="Any of conversation, message, url and tool")
    confidence = models.FloatField(null=True)
    tags = ArrayField(models.TextField(), default=list)

    class Meta:
        indexes = [GinIndex(fields=["source"], opclasses=["jsonb_path_ops"], name="provenance_by_source")]


class Derivation(models.Model):
    class Kind(models.TextChoices):
        DECLARED = "declared"
        REDACTED = "redacted", "It is the source, with a phrase forgotten"
        CARRIED = "carried", "A merge or a sync brought the source's edit over from another line"

    revision = models.ForeignKey(Revision, models.CASCADE, related_name="derivations")
    source = models.ForeignKey(Revision, models.CASCADE, related_name="+")
    kind = models.CharField(max_length=16, choices=Kind)
    source_memory_id = models.BigIntegerField(help_text="With the next, the source again, for an index")
    source_version = models.BigIntegerField()

    class Meta:
        indexes = [models.Index(fields=["source_memory_id", "source_version"], name="derivation_by_source")]


class Link(models.Model):
    """A path that a revision's fields name. It means whichever memory held it then."""

    revision = models.ForeignKey(Revision, models.CASCADE, related_name="links")
    path = models.TextField(db_collation=BYTE_ORDER, db_index=True)


class RecordEntry(models.Model):
    """What retrieval needs to know of a revision that is a record. It depends on no schema."""

    revision = models.OneToOneField(Revision, models.CASCADE, primary_key=True, related_name="record")
    fields = models.JSONField(help_text="Those that every schema knows")
    names = ArrayField(models.TextField(), help_text="Of all its fields that have a single value")
    keys = ArrayField(models.BigIntegerField(), help_text="For each of those, a hash of the name and the value")

    class Meta:
        indexes = [GinIndex(fields=["keys"], name="record_by_keys")]


class SchemaVersion(models.Model):
    store = models.ForeignKey(Store, models.CASCADE, db_index=False)
    version = models.TextField()
    source = models.TextField(help_text="YAML")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["store", "version"], name="one_schema_a_version")]


class Enactment(models.Model):
    """A schema is in force on a line from this batch on."""

    line = models.ForeignKey(Line, models.CASCADE)
    schema = models.ForeignKey(SchemaVersion, models.CASCADE)
    data_version = models.BigIntegerField()
    retired = ArrayField(models.TextField(), help_text="Kinds that earlier schemas had, and this one lacks")
    lineage = ArrayField(models.TextField(), help_text="Earlier versions that were not rolled back")
    held = models.JSONField(default=dict, help_text="In a canary: by kind, the earlier retrieval policy that it keeps")


class Hold(models.Model):
    """Nothing that ever lay under the prefix may be forgotten or pruned."""

    store = models.ForeignKey(Store, models.CASCADE)
    prefix = models.TextField()
    reason = models.TextField()
    actor = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)


class CarriedHistory(models.Model):
    """A block that came with a file and did not enter the ledger's past. It is shown, never believed."""

    revision = models.OneToOneField(Revision, models.CASCADE, primary_key=True, related_name="carried")
    versions = ArrayField(models.BigIntegerField())
    file = models.BinaryField(help_text="The block and the text that it speaks of")


class AlertKind(models.TextChoices):
    MASS_DELETE = "mass_delete", "Many memories were deleted"
    TEXT_LOSS = "text_loss", "Most of a text was lost"
    OVERWRITTEN = "overwritten", "A newer version was overwritten"
    EDITED_WHILE_DELETED = "edited_while_deleted", "A deleted memory was edited"
    PROTECTED_EDIT = "protected_edit", "A protected file was changed on disk"
    ROOT_MISSING = "root_missing", "The directory is missing"


class Alert(models.Model):
    """Something that a person should look at. It names revisions, and holds no text or path of its own."""

    store = models.ForeignKey(Store, models.CASCADE)
    kind = models.CharField(max_length=32, choices=AlertKind)
    revisions = models.ManyToManyField(Revision, related_name="alerts")
    data_version = models.BigIntegerField(null=True, help_text="Of the last batch that it is about")
    raised_at = models.DateTimeField(auto_now_add=True)
    closed_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["store"], condition=Q(kind="root_missing", closed_at=None), name="one_root_alert"
            )
        ]


class IdempotencyRecord(models.Model):
    store = models.ForeignKey(Store, models.CASCADE, db_index=False)
    key = models.CharField(max_length=64, help_text="A digest of the actor and its key")
    request_digest = models.CharField(max_length=64)
    data_version = models.BigIntegerField()
    made = models.BigIntegerField(null=True, help_text="The id of the task or the proposal that the request made")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["store", "key"], name="one_answer_a_key")]


class TrackedFile(models.Model):
    """What the ledger last saw at a path. Outside changes are judged against this, never against the head."""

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
    """A replacement of a file: named here before it starts, and kept until the displaced file is drained."""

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
    """Something in the directory that is left alone, and why."""

    store = models.ForeignKey(Store, models.CASCADE, db_index=False)
    path = models.TextField(db_collation=BYTE_ORDER)
    detail = models.TextField()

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
