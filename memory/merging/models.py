"""Proposals and their reviews. Every merged or waiting write leaves a proposal, so no writer's text is lost."""

from django.db import models

from memory.ledger.models import BYTE_ORDER, Branch, Memory, Ref, Revision, Store


class State(models.TextChoices):
    OPEN = "open"
    MERGED = "merged"
    REJECTED = "rejected"


class Decision(models.TextChoices):
    UNDECIDED = "undecided"
    APPLIED = "applied", "The candidate was written as it is"
    MERGED = "merged"
    KEPT_HEAD = "kept_head"


class Decider(models.TextChoices):
    NOBODY = ""
    LINES = "lines", "The three-way merge"
    MODEL = "model"
    PERSON = "person"


class Cause(models.TextChoices):
    STALE = "stale", "A write whose base was no longer the head"
    PROTECTED = "protected", "A write to a protected memory"
    BRANCH = "branch", "A branch that is offered for merging"
    SYNC = "sync", "The main line's changes, which conflict with a branch's"


class Proposal(models.Model):
    """Changes that wait for review, like a pull request, or the record of a merge that was decided automatically."""

    store = models.ForeignKey(Store, models.CASCADE, db_index=False)
    target = models.ForeignKey(
        Branch, models.CASCADE, db_column="line_id", related_name="+", help_text="Where it is to be written"
    )
    source = models.ForeignKey(
        Branch,
        models.CASCADE,
        null=True,
        related_name="+",
        help_text="If set, its changes come from that branch until it is decided",
    )
    cause = models.CharField(max_length=16, choices=Cause)
    state = models.CharField(max_length=16, choices=State)
    held = models.BooleanField(help_text="It needed a person")
    message = models.TextField()
    author = models.TextField()
    author_reference = models.CharField(max_length=32)
    author_prefix = models.TextField(db_column="scope")
    task_id = models.BigIntegerField(null=True)
    created_at = models.DateTimeField(auto_now_add=True)
    model = models.TextField(default="", help_text="The language model, if one was asked")
    decided_at = models.DateTimeField(null=True)
    decider = models.TextField(default="", help_text="The person's name")
    reason = models.TextField(default="")
    data_version = models.BigIntegerField(null=True, help_text="Of the batch that came of it")
    merged_result = models.CharField(max_length=64, default="", help_text="The hash of what a person merged")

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
    to = models.TextField(db_collation=BYTE_ORDER, help_text="The same as path, unless it renames")
    memory = models.ForeignKey(Memory, models.CASCADE, null=True)
    src_version = models.BigIntegerField()
    base = models.BinaryField(null=True, help_text="Null if the writer saw no memory there")
    text = models.BinaryField(null=True, help_text="Null deletes")
    origin = models.JSONField(default=dict)
    erased = models.BooleanField(default=False, help_text="The two texts were dropped with the history around them")
    head = models.ForeignKey(Revision, models.CASCADE, null=True, help_text="What it was last weighed against")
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
    line = models.IntegerField(null=True, help_text="In the candidate's text")
    digest = models.CharField(max_length=64, help_text="Of the candidate's text; for an approval, of the merged result")
    text = models.TextField(default="")
    override = models.BooleanField(default=False, help_text="A sole owner approved their own")
    author = models.TextField()
    author_reference = models.CharField(max_length=32)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        db_table = "merging_remark"
