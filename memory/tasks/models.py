from datetime import timedelta

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.db.models import Q, QuerySet
from django.utils import timezone

from memory.access.folders import Folders
from memory.access.visibility import Visibility
from memory.ledger.models import BYTE_ORDER, Branch, Erasure, Memory, Ref, Revision, Store
from memory.ledger.read.views import ViewRequest
from memory.merging.models import Proposal, ProposedChange
from memory.records.rules import Situation
from memory.text import versions


class Writes(models.TextChoices):
    LIVE = "live"
    PRIVATE = "private"
    NONE = "none"


class TaskOutcome(models.TextChoices):
    SUCCESS = "success"
    FAILURE = "failure"


class TrialState(models.TextChoices):
    """Whether a task is a trial of an experiment and, if so, whether its mixture is still stored."""

    NONE = ""
    RUNNING = "running"
    ENDED = "ended"


TRIAL = ~Q(trial_state=TrialState.NONE)
SESSION = ~Q(session_digest="")
RUNNING = Q(outcome="", finished_at=None)
ENDED = Q(outcome="", finished_at__isnull=False)
"""Matches the sessions that have ended without an outcome."""
ABANDONED_AFTER = timedelta(days=7)
"""How long a task that was never finished is protected from pruning and from a retention policy."""


class Rollout(models.Model):
    """A test in which a share of new tasks reads a proposal's branch, until it is withdrawn or the proposal closes."""

    store = models.ForeignKey(Store, models.CASCADE, db_index=False)
    proposal = models.ForeignKey(Proposal, models.CASCADE, related_name="rollouts")
    share = models.FloatField()
    actor = models.TextField()
    started_at = models.DateTimeField(auto_now_add=True)
    ended_at = models.DateTimeField(null=True)
    withdrawn = models.BooleanField(default=False)
    paused = models.BooleanField(default=False)  # The approval has lapsed, so no task is routed
    halted = models.BooleanField(default=False)  # The release's canary was paused
    checked_heads = models.TextField(default="")  # The heads of main and the branch when the approval was last checked

    class Meta:
        constraints = [models.UniqueConstraint(fields=["store"], condition=Q(ended_at=None), name="one_rollout")]

    @property
    def state(self) -> str:
        if self.ended_at is None:
            return "paused" if self.paused or self.halted else "running"
        return "withdrawn" if self.withdrawn else "merged"


class Task(models.Model):
    store = models.ForeignKey(Store, models.CASCADE, db_index=False)
    branch = models.ForeignKey(Branch, models.CASCADE, db_column="line_id", db_index=False)
    rollout = models.ForeignKey(Rollout, models.SET_NULL, null=True)  # The rollout that chose the task's branch
    name = models.TextField()
    group = models.TextField(default="")
    external_id = models.TextField(default="")
    writes = models.CharField(max_length=16, choices=Writes)
    data_version = models.BigIntegerField()  # This field and the next two are the task's pinned view
    include_legacy = models.BooleanField()
    partial = models.BooleanField()
    prefix = models.TextField(db_column="scope")  # This field and the next two are the starter's `Folders`
    read_prefixes = ArrayField(models.TextField(), default=list, db_default=[])
    write_prefixes = ArrayField(models.TextField(), default=list, db_default=[])
    record_scope = models.JSONField(default=dict)  # This field and the next are the task's `Situation`
    given = models.JSONField(default=dict)
    reads_recorded = models.BooleanField()  # If False, the task may have read texts that are not on record
    actor = models.TextField()
    started_at = models.DateTimeField()
    finished_at = models.DateTimeField(null=True)  # A session can end, and so have this, without an outcome
    outcome = models.CharField(max_length=16, choices=TaskOutcome, default="")
    score = models.FloatField(null=True)
    labels = ArrayField(models.TextField(), default=list)
    agent = models.TextField(default="", db_default="")  # This field and the next two are set only for a session
    machine = models.TextField(default="", db_default="")
    # The hash of the actor, the branch and the session's id. Unlike `external_id`, forgetting never changes it.
    session_digest = models.CharField(max_length=64, default="", db_default="")
    # The id of the step of a session's newest event. A store's events commit in the order of these ids.
    last_event_id = models.BigIntegerField(default=0, db_default=0)
    trial_state = models.CharField(max_length=16, choices=TrialState, default="", db_default="")

    class Meta:
        indexes = [
            models.Index(fields=["store", "id"], name="task_by_store"),
            models.Index(fields=["store", "group", "id"], name="task_by_group"),
            models.Index(fields=["store", "external_id"], name="task_by_external_id"),
            models.Index(fields=["branch", "data_version"], condition=Q(outcome=""), name="task_running"),
            models.Index(fields=["store", "last_event_id"], name="task_by_last_event"),
        ]
        constraints = [
            models.UniqueConstraint(fields=["store", "session_digest"], condition=SESSION, name="one_task_a_session")
        ]

    @property
    def is_session(self) -> bool:
        """Whether the task records the session of an agent on a connected machine."""
        return bool(self.session_digest)

    @property
    def is_trial(self) -> bool:
        """Whether the task is one run of an experiment's eval."""
        return bool(self.trial_state)

    @property
    def state(self) -> str:
        """The outcome or, if there is none, `running` or `ended`."""
        return self.outcome or ("ended" if self.finished_at else "running")

    @property
    def ref(self) -> Ref:
        """The ref that the task reads."""
        return self.store.ref(None if self.branch_id == self.store.main_branch_id else self.branch)

    @property
    def target(self) -> Ref:
        """The ref that the task writes to. In a rollout that is main, so that the approved branch does not change."""
        return self.store.main if self.rollout_id else self.ref

    @property
    def visibility(self) -> Visibility:
        """The paths that the token which started the task could see."""
        return Folders.stored(self, self.prefix).visibility

    @property
    def writable(self) -> Visibility:
        """The paths that the token which started the task could write."""
        return Folders.stored(self, self.prefix).writable

    @property
    def situation(self) -> Situation:
        return Situation(self.record_scope, versions.from_time(self.started_at), self.given)

    @property
    def view_request(self) -> ViewRequest:
        return ViewRequest(self.data_version, include_legacy=self.include_legacy)


class StepKind(models.TextChoices):
    READ = "read"
    SEARCH = "search"
    GREP = "grep"
    LIST = "list"
    HISTORY = "history"
    DIFF = "diff"
    REPORT = "report"  # The task reported files that it read without the API
    WRITE = "write"
    MERGE = "merge"  # The task's private writes were submitted
    MIXTURE = "mixture"  # A trial was given the texts that it sees on top of its version
    START = "start"  # A session started or was resumed. This kind and the next three are a session's events.
    PROMPT = "prompt"
    TOOL = "tool"
    END = "end"


class TaskStep(models.Model):
    """One request that a task made, or one event of a session. The steps of a task are ordered by id."""

    task = models.ForeignKey(Task, models.CASCADE, related_name="steps")
    kind = models.CharField(max_length=16, choices=StepKind)
    at = models.DateTimeField(default=timezone.now)  # In a session, by the machine's clock
    query = models.TextField(default="")  # A read's query, path or prefix, a write's message, or an event's text
    options = models.JSONField(default=dict)
    error = models.CharField(max_length=32, default="")  # The error code, if there was nothing to read
    data_version = models.BigIntegerField(null=True)  # The batch that a write committed
    proposal_id = models.BigIntegerField(null=True, db_index=True)
    event_digest = models.CharField(max_length=64, default="", db_default="")  # The hash of a session event's id
    # Set once the text, the URLs and the result of a prompt or a tool call have been erased.
    erasure = models.CharField(max_length=16, choices=Erasure, default="", db_default="")

    class Meta:
        indexes = [models.Index(fields=["data_version"], condition=~Q(data_version=None), name="step_by_version")]
        constraints = [
            models.UniqueConstraint(
                fields=["task", "event_digest"], condition=~Q(event_digest=""), name="one_step_an_event"
            )
        ]


class TaskWrite(models.Model):
    """The text that a task submitted for one path. The task's later reads see the newest row of each path."""

    task = models.ForeignKey(Task, models.CASCADE, db_index=False)
    step = models.ForeignKey(TaskStep, models.CASCADE, related_name="written")
    path = models.TextField(db_collation=BYTE_ORDER)
    op = models.CharField(max_length=8)
    former_path = models.TextField(default="")
    memory = models.ForeignKey(Memory, models.CASCADE, null=True)
    text = models.BinaryField(null=True)  # Null at the path that a rename left. A delete keeps the text.
    origin = models.JSONField(default=dict)
    # False if the write awaits review or lost to the head, so that later writes don't use it as their base.
    landed = models.BooleanField(default=True)

    class Meta:
        indexes = [models.Index(fields=["task", "path", "id"], name="own_text_by_path")]


class Consumption(models.Model):
    """A text that a task read: a revision, one of its own writes, or a reported text that the ledger lacks."""

    task = models.ForeignKey(Task, models.CASCADE)
    step = models.ForeignKey(TaskStep, models.CASCADE, related_name="consumed")
    rank = models.IntegerField()
    score = models.FloatField(null=True)
    path = models.TextField()
    sha256 = models.CharField(max_length=64)
    memory = models.ForeignKey(Memory, models.CASCADE, null=True)
    revision = models.ForeignKey(Revision, models.CASCADE, null=True)
    own = models.ForeignKey(TaskWrite, models.CASCADE, null=True)


def writing_steps(store: Store, revisions: QuerySet[Revision], changes: QuerySet[ProposedChange]) -> QuerySet[TaskStep]:
    """Return the steps that wrote one of the revisions or proposed one of the changes."""
    wrote = Q(data_version__in=revisions.values("data_version")) | Q(proposal_id__in=changes.values("proposal"))
    return TaskStep.objects.filter(wrote, task__store=store)
