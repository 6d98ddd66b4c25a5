from datetime import timedelta

from django.contrib.postgres.fields import ArrayField
from django.db import models
from django.utils import timezone

from memory.access.folders import Folders
from memory.ledger.models import Revision, Store
from memory.merging.models import Proposal
from memory.tasks.models import Task

PAUSED_AFTER = timedelta(hours=1)


class Kind(models.TextChoices):
    BISECT = "bisect"
    ABLATION = "ablation"


class Conclusion(models.TextChoices):
    FOUND = "found"
    UNCONFIRMED = "unconfirmed"  # Causes were found, but one of the two checks failed
    GOOD_IS_BAD = "good_is_bad"
    BAD_IS_GOOD = "bad_is_good"
    HELPS = "helps"
    HURTS = "hurts"
    UNCLEAR = "unclear"  # The interval of the difference includes zero
    INCONCLUSIVE = "inconclusive"  # The eval could not tell
    ABANDONED = "abandoned"  # Its caller started over


class Stage(models.TextChoices):
    ENDS = "ends"
    VERSIONS = "versions"
    LINES = "lines"
    CONFIRMING = "confirming"
    WITH = "with"  # This stage and the next are an ablation's
    WITHOUT = "without"


class Verdict(models.TextChoices):
    GOOD = "good"
    BAD = "bad"
    SKIPPED = "skipped"


class Change(models.TextChoices):
    ADDED = "added"
    REMOVED = "removed"


class Experiment(models.Model):
    """A bisect or an ablation of main, as its caller reported it."""

    store = models.ForeignKey(Store, models.CASCADE)
    kind = models.CharField(max_length=16, choices=Kind)
    command = models.TextField()
    key = models.CharField(max_length=64)  # The hash of the request, by which it is resumed. It is emptied at the end.
    actor = models.TextField()
    actor_reference = models.CharField(max_length=32)
    prefix = models.TextField()  # This field and the next two are the starter's `Folders`
    read_prefixes = ArrayField(models.TextField(), default=list)
    write_prefixes = ArrayField(models.TextField(), default=list)
    data_version = models.BigIntegerField()  # A bisect's bad version, or the version at which an ablation compares
    good_version = models.BigIntegerField(null=True)
    noisy = models.BooleanField()
    proposal = models.ForeignKey(Proposal, models.CASCADE, null=True, related_name="+")  # An ablation's subject
    proposal_digest = models.CharField(max_length=64, default="")  # The hash of its changes at the start
    started_at = models.DateTimeField(default=timezone.now)
    active_at = models.DateTimeField(default=timezone.now)  # When it or one of its trials last started or ended
    finished_at = models.DateTimeField(null=True)
    conclusion = models.CharField(max_length=16, choices=Conclusion, default="")
    figures = models.JSONField(default=dict)  # The numbers and booleans of its result
    removal_version = models.BigIntegerField(null=True)  # The batch that last removed its lines

    @property
    def folders(self) -> Folders:
        return Folders.stored(self, self.prefix)

    @property
    def state(self) -> str:
        return self.conclusion or "running"

    @property
    def is_paused(self) -> bool:
        """Whether it is unfinished and has been idle for long, as when it was interrupted or ran out of budget."""
        return not self.conclusion and self.active_at < timezone.now() - PAUSED_AFTER


class Trial(models.Model):
    """One run of the eval. Its task has the version, the times and, while it runs, the mixture."""

    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="trials")
    task = models.OneToOneField(Task, models.CASCADE, related_name="trial")
    stage = models.CharField(max_length=16, choices=Stage)
    digest = models.CharField(max_length=64)  # The caller's hash of the memory under test
    changes = models.IntegerField()  # How many changed lines were applied to the version
    verdict = models.CharField(max_length=16, choices=Verdict, default="")
    score = models.FloatField(null=True)
    timed_out = models.BooleanField(default=False)
    seconds = models.FloatField(null=True)


class Line(models.Model):
    """A bisect's cause, or the line or memory that an ablation leaves out. It refers to the ledger for its text."""

    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="lines")
    change = models.CharField(max_length=16, choices=Change)  # Always `added` in an ablation
    revision = models.ForeignKey(Revision, models.CASCADE, related_name="+")  # A text that has the line
    number = models.IntegerField(null=True)  # From 1. Null for a whole memory.
    good_copies = models.IntegerField(default=0)  # How often the same line occurs in the memory's good version
    only_moved = models.BooleanField(default=False)  # The line moved within its memory, or together with it
    # The revision that added or removed the line. Null if erased texts or the starter's folders hid it.
    changed_in = models.ForeignKey(Revision, models.CASCADE, null=True, related_name="+")
