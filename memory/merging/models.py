"""Proposals and their reviews. Every merged or waiting write leaves a proposal, so no writer's text is lost."""

from django.contrib.postgres.fields import ArrayField
from django.db import models

from memory.access.folders import Folders
from memory.ledger.models import BYTE_ORDER, Branch, Memory, Ref, Revision, Store


class State(models.TextChoices):
    OPEN = "open"
    MERGED = "merged"
    REJECTED = "rejected"


class Decision(models.TextChoices):
    UNDECIDED = "undecided"
    APPLIED = "applied"  # The proposed text was written unchanged
    MERGED = "merged"
    KEPT_HEAD = "kept_head"


class Decider(models.TextChoices):
    NOBODY = ""
    LINES = "lines", "The three-way merge"
    MODEL = "model"
    PERSON = "person"


class Cause(models.TextChoices):
    STALE = "stale"  # A write whose base was no longer the head
    PROTECTED = "protected"  # A write to a protected memory
    SUSPICIOUS = "suspicious"  # A write that adds a secret, hidden text or a planted instruction
    BRANCH = "branch"  # A branch that was proposed for merging
    SYNC = "sync"  # Changes on main that conflict with a branch's


class Proposal(models.Model):
    """Changes that wait for review, like a pull request, or the record of a merge that was decided automatically."""

    store = models.ForeignKey(Store, models.CASCADE, db_index=False)
    # The branch to merge into.
    target = models.ForeignKey(Branch, models.CASCADE, db_column="line_id", related_name="+")
    # If set, the changes are computed from this branch until the proposal is decided.
    source = models.ForeignKey(Branch, models.CASCADE, null=True, related_name="+")
    cause = models.CharField(max_length=16, choices=Cause)
    state = models.CharField(max_length=16, choices=State)
    held = models.BooleanField()  # It needed a person's review. The API calls that "held".
    message = models.TextField()
    author = models.TextField()
    author_reference = models.CharField(max_length=32)
    author_prefix = models.TextField(db_column="scope")  # This field and the next two are the author's `Folders`
    author_read_prefixes = ArrayField(models.TextField(), default=list, db_default=[])
    author_write_prefixes = ArrayField(models.TextField(), default=list, db_default=[])
    task_id = models.BigIntegerField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)
    model = models.TextField(default="")  # The language model, if one was asked
    decided_at = models.DateTimeField(null=True)
    decider = models.TextField(default="")  # The name of the person who decided
    reason = models.TextField(default="")
    data_version = models.BigIntegerField(null=True)  # The batch that the merge committed
    merged_result = models.CharField(max_length=64, default="")  # The hash of the result that a person merged

    class Meta:
        indexes = [
            models.Index(fields=["store", "state", "id"], name="proposal_by_state"),
            models.Index(fields=["store", "data_version"], name="proposal_by_version"),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["source", "target"], condition=models.Q(state="open"), name="one_open_offer"
            )
        ]

    @property
    def author_folders(self) -> Folders:
        return Folders(self.author_prefix, tuple(self.author_read_prefixes), tuple(self.author_write_prefixes))

    @property
    def ref(self) -> Ref:
        """The ref that the proposal is to be merged into."""
        return self.store.ref(None if self.target_id == self.store.main_branch_id else self.target)

    @property
    def branch(self) -> Branch | None:
        """The source or the target, whichever is not main. None if the proposal involves only main."""
        return next((branch for branch in (self.source, self.target) if branch and branch.parent_id), None)


class ProposedChange(models.Model):
    """One file of a proposal. It stores its own base text, which may be a task's uncommitted text."""

    proposal = models.ForeignKey(Proposal, models.CASCADE, related_name="changes")
    path = models.TextField(db_collation=BYTE_ORDER)
    to = models.TextField(db_collation=BYTE_ORDER)  # The same as `path`, unless the change is a rename
    memory = models.ForeignKey(Memory, models.CASCADE, null=True)
    src_version = models.BigIntegerField()
    base = models.BinaryField(null=True)  # Null if the writer saw no memory at the path
    text = models.BinaryField(null=True)  # Null for a delete
    origin = models.JSONField(default=dict)
    erased = models.BooleanField(default=False)  # `base` and `text` were pruned or forgotten
    head = models.ForeignKey(Revision, models.CASCADE, null=True)  # The head at the last merge attempt
    decision = models.CharField(max_length=16, choices=Decision)
    decided_by = models.CharField(max_length=16, choices=Decider)
    reason = models.TextField()


class NoteKind(models.TextChoices):
    COMMENT = "comment"
    APPROVAL = "approval"
    VIEWED = "viewed"


class ReviewNote(models.Model):
    """A comment, an approval or a "viewed" mark. It is outdated once the text that its digest names has changed."""

    proposal = models.ForeignKey(Proposal, models.CASCADE, related_name="notes")
    kind = models.CharField(max_length=16, choices=NoteKind)
    path = models.TextField(default="")
    line = models.IntegerField(null=True)  # A line number in the proposed text
    digest = models.CharField(max_length=64)  # The hash of the proposed text or, for an approval, of the merged result
    text = models.TextField(default="")
    override = models.BooleanField(default=False)  # A sole owner approved their own proposal
    author = models.TextField()
    author_reference = models.CharField(max_length=32)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        db_table = "merging_remark"
