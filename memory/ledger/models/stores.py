"""Stores, their branches, the batches of a branch, tags and legal holds."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone

from memory.core.errors import Archived
from memory.disk.directory import Directory
from memory.text.encoding import DEFAULT_ENCODINGS
from memory.text.format.history_block import is_markdown
from memory.text.paths import PathSelection
from memory.text.protection import Protection
from memory.text.versions import to_time

OPEN = 2**63 - 1
"""The end of a version range that has not ended yet."""
MAIN = "main"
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
    """Return the fields in which Pastview, Claude Code (two forms) and OpenViking name a memory's source."""
    return ["source", "originSessionId", "metadata.originSessionId", "source_extraction_id"]


def default_encodings() -> list[str]:
    return list(DEFAULT_ENCODINGS)


class RealStores(models.Manager["Store"]):
    """The default manager of `Store`. It leaves out the scratch stores of replays."""

    def get_queryset(self) -> models.QuerySet["Store"]:
        return super().get_queryset().filter(scratch=False)


class Store(models.Model):
    """A directory of memories with its history and settings, like a git repository."""

    name = models.TextField(unique=True)
    root = models.TextField(unique=True)
    root_identity = models.TextField(default="")
    # The server created the directory, and deletes it with the store.
    root_is_kept = models.BooleanField(default=False, db_default=False)
    lock_folder = models.TextField()
    mode = models.CharField(max_length=16, choices=Mode)
    switching = models.BooleanField(default=False)  # Some files may still be in the previous mode's form
    has_been_inline = models.BooleanField(default=False)  # If False, Pastview wrote none of the files' history blocks
    patterns = ArrayField(models.TextField())
    excludes = ArrayField(models.TextField())
    skip_repositories = models.BooleanField(default=True)
    history_vectors = models.BooleanField(default=False)  # Search keeps the vectors of replaced passages
    merge_policy = models.CharField(max_length=16, choices=MergePolicy, default=MergePolicy.AUTO)
    # The fields in which a file can name its source. The first that it has is used.
    source_fields = ArrayField(models.TextField(), default=default_source_fields)
    protected_paths = ArrayField(models.TextField(), default=list)  # Patterns, as in .gitignore
    protected_types = ArrayField(models.TextField(), default=list)  # Values of the field `memory_type`
    # A write that adds a secret, hidden text or a planted instruction becomes a proposal.
    review_suspicious_writes = models.BooleanField(default=False, db_default=False)
    # Lines that may be duplicates or contradictions are sent to the chat model.
    judge_pairs_with_model = models.BooleanField(default=False, db_default=False)
    # The encodings to try for a file that is not UTF-8.
    encodings = ArrayField(models.TextField(), default=default_encodings, db_default=list(DEFAULT_ENCODINGS))
    # The fields and links of its texts must be parsed again.
    needs_rereading = models.BooleanField(default=False, db_default=False)
    max_block_bytes = models.IntegerField(default=0, db_default=0)  # If 0, the limit depends on the size of the text
    has_schema = models.BooleanField(default=False)  # On any branch, at any version
    scratch = models.BooleanField(default=False)  # A temporary store for one replay, with no directory and no audit log
    clock = models.BigIntegerField(default=0)  # The last version that was allocated, on any branch
    first_scan_version = models.BigIntegerField(null=True)
    last_scan_at = models.DateTimeField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)
    title = models.TextField(default="", db_default="")  # A name in free text. Addresses always use `name`.
    description = models.TextField(default="", db_default="")
    metadata = models.JSONField(default=dict, db_default={})  # Strings by key, for the owner's own programs
    archived_at = models.DateTimeField(null=True)
    updated_at = models.DateTimeField(null=True)  # When one of the four fields above last changed

    objects = RealStores()
    with_scratch = models.Manager["Store"]()

    @property
    def main(self) -> "Ref":
        return Ref(self, None)

    def ref(self, branch: "Branch | None") -> "Ref":
        """Return the ref for a row of the branch table. Main's own row and None both give main."""
        return Ref(self, branch if branch and branch.parent_id else None)

    @cached_property
    def protection(self) -> Protection:
        return Protection(self.protected_paths, self.protected_types, self.encodings)

    @property
    def inline(self) -> bool:
        return self.mode == Mode.INLINE

    def require_unarchived(self) -> None:
        if self.archived_at:
            raise Archived(
                "The store {name} is archived, so nothing was changed. An owner can unarchive it.", name=self.name
            )

    def writes_block_to(self, path: str) -> bool:
        return self.inline and is_markdown(path)

    @cached_property
    def directory(self) -> Directory:
        return Directory(Path(self.root), PathSelection(self.patterns, self.excludes), self.skip_repositories)

    @cached_property
    def main_branch_id(self) -> int:
        return self.branches.values_list("id", flat=True).get(name=MAIN)


class Branch(models.Model):
    """A branch, which stores only its own batches and inherits those of main up to its fork. Main has a row too."""

    store = models.ForeignKey(Store, models.CASCADE, related_name="branches")
    name = models.TextField()
    parent = models.ForeignKey("self", models.CASCADE, null=True)
    fork_version = models.BigIntegerField(null=True)
    head = models.BigIntegerField(default=0)
    synced_version = models.BigIntegerField(default=0)  # It is synced with main up to this version
    merged_version = models.BigIntegerField(null=True)  # Its head when it was last merged, unless it was synced since
    # A candidate's preview branch, which only Pastview writes.
    managed = models.BooleanField(default=False, db_column="sealed")
    creator = models.TextField(default="")
    creator_reference = models.CharField(max_length=32, default="")
    created_at = models.DateTimeField(default=timezone.now)
    # A deleted branch keeps its rows, since tasks and the audit log name them.
    deleted_at = models.DateTimeField(null=True)

    class Meta:
        db_table = "ledger_line"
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

    @property
    def link_name(self) -> str:
        """The branch's name in console links. A deleted branch is `~ID`, since its name can be used again."""
        return f"~{self.id}" if self.deleted_at else self.name


@dataclass(frozen=True)
class Ref:
    """Main or one branch of a store: the place that a read looks at and a commit goes to.

    Code that takes a `Store` is about the whole store, or about its directory, which only main has.
    """

    store: Store
    branch: Branch | None
    """The branch, or None for main."""

    @property
    def branch_id(self) -> int:
        """The id of its row in the branch table, where main has a row too."""
        return self.branch.id if self.branch else self.store.main_branch_id

    @property
    def name(self) -> str:
        return self.branch.name if self.branch else MAIN


class Batch(models.Model):
    """One atomic change of one or more memories, like a git commit."""

    branch = models.ForeignKey(Branch, models.CASCADE, db_column="line_id", db_index=False)
    data_version = models.BigIntegerField()
    parent_version = models.BigIntegerField(null=True)
    recorded_at = models.DateTimeField()
    action = models.CharField(max_length=32)
    actor = models.TextField()
    actor_kind = models.CharField(max_length=16)
    source = models.CharField(max_length=16)
    message = models.TextField()
    author = models.TextField(default="", db_default="")  # For a merged proposal, who wrote the changes
    author_kind = models.CharField(max_length=16, default="", db_default="")
    approved_by = models.TextField(default="", db_default="")  # The reviewers' names

    class Meta:
        constraints = [models.UniqueConstraint(fields=["branch", "data_version"], name="one_batch_a_version")]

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


class Hold(models.Model):
    """A legal hold: no memory that was ever under the prefix may be forgotten or pruned."""

    store = models.ForeignKey(Store, models.CASCADE)
    prefix = models.TextField()
    reason = models.TextField()
    actor = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)


class IdempotencyRecord(models.Model):
    """The result of a request that had an Idempotency-Key, which answers any repeat of that request."""

    store = models.ForeignKey(Store, models.CASCADE, db_index=False)
    key = models.CharField(max_length=64)  # A hash of the actor and their key
    request_digest = models.CharField(max_length=64)
    data_version = models.BigIntegerField()
    made = models.BigIntegerField(null=True)  # The id of the task or the proposal that the request created
    created_at = models.DateTimeField(db_default=Now())

    class Meta:
        constraints = [models.UniqueConstraint(fields=["store", "key"], name="one_answer_a_key")]
