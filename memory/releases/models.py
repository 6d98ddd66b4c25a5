from functools import cached_property

from django.db import models
from django.db.models import Q

from memory.ledger.models import Ref, SchemaVersion, Store
from memory.merging.models import Proposal
from memory.records.schema import stored_schema
from memory.records.sources import SourceFile, parse_yaml
from memory.releases.spec.definitions import Policy, Proposed, Release
from memory.releases.spec.report import Report


class StoredTrace(models.Model):
    """A trace that was added to a store. It never changes, unless a phrase in it is forgotten."""

    store = models.ForeignKey(Store, models.CASCADE, db_index=False)
    name = models.TextField()
    body = models.JSONField()
    written = models.BooleanField()  # Live records have been written from it, under the published schema
    # The last proposal in which the trace's records awaited review.
    proposal = models.ForeignKey(Proposal, models.SET_NULL, null=True, db_default=None, related_name="+")
    task_id = models.BigIntegerField(null=True)
    actor = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["store", "name"], name="one_trace_a_name")]


class Purpose(models.TextChoices):
    CASES = "cases", "Held-out cases"
    VALIDATION = "validation", "The generator's cases"
    POLICY = "policy"


class ReleaseFile(models.Model):
    """An uploaded policy or set of test cases. The newest of each purpose is used; older ones stay for past runs."""

    store = models.ForeignKey(Store, models.CASCADE)
    purpose = models.CharField(max_length=16, choices=Purpose)
    source = models.TextField()
    label = models.TextField()  # A policy's version, or the number of cases
    actor = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)


class Status(models.TextChoices):
    PROPOSED = "proposed"
    REPLAYING = "replaying"
    REVIEW_REQUIRED = "review_required"
    PUBLISHED = "published"
    REJECTED = "rejected"


class Stage(models.TextChoices):
    NONE = ""
    APPROVED = "approved"
    SHADOW = "shadow"
    CANARY = "canary"
    PAUSED = "paused"
    READY = "ready", "The canary's last window was clean"
    FULL = "full"
    ROLLED_BACK = "rolled_back"


UNDER_WAY = (Stage.SHADOW, Stage.CANARY, Stage.PAUSED, Stage.READY)


class Candidate(models.Model):
    store = models.ForeignKey(Store, models.CASCADE)
    name = models.TextField()
    source = models.TextField()  # YAML that includes the schema and the transform
    parent = models.ForeignKey(SchemaVersion, models.CASCADE)
    own_traces = models.JSONField(default=list)  # Traces that the author submitted as evidence
    status = models.CharField(max_length=16, choices=Status, default=Status.PROPOSED)
    stage = models.CharField(max_length=16, choices=Stage, default=Stage.NONE)
    reason = models.TextField(default="")  # The reason for the last decision
    author = models.TextField()
    author_reference = models.CharField(max_length=32)
    created_at = models.DateTimeField(auto_now_add=True)
    approver = models.TextField(default="")
    # The policy's YAML at approval. The shadow and the canary follow it.
    approved_policy = models.TextField(default="")
    proposal = models.ForeignKey(Proposal, models.SET_NULL, null=True)  # The proposal of its preview branch
    followed_version = models.BigIntegerField(default=0)  # Changes on main are migrated up to this version
    followed_traces = models.BigIntegerField(default=0)
    # Each window of the canary: its share, its start and the last task before it.
    windows = models.JSONField(default=list)
    watched_read = models.BigIntegerField(default=0)  # The id of the last `Consumption` that the canary has checked
    mapping = models.JSONField(default=dict)  # Maps each migrated record's path to its original's
    published_version = models.BigIntegerField(null=True)
    rolled_back_version = models.BigIntegerField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["store"], condition=Q(stage__in=UNDER_WAY), name="one_under_way")
        ]

    @cached_property
    def proposed(self) -> Proposed:
        return parse_yaml(SourceFile(self.name, self.source), Proposed)

    @cached_property
    def release(self) -> Release:
        return Release.of(self.proposed, stored_schema(self.parent.source))

    @property
    def policy(self) -> Policy:
        return parse_yaml(SourceFile("the policy", self.approved_policy or "{}"), Policy)

    @property
    def last_stage(self) -> Stage:
        """The stage from which the candidate can be published."""
        return Stage.READY if self.policy.canary.steps else Stage.SHADOW

    @property
    def preview(self) -> Ref:
        """The preview branch, on which the shadow and the canary read migrated records."""
        assert self.proposal is not None
        return self.store.ref(self.proposal.source)


class RunState(models.TextChoices):
    WAITING = "waiting"
    DONE = "done"
    FAILED = "failed"


class Run(models.Model):
    """A background run: the replay of a candidate or, if `candidate` is null, a search for candidates to suggest."""

    store = models.ForeignKey(Store, models.CASCADE)
    candidate = models.ForeignKey(Candidate, models.CASCADE, null=True, related_name="runs")
    state = models.CharField(max_length=16, choices=RunState, default=RunState.WAITING)
    last_trace = models.BigIntegerField()  # This field and the next two fix the run's inputs
    cases = models.ForeignKey(ReleaseFile, models.CASCADE, related_name="+")
    policy = models.ForeignKey(ReleaseFile, models.CASCADE, null=True, related_name="+")
    done = models.IntegerField(default=0)
    total = models.IntegerField(default=0)
    result = models.JSONField(null=True)  # A replay's report, or the candidates that the generator found
    error = models.TextField(default="")
    actor = models.TextField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        indexes = [models.Index(fields=["id"], condition=Q(state="waiting"), name="run_waiting")]

    @cached_property
    def report(self) -> Report | None:
        return Report.model_validate(self.result) if self.candidate_id and self.result else None


class RunNote(models.Model):
    """One intermediate result of a run, such as a test case's results or the fields that the model extracted."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="notes")
    key = models.TextField()
    value = models.JSONField(null=True)


class ModelAnswer(models.Model):
    """An answer of the chat model in a replay, cached so that a rerun need not pay for it again."""

    store = models.ForeignKey(Store, models.CASCADE, null=True)  # Null for `release check`, which reads files
    question = models.CharField(max_length=64, db_index=True)  # A hash of the endpoint, model and prompt
    answer = models.JSONField()
    created_at = models.DateTimeField(auto_now_add=True)


class ShadowRead(models.Model):
    candidate = models.ForeignKey(Candidate, models.CASCADE, related_name="shadow_reads")
    query = models.TextField()
    situation = models.JSONField()
    prefix = models.TextField()
    stable = models.JSONField(default=list)  # The paths that the search found on main, best first
    # The same on the preview branch, with migrated records under their old paths.
    shadow = models.JSONField(default=list)
    differs = models.BooleanField(null=True)  # Null until the two are compared
    created_at = models.DateTimeField(auto_now_add=True)
